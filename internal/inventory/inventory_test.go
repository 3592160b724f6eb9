package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/kube"
	"github.com/remit/remit/internal/releasetest"
)

// denyIf compiles one rule, which denies a ConfigMap on that condition.
func denyIf(t *testing.T, condition string) *bundles.Bundle {
	t.Helper()
	rule := "# METADATA\n# title: T\n# custom: {id: look, kinds: [ConfigMap], fix: Fix it.}\npackage remit.cluster.look\n\nviolation contains {\"msg\": \"found\"} if " + condition
	return releasetest.Compile(t, fstest.MapFS{"cluster/look/rule.rego": {Data: []byte(rule)}}).Cluster
}

func TestNeedsNamesWhatRulesReadOrSaysWhyItCannot(t *testing.T) {
	served := func(group, version, kind string, stored, preferred bool) kube.Resource {
		return kube.Resource{
			GroupVersionResource: schema.GroupVersionResource{Group: group, Version: version, Resource: strings.ToLower(kind) + "s"},
			Kind:                 schema.GroupKind{Group: group, Kind: kind}, Stored: stored, Preferred: preferred,
		}
	}
	catalog := kube.Catalog{Unavailable: []string{"away.example.com"}, Resources: []kube.Resource{
		served("", "v1", "Service", true, true), served("", "v1", "Binding", false, true),
		served("example.com", "v2", "Widget", true, true), served("example.com", "v1", "Widget", true, false),
	}}
	const computed = `data.inventory.namespace[_][_][input.review.object.data.kind][_]`
	for _, tc := range []struct {
		name, reads   string
		extra         []string
		want, wantErr string
	}{
		{name: "a rule that looks nothing up needs nothing", reads: `input.review.object.data.a`},
		{name: "a named kind is watched", reads: `data.inventory.namespace[_].v1.Service[_]`, want: "v1/services"},
		{name: "a named version is kept", reads: `data.inventory.cluster["example.com/v1"].Widget[_]`, want: "v1/widgets"},
		{name: "any version means the preferred one", reads: `data.inventory.cluster[_].Widget[_]`, want: "v2/widgets"},
		{name: "the namespace object needs Namespaces", reads: `input.review.namespaceObject.metadata.name == "a"`, want: "v1/namespaces"},
		{name: "a kind that is not served needs nothing", reads: `data.inventory.cluster["other.example.com/v1"].Widget[_]`},
		{name: "nor does one that cannot be listed", reads: `data.inventory.namespace[_].v1.Binding[_]`},
		{name: "a group that does not answer is not taken for empty", reads: `data.inventory.cluster["away.example.com/v1"].Gadget[_]`,
			wantErr: "rule look reads Gadget, and the API group away.example.com does not answer"},
		{name: "a computed kind must be listed", reads: computed, wantErr: "list the kinds with --inventory-kind"},
		{name: "listed kinds stand in for it", reads: computed, extra: []string{"Service", "example.com/Widget"}, want: "v1/services v2/widgets"},
		{name: "their group must answer too", reads: computed, extra: []string{"Service", "away.example.com/Gadget"},
			wantErr: "rule look may read away.example.com/Gadget, and the API group away.example.com does not answer"},
		{name: "unless no rule computes a kind", reads: `input.review.object.data.a`, extra: []string{"away.example.com/Gadget"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			needed, err := Needs(denyIf(t, tc.reads).Rules(), tc.extra, catalog)
			if (err == nil) != (tc.wantErr == "") || err != nil && !strings.Contains(err.Error()+diag.Hint(err), tc.wantErr) {
				t.Errorf("got the error %v, want %q", err, tc.wantErr)
			}
			var names []string
			for _, resource := range needed {
				names = append(names, resource.Version+"/"+resource.Resource)
			}
			if got := strings.Join(slices.Compact(names), " "); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

// apiServer stands in for the dynamic client. Every watch gets the same stream, or else the refusal.
type apiServer struct {
	dynamic.NamespaceableResourceInterface
	stream  *watch.RaceFreeFakeWatcher
	refusal error
}

func (s apiServer) Resource(schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return s
}

func (s apiServer) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	return s.stream, s.refusal
}

func (s apiServer) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	return &unstructured.UnstructuredList{}, s.refusal
}

func namespace(name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("v1")
	object.SetKind("Namespace")
	object.SetName(name)
	object.SetResourceVersion("1")
	return object
}

var namespaces = []schema.GroupVersionResource{kube.Namespaces}

func TestACacheFollowsAResourceFromItsFirstReadUntilItIsDropped(t *testing.T) {
	bundle := denyIf(t, `data.inventory.cluster.v1.Namespace[input.review.name]`)
	synctest.Test(t, func(t *testing.T) {
		stream := watch.NewRaceFreeFake()
		cache := NewCache(&kube.Client{Dynamic: apiServer{stream: stream}}, func() {})
		wantHeld := func(when, want string) {
			t.Helper()
			synctest.Wait()
			held := slices.DeleteFunc([]string{"sale", "shop"}, func(name string) bool {
				probe := namespace(name)
				probe.SetKind("ConfigMap")
				return !bundle.Review(t.Context(), bundles.Review{Object: probe.Object, Inventory: cache.Inventory}).Denied()
			})
			if fmt.Sprint(held) != want {
				t.Errorf("%s, a rule finds %v, want %s", when, held, want)
			}
		}
		stream.Add(namespace("shop"))
		for range 2 {
			if err := cache.Sync(t.Context(), namespaces); !errors.Is(err, ErrSyncing) {
				t.Fatalf("halfway through the first read, Sync = %v, want %v", err, ErrSyncing)
			}
			synctest.Wait()
		}
		end := namespace("")
		end.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		stream.Action(watch.Bookmark, end)
		wantHeld("after the first read", "[shop]")
		if err := cache.Sync(t.Context(), namespaces); err != nil || cache.Namespaces()("shop") == nil {
			t.Errorf("after the first read, Sync = %v and the Namespace is %v", err, cache.Namespaces()("shop"))
		}

		cache.Retain(namespaces)
		stream.Add(namespace("sale"))
		stream.Delete(namespace("shop"))
		wantHeld("after two changes", "[sale]")

		cache.Retain(nil)
		wantHeld("once the resource is dropped", "[]")
		if !stream.IsStopped() || cache.Namespaces() != nil {
			t.Error("the dropped resource is still watched")
		}
	})
}

func TestARefusedWatchIsAFaultAndNotAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusal := apierrors.NewForbidden(kube.Namespaces.GroupResource(), "", errors.New("no role"))
		troubled := make(chan bool, 1)
		cache := NewCache(&kube.Client{Dynamic: apiServer{refusal: refusal}}, func() { troubled <- true })
		defer cache.Retain(nil)
		if err := cache.Sync(t.Context(), namespaces); err == nil {
			t.Fatal("it synced what it may not read")
		}
		<-troubled
		if err := cache.Sync(t.Context(), namespaces); !apierrors.IsForbidden(err) || errors.Is(err, ErrSyncing) || !strings.HasPrefix(err.Error(), "watch namespaces: ") {
			t.Errorf("Sync = %v, want the refusal", err)
		}
	})
}
