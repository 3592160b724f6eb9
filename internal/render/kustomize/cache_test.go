package kustomize

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/cachedir"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/tree"
)

func treeOf(texts map[string]string) tree.FS {
	files := map[string]tree.Content{}
	for name, text := range texts {
		files[name] = tree.Content{Data: []byte(text)}
	}
	return tree.NewVirtual(files)
}

func TestTheCacheHoldsNoSecretAndNothingReadable(t *testing.T) {
	const value = "correct-horse"
	for name, tc := range map[string]struct {
		kustomization, object string
		stored                bool
	}{
		"a ConfigMap":         {"resources: [a.yaml]", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {key: " + value + "}}", true},
		"an encrypted Secret": {"resources: [a.yaml]", "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: 'ENC[AES256_GCM,x]'}, sops: {mac: x}}", true},
		"a Secret":            {"resources: [a.yaml]", "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: " + value + "}}", false},
		"a generated Secret":  {"secretGenerator: [{name: a, literals: [key=" + value + "]}]", "", false},
		"a remote base":       {"resources: ['https://git.example.test/a.git?ref=v1']", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			b, fsys := Builder{Fetcher: &remote.Fetcher{}, Cache: cachedir.Open(t.TempDir())}, treeOf(map[string]string{"kustomization.yaml": tc.kustomization, "a.yaml": tc.object})
			if _, err := b.Build(t.Context(), fsys, ".", Edit{}); err != nil {
				t.Fatal(err)
			}
			entry := openCacheEntry(b.Cache, ".", Edit{})
			if _, found := entry.find(fsys); found != tc.stored || len(entry.versions) > 0 != tc.stored {
				t.Fatalf("found is %v, among %d versions", found, len(entry.versions))
			}
			for _, version := range entry.versions {
				if bytes.Contains(version.Objects, []byte("metadata")) || bytes.Contains(version.Transcript, []byte(value)) {
					t.Errorf("the entry can be read: %q", version)
				}
			}
		})
	}
}

func TestTheLastFewVersionsOfAFolderAreKept(t *testing.T) {
	b := Builder{Cache: cachedir.Open(t.TempDir())}
	version := func(n int) tree.FS {
		return treeOf(map[string]string{"kustomization.yaml": fmt.Sprintf("configMapGenerator: [{name: v%d}]", n)})
	}
	for n := range maxVersions + 1 {
		if _, err := b.Build(t.Context(), version(n), ".", Edit{}); err != nil {
			t.Fatal(err)
		}
	}
	for n := range maxVersions + 1 {
		if _, found := openCacheEntry(b.Cache, ".", Edit{}).find(version(n)); found != (n > 0) {
			t.Errorf("version %d: found is %v", n, found)
		}
	}
}

func TestEvidentOriginsAgreeWithKustomizesOwn(t *testing.T) {
	steps := []string{
		"", "", "namePrefix: a", "nameSuffix: b", "namespace: other", "configMapGenerator: [{name: a, options: {disableNameSuffixHash: true}}]",
		`patches: [{target: {name: a}, patch: '[{"op": "replace", "path": "/metadata/name", "value": "b"}]'}]`,
		`patches: [{target: {kind: Service}, patch: '[{"op": "replace", "path": "/kind", "value": "ConfigMap"}]'}]`,
		`patches: [{target: {kind: ConfigMap}, patch: '[{"op": "replace", "path": "/kind", "value": "Pod"}]'}]`,
		`patches: [{target: {name: c}, patch: '{kind: Any, metadata: {name: any, labels: {a: b}}}'}]`, "sortOptions: {order: legacy}",
		`patches: [{target: {name: b}, patch: '{kind: Any, metadata: {name: any}, $patch: delete}'}]`,
	}
	var evident, others int
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 0))
		pick := func(options ...string) string { return options[r.IntN(len(options))] }
		files := map[string]string{"kustomization.yaml": pick("resources: [one, two]\n", "components: [part]\nresources: [two, one]\n") + pick(steps...)}
		files["part/kustomization.yaml"] = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [a.yaml]\n" + pick(steps...)
		for _, dir := range []string{"one", "two"} {
			files[dir+"/kustomization.yaml"] = "resources: [a.yaml, " + pick("b.yaml", "b.yaml", "../shared.yaml") + "]\n" + pick(steps...)
		}
		for _, name := range []string{"one/a.yaml", "one/b.yaml", "two/a.yaml", "two/b.yaml", "part/a.yaml", "shared.yaml"} {
			object := fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: %s, namespace: %s}}", pick("ConfigMap", "Service", "Pod"), pick("a", "b", "ab", "c"), pick("north", "south"))
			files[name] = strings.Replace(pick("X", "X", "{apiVersion: v1, kind: List, items: [X]}"), "X", object, 1)
		}
		p := Builder{}.plan(t.Context(), treeOf(files), ".", Edit{})
		objects, err := p.objects(t.Context(), ".")
		if err != nil && strings.Contains(err.Error(), "unable to parse") {
			t.Fatalf("seed %d: %v", seed, err)
		} else if err != nil {
			continue // Two objects have the same name.
		}
		trace := newTracer(p, objects)
		got, want := trace.evidentOrigins(), trace.annotatedOrigins()
		for ref, origin := range got {
			if origin != want[ref] {
				t.Errorf("seed %d: %v starts in %s, not in %s\n%q", seed, ref, want[ref], origin, files)
			}
		}
		evident, others = evident+len(got), others+len(want)-len(got)
	}
	if evident < 100 || others < 100 {
		t.Errorf("%d origins were evident and %d were not, which is too few to tell", evident, others)
	}
}

func TestAGeneratedObjectDoesNotTakeTheOriginOfADeletedOne(t *testing.T) {
	product, err := Builder{}.Build(t.Context(), treeOf(map[string]string{
		"pod.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: written}}",
		"kustomization.yaml": `
resources: [pod.yaml]
configMapGenerator: [{name: generated, options: {disableNameSuffixHash: true}}]
patches:
- patch: '{apiVersion: v1, kind: Pod, metadata: {name: written}, $patch: delete}'
- {target: {name: generated}, patch: '[{"op": "replace", "path": "/kind", "value": "Pod"}]'}`,
	}), ".", Edit{})
	if err != nil || len(product.Drafts) != 1 {
		t.Fatalf("built %v, error %v", product.Drafts, err)
	}
	if at := product.Drafts[0].Locate(nil, nil); at.File != "kustomization.yaml" {
		t.Errorf("it starts at %v", at)
	}
}

func TestOriginsAreEvidentBesideGenerators(t *testing.T) {
	p := Builder{}.plan(t.Context(), treeOf(map[string]string{
		"kustomization.yaml":      "{resources: [a.yaml], components: [part], secretGenerator: [{name: a}], configMapGenerator: [{name: a}]}",
		"part/kustomization.yaml": "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [b.yaml], configMapGenerator: [{name: a, behavior: merge}]}",
		"a.yaml":                  "{apiVersion: v1, kind: Pod, metadata: {name: a}}",
		"part/b.yaml":             "{apiVersion: v1, kind: Pod, metadata: {name: b}}",
	}), ".", Edit{})
	objects, err := p.objects(t.Context(), ".")
	if err != nil {
		t.Fatal(err)
	}
	got := slices.Sorted(maps.Values(newTracer(p, objects).evidentOrigins()))
	if !slices.Equal(got, []string{"a.yaml", "part/b.yaml"}) {
		t.Errorf("the evident origins are %q", got)
	}
}
