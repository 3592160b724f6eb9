package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/internal/diag"
)

func manyFindings() *Result {
	r := &Result{Checked: 20, Coverage: Coverage{Sources: 15, Rendered: 3}, RenderBlock: "render:\n  bases: [https://a.example]\n"}
	for i := range 12 {
		at, pod := diag.Position{File: "pods.yaml", Line: i + 1}, Object{Kind: "Pod", Name: fmt.Sprint("p", i/2)}
		r.Findings = append(r.Findings, Finding{Rule: "limits", Level: diag.Warning, Message: "no limit", Fix: fmt.Sprint("Add ", i < 9), Position: at, Object: pod})
		r.Unchecked = append(r.Unchecked, Finding{Level: diag.Error, Message: "the remote base", Fix: fmt.Sprint("add ", i), Position: at, Cause: NotListed})
		r.Notes = append(r.Notes, Unused(fmt.Sprint("old/", i, ".yaml")))
	}
	r.Findings = append(r.Findings, Finding{Rule: "host", Level: diag.Error, Message: "one\n::error::two", Fix: "Remove it.", Object: Object{Kind: "Pod", Name: "x"}, Cluster: "prod"})
	r.Unrendered = []Unrendered{{Reason: NotListed, Sources: 12, Hosts: map[string]int{"a.example": 2, "b.example": 10}}}
	return r
}

func TestManyFindingsAreGrouped(t *testing.T) {
	var out strings.Builder
	if err := manyFindings().Write(&out, Text); err != nil {
		t.Fatal(err)
	}
	rest := out.String()
	for _, want := range []string{
		"error: 1 object breaks rule host\n  fix: Remove it.\n  Pod x: one ::error::two [prod]\n\n",
		"warning: 6 objects break rule limits, in 12 findings\n  fix:  Add true\n  note: that is the fix for 9 of these;",
		"\n  pods.yaml:1: Pod p0: no limit\n", "\n  pods.yaml:12: Pod p5: no limit\n\n",
		"not checked: not listed in the policy (12)\n  fix: use the render block at the end of this output\n  pods.yaml:1: the remote base\n",
		"note: nothing applies old/0.yaml and 11 more files",
		"Not rendered in full: 12 of 15 sources.\n   12  not listed in the policy: b.example (10), a.example (2)\n",
		"\nrender:\n  bases: [https://a.example]\n\nChecked 20 objects: 1 error, 12 warnings, 12 not checked.",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("want %q next in:\n%s", want, &out)
		}
	}
}

func TestUngroupedPrintsEachInFull(t *testing.T) {
	r, out := manyFindings(), new(strings.Builder)
	r.Ungrouped = true
	if err := r.Write(out, Text); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]int{"breaks rule limits": 12, "fix: add 11": 1, "nothing applies": 12, "render:\n": 1} {
		if got := strings.Count(out.String(), text); got != want {
			t.Errorf("%q is there %d times, want %d:\n%s", text, got, want, out)
		}
	}
}
