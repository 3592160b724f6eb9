package notice

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/report"
)

// mostUrgent returns the denials whose news is the most urgent among them.
func mostUrgent(denials []api.Denial) []api.Denial {
	first := slices.MinFunc(denials, func(a, b api.Denial) int { return cmp.Compare(newsOf(a), newsOf(b)) })
	return slices.DeleteFunc(slices.Clone(denials), func(d api.Denial) bool { return newsOf(d) != newsOf(first) })
}

// goneStep says that the cluster has lost an object. The names are a detail, since they come from the cluster.
func goneStep(d api.Denial) Section {
	what, them := "An object that the reconciler had applied is gone from the cluster", "it"
	if n := len(d.Gone()); n > 1 {
		what, them = report.Count(n, "object")+" that the reconciler had applied are gone from the cluster", "them"
	}
	loss, gone := fmt.Sprintf("%s, and nothing replaces %s while a refusal lasts.", what, them), list(names(d.Gone()))
	if len(d.WaitingFor()) > 0 {
		return section(loss+" "+Waiting(d), append([]string{"gone", gone}, blockerPairs(d.WaitingFor())...)...)
	}
	return step(d, loss+" Act now: apply the fix in a new commit, or undo the change.", "gone", gone)
}

func unenforcedStep(d api.Denial) Section {
	const next = " This stays open until the object is corrected or exempted: apply the fix, or undo the change."
	u := d.Unenforced()
	if u.GateOff {
		return step(d, "The cluster took the refused object while the gate was off."+next, "because", u.Explanation)
	}
	return step(d, "The cluster took the refused object, and nothing shows that it was corrected."+next, "because", u.Explanation)
}

func deletionStep(d api.Denial) Section {
	return step(d, "The object is no longer in git, and the cluster refuses to delete it. To keep it, undo the change. To be rid of it, follow the rule's fix on the live object, or ask the policy's owners for an exemption.")
}

// pruning reports whether a reconciler is refused the deletion of an object that a commit has removed.
func pruning(d api.Denial) bool {
	return d.Attribution.Removed && slices.ContainsFunc(d.Sightings, func(s api.Sighting) bool { return s.Ended == nil && s.Deletion })
}

// step is a way out that ends in a commit. It gives the command that undoes the change, and what else the source needs.
func step(d api.Denial, headline string, pairs ...string) Section {
	return section(headline, append(pairs, "undo", d.Attribution.Revert, "then", afterCommit(d.Attribution))...)
}

// afterCommit says what brings a commit to a cluster that does not follow the branch. It is empty for one that does.
func afterCommit(a api.Attribution) string {
	alone := fmt.Sprintf(", so a commit to %s alone does not reach it. ", cmp.Or(a.Branch, "the branch"))
	switch a.Pin.Kind {
	case api.PinTag:
		return "The cluster follows the tag " + a.Pin.Name + alone + "Move that tag to the corrected commit, or point the source at a tag that has it."
	case api.PinRange:
		return "The cluster follows the newest tag in the range " + a.Pin.Name + alone + "Tag the corrected commit with a higher version in that range."
	case api.PinCommit:
		return "The cluster is pinned to commit " + forge.Short(a.Pin.Name) + alone + "Point the source at the corrected commit."
	case api.PinArtifact:
		return "The cluster follows an artifact" + alone + "Publish an artifact of the corrected commit, under a name that the source follows."
	case api.PinRevision:
	}
	return ""
}

// followed names what the cluster takes its manifests from. A tag's name is left to [afterCommit].
func followed(a api.Attribution) string {
	if a.Pin.Kind != "" {
		return "the revision that the cluster follows"
	}
	return cmp.Or(a.Branch, "the branch")
}

// refusalLine says in a line what is wrong with an open refusal, for a commit's status.
func refusalLine(d api.Denial) string {
	clusters, rules := Clusters(d), list(d.Rules())
	switch {
	case d.Standing() == api.StandingGone:
		return fmt.Sprintf("URGENT: %s is gone from %s, which refuses %s: %s", list(names(d.Gone())), clusters, d.Object, rules)
	case d.Standing() == api.StandingUnenforced:
		return fmt.Sprintf("Still open: %s took %s uncorrected: %s", clusters, d.Object, rules)
	case pruning(d):
		return fmt.Sprintf("%s refuses to delete %s: %s", clusters, d.Object, rules)
	}
	return fmt.Sprintf("%s refuses %s: %s", clusters, d.Object, rules)
}
