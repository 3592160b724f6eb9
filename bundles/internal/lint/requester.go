package lint

import (
	"slices"
	"strings"

	"github.com/remit/remit/bundles/internal/readset"
	"github.com/remit/remit/internal/diag"
)

const (
	whyRequester = "In pull-based delivery the requester is always the reconciler, never the author, so a rule " +
		"that looks at it permits everybody or nobody. The evaluator removes the requester before any rule runs."
	whyManager = "A field manager is a name that the client picks for itself, and in pull-based delivery it is " +
		"always the reconciler's, so a rule that looks at it permits everybody or nobody. " +
		"The evaluator removes it before any rule runs."
	waysOut = "To decide who may make this change, write a forge rule on input.pr.author, input.pr.approvals " +
		"or input.pr.teams. To allow it in some namespaces, give the rule a per-namespace parameter in remit.yaml. " +
		"To allow one object, add an exemption there."
	hintNarrow = "Name the parts that the rule needs, such as input.review.object, or take the key from a " +
		"constant set such as {\"object\", \"oldObject\"}. If it is meant to decide who may make a change, " +
		"write a forge rule; to allow one object, add an exemption in remit.yaml."
	hintExclude = " To migrate the other templates first, list this file under exclude in remit.yaml."
)

// requesterIdentity finds where a cluster rule can learn who is asking.
func requesterIdentity(subject Subject, set *readset.Set) []diag.Problem {
	var problems []diag.Problem
	reported := map[diag.Position]bool{}
	for _, r := range set.Reads {
		f, ok := namesRequester(set, r)
		if !ok {
			f, ok = reachesRequester(r)
		}
		line := position(r.Location)
		line.Column = 0
		if !ok || reported[line] {
			continue
		}
		reported[line] = true
		f.check, f.at, f.chain = diag.CheckRequesterIdentity, r.Location, r.Chain()
		if subject.Gatekeeper {
			f.hint += hintExclude
		}
		problems = append(problems, f.problem(subject))
	}
	return problems
}

// requesterInConftest finds a conftest rule that was written for an admission request, and asks who sent it.
// Such a rule is given only the object, so the read set of the rule around it does not show that.
func requesterInConftest(a *readset.Analyzer, subject Subject, uses []readset.Use) (problems []diag.Problem) {
	for _, use := range uses {
		if use.Rule == nil || use.Trail != nil || use.Rule.Module == use.In.Module {
			continue
		}
		set := a.Rule(use.Rule.Ref().GroundPrefix())
		for _, r := range set.Reads {
			if f, ok := namesRequester(set, r); ok && r.Path.Name != "managedFields" {
				f.check, f.at, f.chain = diag.CheckRequesterIdentity, r.Location, r.Chain()
				problems = append(problems, f.problem(subject))
			}
		}
	}
	return problems
}

// inRequest returns the rest of a path that lies in the admission request.
// Plain OPA calls it input.request.
func inRequest(steps []string) (string, bool) {
	if len(steps) < 2 || steps[0] != "input" || steps[1] != "review" && steps[1] != "request" {
		return "", false
	}
	return strings.Join(steps[2:], "\x00"), true
}

// namesRequester judges a read that spells out the requester or a stand-in.
func namesRequester(set *readset.Set, r readset.Read) (finding, bool) {
	if r.Extent != readset.Shallow || !slices.Contains([]string{"userInfo", "fieldManager", "managedFields"}, r.Path.Name) {
		return finding{}, false
	}
	steps := r.Path.Steps()
	rest, request := inRequest(steps)
	f := finding{why: whyManager, hint: waysOut}
	switch {
	case request && rest == "userInfo", slices.Equal(steps, []string{"input", "userInfo"}):
		f.message, f.why = "which says who sent the request", whyRequester
	case request && rest == "options\x00fieldManager":
		f.message = "which names the client that sent the request"
	case r.Path.Name == "managedFields" && steps[1] != "parameters" &&
		slices.Contains([]string{"metadata", readset.AnyKey}, r.Path.Parent().Name):
		f.message = "which names the clients that wrote the object"
	default:
		return finding{}, false
	}
	f.action = "reads " + longestOnLine(set, r)
	f.message = "a cluster rule " + f.action + ", " + f.message
	return f, true
}

// reachesRequester judges a read of something that holds the requester.
func reachesRequester(r readset.Read) (finding, bool) {
	holder, f := r.Path, finding{why: whyRequester, hint: hintNarrow}
	switch {
	case r.Extent == readset.Whole:
		f.action = "reads all of "
	case r.Extent == readset.Shallow && r.Path.Index() != nil:
		holder, f.action = r.Path.Parent(), "takes a key that is no constant from "
	default:
		return finding{}, false
	}
	steps := holder.Steps()
	reached := "userInfo"
	switch rest, request := inRequest(steps); {
	case request && rest == "", slices.Equal(steps, []string{"input"}):
	case request && rest == "options":
		reached, f.why = "fieldManager", whyManager
	default:
		return finding{}, false
	}
	f.action += spell(steps)
	f.message = "a cluster rule " + f.action + ", and so can reach " + reached
	return f, true
}
