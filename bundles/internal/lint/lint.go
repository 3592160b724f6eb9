// Package lint refuses rules that cannot work at the gate they are written for.
//
// [Check] judges compiled Rego, not its text, by four checks: requester-identity,
// self-asserted-identity, wrong-gate and undecidable. Each problem carries the
// chain from the rule to the offending line, why that cannot work, and what to
// do instead. [Capabilities] gives the built-ins that the evaluator offers.
package lint

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/readset"
	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/diag"
)

const (
	clusterGate = "cluster"
	forgeGate   = "forge"
)

// Subject is one rule to check.
type Subject struct {
	ID         string
	Gate       string  // "cluster" or "forge".
	Ref        ast.Ref // Its violation set.
	Gatekeeper bool    // It is a ConstraintTemplate.
	Conftest   bool    // Its violation set gathers the results of a conftest package.
	// Records are the label and annotation keys that a forge rule guards.
	Records []string
	// Parameters holds every value that input.parameters takes. It only shows
	// which labels a rule looks at; no value of it clears a rule of another check.
	Parameters []map[string]any
}

// Options holds the policy's own settings.
type Options struct {
	// IdentityKeys are more labels and annotations that must unlock nothing.
	IdentityKeys []string
	// AcceptedKeys are labels and annotations that a cluster rule may trust.
	AcceptedKeys []spec.AcceptedKey
}

// Check returns the problems of all subjects, sorted.
func Check(a *readset.Analyzer, subjects []Subject, opts Options) []diag.Problem {
	var problems []diag.Problem
	for _, subject := range subjects {
		set, uses := a.Rule(subject.Ref), a.Uses(subject.Ref)
		problems = append(problems, undecidable(subject, uses)...)
		problems = append(problems, wrongGate(subject, set, uses)...)
		problems = append(problems, selfAssertedIdentity(subject, a.Condition(subject.Ref), opts)...)
		if subject.Gate == clusterGate {
			problems = append(problems, requesterIdentity(subject, set)...)
		}
		if subject.Conftest {
			problems = append(problems, requesterInConftest(a, subject, uses)...)
		}
	}
	return diag.Sort(problems)
}

// finding is a problem before it is tied to a rule.
type finding struct {
	check   string
	at      *ast.Location
	chain   []readset.Hop
	action  string // What the last hop does, such as "reads input.pr".
	message string
	why     string
	hint    string
}

func (f finding) problem(subject Subject) diag.Problem {
	p := diag.Problem{
		Position: position(f.at), Check: f.check, Level: diag.Error, Rule: subject.ID,
		Message: f.message, Why: f.why, Hint: f.hint,
	}
	for _, hop := range f.chain {
		note := "uses " + hop.Name
		if hop.Holds != nil {
			if hop.Holds.Kind != readset.Path || position(hop.Location).Line == p.Line {
				continue
			}
			note = fmt.Sprintf("%s is %s", hop.Name, spell(hop.Holds.Steps()))
		}
		p.Chain = append(p.Chain, diag.Hop{Position: position(hop.Location), Note: note})
	}
	p.Chain = append(p.Chain, diag.Hop{Position: p.Position, Note: f.action})
	return p
}

func position(at *ast.Location) diag.Position {
	if at == nil {
		return diag.Position{}
	}
	return diag.Position{File: at.File, Line: at.Row, Column: at.Col}
}

var plainKey = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// spell writes a path as Rego.
func spell(steps []string) string {
	var b strings.Builder
	for i, step := range steps {
		switch _, err := strconv.Atoi(step); {
		case i == 0:
			b.WriteString(step)
		case step == readset.AnyKey:
			b.WriteString("[_]")
		case plainKey.MatchString(step):
			b.WriteString("." + step)
		case err == nil:
			b.WriteString("[" + step + "]")
		default:
			b.WriteString("[" + strconv.Quote(step) + "]")
		}
	}
	return b.String()
}

// longestOnLine extends a read to the deepest path beneath it on the same line,
// which is what the author wrote there.
func longestOnLine(set *readset.Set, r readset.Read) string {
	longest := r.Path
	for _, other := range set.Reads {
		if other.Path.Parent() == longest && other.Location == r.Location {
			longest = other.Path
		}
	}
	return spell(longest.Steps())
}
