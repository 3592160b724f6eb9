package nested

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func pod() map[string]any {
	return map[string]any{"spec": map[string]any{"containers": []any{map[string]any{"name": "api", "image": nil}}}}
}

func TestReach(t *testing.T) {
	for _, tc := range []struct {
		path  string
		depth int
		text  string
	}{
		{"spec.containers.0.name", 4, "api"},
		{"spec.containers.0.image", 4, ""},
		{"spec.containers.0.name.more", 4, ""},
		{"spec.containers.1.name", 2, ""},
		{"spec.containers.-1.name", 2, ""},
		{"spec.containers.name", 2, ""},
		{"status", 0, ""},
	} {
		path := strings.Split(tc.path, ".")
		if _, depth := Reach(pod(), path); depth != tc.depth || Text(pod(), path...) != tc.text {
			t.Errorf("%s: depth %d and text %q, want %d and %q", tc.path, depth, Text(pod(), path...), tc.depth, tc.text)
		}
	}
}

func TestChangesAreMadeToACopy(t *testing.T) {
	original := pod()
	changed := Merge(With(original, "web", "spec", "containers", "0", "name"), map[string]any{"spec": map[string]any{"hostPID": true}})
	got := map[string]any{}
	Leaves(changed, func(path []string, leaf any) { got[strings.Join(path, ".")] = leaf })
	want := map[string]any{"spec.containers.0.name": "web", "spec.containers.0.image": nil, "spec.hostPID": true}
	if diff := cmp.Diff(want, got) + cmp.Diff(pod(), original); diff != "" {
		t.Error(diff)
	}
}
