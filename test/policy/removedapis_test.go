package policy

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes/scheme"

	"github.com/remit/remit/bundles"
)

// Each beta type of k8s.io/api says in which release it is removed.
func TestRemovedAPIsAgreeWithKubernetes(t *testing.T) {
	const newest = 37
	bundle, compared := clusterBundle(t, "", "workloads"), 0
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		_, isObject := goType.FieldByName("ObjectMeta")
		if !isObject || strings.Contains(kind.Version, "alpha") {
			continue
		}
		want := ""
		if lifecycle, ok := reflect.New(goType).Interface().(interface{ APILifecycleRemoved() (int, int) }); ok {
			if _, minor := lifecycle.APILifecycleRemoved(); minor <= newest {
				want = fmt.Sprintf("Kubernetes 1.%d removed %s from %s", minor, kind.Kind, kind.GroupVersion())
				compared++
			}
		}
		object := bundles.Object{"apiVersion": kind.GroupVersion().String(), "kind": kind.Kind, "metadata": map[string]any{"name": "a"}}
		got := ""
		for _, finding := range bundle.Review(t.Context(), bundles.Review{Object: object}).Findings {
			if finding.Rule == "removed-apis" {
				got = finding.Message
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", kind, got, want)
		}
	}
	if compared < 40 {
		t.Errorf("only %d removed types were compared", compared)
	}
}
