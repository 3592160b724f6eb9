package lint

import (
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/readset"
	"github.com/remit/remit/internal/diag"
)

// foreign describes what belongs to the other gate.
type foreign struct {
	gate     string
	facts    [][]string
	whyFacts string
	hint     string
}

var foreignTo = map[string]foreign{
	clusterGate: {
		gate: forgeGate,
		facts: [][]string{
			{"input", "pr"}, {"input", "changes"}, {"input", "objects"}, {"input", "claimed"}, {"input", "unknown_sources"},
			{"data", "remit", forgeGate},
		},
		whyFacts: "The cluster sees an object after the merge and knows nothing of its pull request. " +
			"The value is always undefined there, so the rule permits everybody or nobody.",
		hint: "Move the part that asks about the pull request to a rule under forge/, where input.objects " +
			"holds each changed object. Keep here what the object alone decides.",
	},
	forgeGate: {
		gate:  clusterGate,
		facts: [][]string{{"input", "review"}, {"input", "request"}, {"data", "inventory"}, {"data", "remit", clusterGate}},
		whyFacts: "A forge rule runs on a pull request, with no admission request and no cluster to look into. " +
			"The value is always undefined there, so the rule permits everybody or nobody.",
		hint: "Read each changed object from input.objects[_].before and .after, or move the rule under " +
			"cluster/ if the object alone decides it.",
	},
}

// wrongGate finds where a rule depends on the other gate's facts or packages.
func wrongGate(subject Subject, set *readset.Set, uses []readset.Use) []diag.Problem {
	other := foreignTo[subject.Gate]
	var problems []diag.Problem
	crossed := map[diag.Position]bool{}
	for _, use := range uses {
		// A helper that the other gate's package uses is reached only after a crossing.
		if use.Rule == nil || gateOf(use.Rule) != other.gate || passes(use.Trail.Hops(), crossed) {
			continue
		}
		crossed[position(use.Location)] = true
		action := "uses " + use.Rule.Module.Package.Path.String() + "." + readset.RuleName(use.Rule)
		problems = append(problems, finding{
			check: diag.CheckWrongGate, at: use.Location, chain: use.Trail.Hops(), action: action,
			message: "a " + subject.Gate + " rule " + action + ", which belongs to the " + other.gate + " gate",
			why: "Each gate has its own bundle and its own input. The " + subject.Gate + " bundle does not hold " +
				other.gate + " packages, and the facts that they read are not there.",
			hint: "Put helpers that both gates need under lib/. " + other.hint,
		}.problem(subject))
	}
	for _, r := range set.Reads {
		if r.Extent != readset.Shallow || !other.owns(r.Path) || passes(r.Chain(), crossed) {
			continue
		}
		action := "reads " + longestOnLine(set, r)
		problems = append(problems, finding{
			check: diag.CheckWrongGate, at: r.Location, chain: r.Chain(), action: action,
			message: "a " + subject.Gate + " rule " + action + ", which only the " + other.gate + " gate has",
			why:     other.whyFacts, hint: other.hint,
		}.problem(subject))
	}
	return problems
}

// owns reports whether path is the first step into the other gate's facts, or
// into one of its packages that does not exist.
func (f foreign) owns(path *readset.Node) bool {
	steps := path.Steps()
	return slices.ContainsFunc(f.facts, func(fact []string) bool {
		if len(fact) == 3 && len(steps) > 3 {
			return slices.Equal(steps[:3], fact) && len(steps) == 4
		}
		return slices.Equal(steps, fact)
	})
}

func passes(chain []readset.Hop, places map[diag.Position]bool) bool {
	return slices.ContainsFunc(chain, func(hop readset.Hop) bool { return places[position(hop.Location)] })
}

// gateOf returns the gate whose bundle holds a rule, or "" for a shared helper.
func gateOf(rule *ast.Rule) string {
	path := strings.Split(rule.Module.Package.Path.String(), ".")
	if len(path) < 3 || path[1] != "remit" {
		return ""
	}
	switch path[2], _, _ = strings.Cut(path[2], "["); path[2] {
	case "cluster", "cluster_lib", "cluster_main", "gatekeeper", "conftest":
		return clusterGate
	case "forge", "forge_lib", "forge_main":
		return forgeGate
	}
	return ""
}
