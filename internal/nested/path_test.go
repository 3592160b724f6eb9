package nested

import (
	"strings"
	"testing"
)

func TestWithinAndOverlap(t *testing.T) {
	for _, c := range []struct {
		path, other     string
		within, overlap bool
	}{
		{"spec replicas", "spec", true, true},
		{"spec", "spec", true, true},
		{"spec", "", true, true},
		{"spec", "spec replicas", false, true},
		{"spec replicas", "spec template", false, false},
		{"specs", "spec", false, false},
	} {
		path, other := strings.Fields(c.path), strings.Fields(c.other)
		if within, overlap := Within(path, other), Overlap(path, other); within != c.within || overlap != c.overlap {
			t.Errorf("%q and %q: Within is %v and Overlap is %v, want %v and %v", path, other, within, overlap, c.within, c.overlap)
		}
	}
}
