package webhook

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/kube"
)

func catalog() kube.Catalog {
	var c kube.Catalog
	for _, row := range [][3]string{
		{"", "events", "Event"},
		{"", "pods", "Pod"},
		{"", "pods/ephemeralcontainers", "Pod"},
		{"", "pods/exec", "PodExecOptions"},
		{"", "pods/resize", "Pod"},
		{"", "pods/status", "Pod"},
		{"apps", "deployments", "Deployment.apps"},
		{"apps", "deployments/scale", "Scale.autoscaling"},
		{"apps", "deployments/status", "Deployment.apps"},
		{"coordination.k8s.io", "leases", "Lease.coordination.k8s.io"},
		{"example.com", "mice", "Mouse.example.com"},
	} {
		name, subresource, _ := strings.Cut(row[1], "/")
		c.Resources = append(c.Resources, kube.Resource{
			GroupVersionResource: schema.GroupVersionResource{Group: row[0], Version: "v1", Resource: name},
			Subresource:          subresource, Kind: schema.ParseGroupKind(row[2]), Stored: subresource == "", Preferred: true,
		})
	}
	return c
}

func TestRules(t *testing.T) {
	on := func(kind string, operations ...string) bundles.Admission {
		return bundles.Admission{Kinds: []string{kind}, Operations: operations}
	}
	for _, tc := range []struct {
		name  string
		rules []bundles.Admission
		want  []string
	}{
		{"a Pod, with what can change it", []bundles.Admission{on("Pod", "CREATE", "UPDATE")},
			[]string{"[] [pods pods/ephemeralcontainers pods/resize] [CREATE UPDATE]"}},
		{"operations add up by resource", []bundles.Admission{on("apps/Deployment", "UPDATE"), on("*/Deployment", "DELETE"), on("*/Mouse", "CREATE")},
			[]string{"[apps] [deployments] [DELETE UPDATE]", "[example.com] [mice] [CREATE]"}},
		{"everything leaves out leases, events, status and exec", []bundles.Admission{on("*/*", "UPDATE")},
			[]string{"[] [pods pods/ephemeralcontainers pods/resize] [UPDATE]", "[apps] [deployments] [UPDATE]", "[example.com] [mice] [UPDATE]"}},
		{"never leases", []bundles.Admission{on("*/Lease", "UPDATE")}, nil},
		{"subresource kinds by name", []bundles.Admission{on("*/Scale", "UPDATE"), on("PodExecOptions", "CONNECT")},
			[]string{"[] [pods/exec] [CONNECT]", "[apps] [deployments/scale] [UPDATE]"}},
		{"kinds that are not installed yet", []bundles.Admission{on("example.org/Policy", "CREATE"), on("*/Widget", "CREATE")},
			[]string{"[*] [widgets] [CREATE]", "[example.org] [policies] [CREATE]"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var got []string
			for _, r := range Rules(tc.rules, catalog()) {
				got = append(got, fmt.Sprint(r.APIGroups, r.Resources, r.Operations))
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestParseURL(t *testing.T) {
	for _, raw := range []string{"https://[::1]:8443", "https://[::1]:8443/", "https://[::1]:8443/validate"} {
		if a, err := ParseURL(raw); err != nil || a.Host != "::1" || *a.config.URL != "https://[::1]:8443/validate" {
			t.Errorf("ParseURL(%q) = %+v, %v", raw, a, err)
		}
	}
	for _, raw := range []string{"127.0.0.1:8443", "http://127.0.0.1:8443", "https://:8443", "https://a:b@127.0.0.1", "https://127.0.0.1/x"} {
		if _, err := ParseURL(raw); err == nil {
			t.Errorf("ParseURL(%q) succeeded", raw)
		}
	}
}
