package lint

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/remit/remit/bundles/internal/readset"
	"github.com/remit/remit/internal/diag"
)

// selfAssertedIdentity finds the claims with which an author can lift a rule.
func selfAssertedIdentity(subject Subject, condition *readset.Node, opts Options) []diag.Problem {
	var problems []diag.Problem
	reported := map[string]bool{}
	for _, body := range bodies(condition) {
		r := reader{subject, opts}
		if !r.mayAskOfAClaim(body) {
			continue
		}
		c := newClause(r, body)
		if c == nil {
			continue
		}
		// The line that tests a claim's value says more than the one that fetches it.
		atoms := slices.Clone(c.atoms)
		slices.SortStableFunc(atoms, func(a, b *atom) int { return cmp.Compare(b.test, a.test) })
		for _, a := range atoms {
			if name := a.claim.String(); a.claim.class != ordinary && !a.claim.trusted && !reported[name] && c.trusts(a) {
				reported[name] = true
				problems = append(problems, trusting(subject, a).problem(subject))
			}
		}
	}
	return problems
}

// trusts decides whether a rule grants something on an atom, or only holds a
// claim to a convention.
func (c *clause) trusts(a *atom) bool {
	l := c.liftBy(a, true)
	trusted := l.grants()
	if !trusted && (a.test == measures || a.test == picksEntry) {
		trusted = c.liftBy(a, false).grants()
	}
	if c.full() {
		// The rule is too tangled to tell, so any claim under a negation counts.
		return a.sites[1] != nil && (a.claim.class >= excuse || a.test >= resembles)
	}
	return trusted
}

// lift is the effect of one answer to an atom.
type lift struct {
	*clause
	atom *atom
	// without is when the rule fires on the other answer.
	without formula
	// lifted is when it fires on the other answer, and not on this one.
	lifted formula
}

func (c *clause) liftBy(a *atom, answer bool) lift {
	// To demand allow-http: "false" is not to trust allow-http.
	fires := c.given(c.fires, true, func(v int) bool {
		other := c.atoms[v]
		return other != a && other.test == affirms && other.claim == a.claim
	})
	itself := func(v int) bool { return v == a.variable }
	l := lift{clause: c, atom: a, without: c.given(fires, !answer, itself)}
	l.lifted = c.and(c.possible, c.and(l.without, c.not(c.given(fires, answer, itself))))
	return l
}

func (l lift) grants() bool {
	a := l.atom
	if l.lifted == never || a.ofKey && !l.byAddingEntry() {
		return false
	}
	if a.claim.ofPullRequest() && a.test != agrees {
		if l.replaces(approvers) || a.test >= measures && (l.replaces(teams) || a.topics&teams != 0) {
			return true
		}
	}
	unlocks := l.replaces(content) || a.topics&content != 0
	switch a.claim.class {
	case grant:
		return l.fromNothing() || a.test != agrees && !l.watchesChange() && (unlocks || a.test >= isAmong)
	case excuse:
		return l.fromNothing() && (unlocks || l.replaces(place|people|teams|approvers)) ||
			a.test != agrees && !l.watchesChange() && unlocks
	case author:
		return a.test >= isAmong || a.test == resembles && unlocks
	case ownership:
		return a.test == isOne || a.test >= resembles && unlocks
	case tag:
		return unlocks && (a.test >= isAmong || a.test == resembles && !a.claim.ofPullRequest())
	default:
		return false
	}
}

// replaces reports whether the claim is an alternative to something else: where
// it would lift the rule, other facts about the topics would have done so too.
// A convention has no alternative, and holds for every object alike.
func (l lift) replaces(topics topic) bool {
	chosen := func(v int) bool { return l.atoms[v].claim.class == ordinary && l.atoms[v].topics&topics != 0 }
	return l.and(l.forSome(l.lifted, chosen), l.forSome(l.and(l.possible, l.not(l.without)), chosen)) != never
}

// fromNothing reports whether the claim saves something that would be refused
// if it made no claim to permission at all.
func (l lift) fromNothing() bool {
	bare := l.given(l.fires, false, func(v int) bool { return l.atoms[v].claim.class >= excuse })
	return l.and(bare, l.lifted) != never
}

// byAddingEntry tells "some key is one of these" from "no key is anything else".
func (l lift) byAddingEntry() bool {
	return slices.ContainsFunc(l.atoms, func(other *atom) bool {
		return other.each == l.atom.claim.holder && l.liftBy(other, true).lifted != never
	})
}

// watchesChange reports whether the rule reads the same key on two objects, as
// one does that guards it or keeps it from changing.
func (l lift) watchesChange() bool {
	own := l.atom.claim
	return slices.ContainsFunc(l.atoms, func(other *atom) bool {
		return other.claim.class != ordinary && other.claim.key == own.key && other.claim.holder != own.holder &&
			other.claim.noun == own.noun
	})
}

const (
	whyTyped = "Whoever writes the manifest also writes its labels and annotations, and nothing checks that they " +
		"are true. So the rule permits everybody who knows what to type."
	whyClaimed = "The author of a pull request sets all of input.claimed: its title, body and labels, and the " +
		"commits' authors and trailers. So the rule permits everybody who knows what to type."
	hintAsserted = "Decide from what the forge asserts: input.pr.author, input.pr.approvals, input.pr.teams or a " +
		"change's owners. A rule may still require a ticket or a description of everybody, in a body of its own."
)

// trusting words the finding for an atom that a rule trusts.
func trusting(subject Subject, a *atom) finding {
	at := cmp.Or(a.sites[1], a.sites[0])
	f := finding{
		check: diag.CheckSelfAssertedIdentity, at: at.at, chain: at.chain(), action: "trusts " + a.claim.String(),
		message: fmt.Sprintf("a cluster rule lets an object through because of %s, which its author can set", a.claim),
		why:     whyTyped, hint: waysOut + hintRecord(subject, a.claim) + hintAccept(a.claim),
	}
	if subject.Gate == forgeGate {
		f.message = fmt.Sprintf("a forge rule grants authority because of %s, which the author can set", a.claim)
		if f.hint = hintAsserted; a.claim.ofPullRequest() {
			f.why = whyClaimed
		}
	}
	return f
}

func hintAccept(c claim) string {
	if !c.exact {
		return ""
	}
	return fmt.Sprintf(" If you want objects to opt out this way, add acceptedKeys: [{key: %s, reason: WHY}] to remit.yaml.", c.key)
}

func hintRecord(subject Subject, c claim) string {
	if subject.Conftest {
		return ""
	}
	where, key := "under custom in the rule's METADATA", c.key
	if subject.Gatekeeper {
		where = "under gatekeeper.templates in remit.yaml"
	}
	if !c.exact {
		where, key = where+", and read that key by its full name", "KEY"
	}
	return fmt.Sprintf(" If a forge rule guards who may set it, declare records: [{key: %s, guardedBy: FORGE-RULE-ID}] %s.", key, where)
}
