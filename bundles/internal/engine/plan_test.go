package engine

import (
	"testing"

	"github.com/remit/remit/bundles/internal/archive"
)

// The test changes a setting of the process, so no test in this package may run in parallel.
func TestDisablingPlansLeavesEverythingToTheInterpreter(t *testing.T) {
	e, err := New(archive.Contents{Gate: "cluster", Files: map[string][]byte{
		"a.rego": []byte("package a\nviolation contains \"from a\" if input.bad"),
		"b.rego": []byte("package b\nviolation contains \"from b\" if input.bad"),
	}})
	if err != nil {
		t.Fatal(err)
	}
	a, _ := e.Prepare("data.a", true)
	b, _ := e.Prepare("data.b", true)
	if planned := e.Plan(); planned != 2 {
		t.Fatalf("%d rules have a plan, want 2", planned)
	}
	// With the other rule's plan, the message shows who evaluated it.
	a.planned.Store(b.planned.Swap(nil))
	parameters, _ := NewParameters(nil)
	message := func(q *Query) string {
		violations, err := e.Eval(t.Context(), Call{Query: q, Input: NewInput(map[string]any{"bad": true}, whole), Parameters: parameters, NoCache: true})
		if err != nil || len(violations) != 1 {
			t.Fatalf("violations %v, error %v", violations, err)
		}
		return violations[0].Message
	}
	if got := message(a); got != "from b" {
		t.Errorf("with plans on, the plan did not run: %s", got)
	}

	PlansDisabled.Store(true)
	t.Cleanup(func() { PlansDisabled.Store(false) })
	if got := message(a); got != "from a" {
		t.Errorf("with plans off, the plan ran: %s", got)
	}
	if message(b); e.interpreted.Load() != 0 {
		t.Error("with plans off, an evaluation counted towards making one")
	}
}
