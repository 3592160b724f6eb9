package notice

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/report"
)

// blamed names the change behind a refusal, for a reader in a repository, or is empty if none is blamed.
func blamed(b api.Blocker, repository string) string {
	var text string
	switch {
	case b.Commit == nil:
		return ""
	case b.Commit.Pull != nil:
		text = fmt.Sprintf("pull request #%d", b.Commit.Pull.Number)
	default:
		text = "commit " + forge.Short(b.Commit.ID)
	}
	if b.Repository != repository {
		// A bare #12 would link to the reader's own repository.
		text = strings.Replace(text, "#", "", 1) + " of another repository"
	}
	return text
}

// whom says who must act on the refusals, such as "team shop (pull request #12)".
func whom(blockers []api.Blocker, repository string) string {
	var names []string
	for _, b := range blockers {
		switch change := blamed(b, repository); {
		case len(b.Teams) > 0 && change != "":
			names = append(names, fmt.Sprintf("team %s (%s)", list(b.Teams), change))
		case len(b.Teams) > 0:
			names = append(names, "team "+list(b.Teams))
		default:
			names = append(names, cmp.Or(change, "a refusal that no team owns"))
		}
	}
	return list(names)
}

func blockerPairs(blockers []api.Blocker) (pairs []string) {
	for _, b := range blockers[:min(len(blockers), maxNamed)] {
		text := b.Object.String()
		if b.Commit != nil {
			text += ", from " + ShortCause(api.Attribution{Commit: b.Commit})
		}
		pairs = append(pairs, "in the way", text)
	}
	if len(blockers) > maxNamed {
		pairs = append(pairs, "and", fmt.Sprint(len(blockers)-maxNamed, " more"))
	}
	return pairs
}

// blockerLinks leads to each change that is in the way, or to the denial where none is blamed.
func (s Site) blockerLinks(blockers []api.Blocker, repository string) (links []link) {
	const most = 3
	for _, b := range blockers {
		l := link{"The refusal in the way", s.Link(api.Denial{ID: b.Denial})}
		if b.Commit != nil {
			l = link{"Waiting for " + blamed(b, repository), b.Commit.URL}
			if b.Commit.Pull != nil {
				l.url = b.Commit.Pull.URL
			}
		}
		if len(links) < most && !slices.Contains(links, l) {
			links = append(links, l)
		}
	}
	return links
}

// Waiting says whom a denial that is fixed in git waits for.
func Waiting(d api.Denial) string {
	return "It is fixed in git, and waits for " + whom(d.WaitingFor(), d.Attribution.Repository) + "."
}

func waitingStep(d api.Denial) Section {
	return section("There is nothing more for you to do. "+Waiting(d)+" This denial stays open until that is fixed too.", blockerPairs(d.WaitingFor())...)
}

func tightenedStep(d api.Denial) Section {
	var pairs []string
	for _, t := range d.Tightened[:min(len(d.Tightened), maxNamed)] {
		pairs = append(pairs, "denies", fmt.Sprintf("%s in %s, since %s", t.Rule, t.Cluster, release(&t.Release)))
	}
	return section("Correct it in git now, or ask the policy's owners for an exemption. A rule that only warned now denies, so its next change or its next Pod may be refused.", pairs...)
}

// HeldComment is the one comment on a merged pull request that somebody else's refusal holds back, or did.
func (s Site) HeldComment(holds []api.Hold) string {
	var blockers []api.Blocker
	var lines []Section
	for _, h := range holds {
		for _, b := range h.Blockers {
			if !slices.ContainsFunc(blockers, func(other api.Blocker) bool { return other.Denial == b.Denial }) {
				blockers = append(blockers, b)
			}
		}
		lines = append(lines, holdSection(h))
	}
	title, lead := heldLead(holds, blockers)
	p := part{lead: section(lead), facts: report.Clip(blocks(lines...), forge.MaxComment/2), links: s.blockerLinks(blockers, holds[0].Repository)}
	return "### " + title + "\n\n" + markdown.set(p)
}

func heldLead(holds []api.Hold, blockers []api.Blocker) (title, lead string) {
	repository, own := holds[0].Repository, fmt.Sprintf("pull request #%d", holds[0].Pull)
	switch {
	case slices.ContainsFunc(blockers, func(b api.Blocker) bool { return blamed(b, repository) == own }):
		return "Not applied yet: a cluster refuses this pull request too", "Correct its own refusal, which has a comment of its own here."
	case len(blockers) > 0:
		return "Merged, but not applied yet: another change holds it back",
			"There is nothing for you to do. It waits for " + whom(blockers, repository) + ". This comment is updated when it is applied."
	case slices.ContainsFunc(holds, func(h api.Hold) bool { return !h.Ended() }):
		return "Merged, but not applied yet",
			"No refusal is known to hold it back any longer. If this comment is not updated soon, look at the Kustomization's status."
	case slices.ContainsFunc(holds, func(h api.Hold) bool { return h.Applied == "" }):
		return "Not applied: its Kustomization was deleted", "Check that another Kustomization applies these changes, if they are still wanted."
	}
	return "Applied: this pull request is no longer held back", "There is nothing for you to do."
}

func holdSection(h api.Hold) Section {
	where := h.Unit.String() + " in " + h.Cluster
	switch {
	case h.Applied != "":
		return section(fmt.Sprintf("%s applied it, at commit %s.", where, forge.Short(h.Applied)))
	case len(h.Blockers) == 0:
		return section(where+" has not reported it as applied.", "state", string(h.UnitState))
	case len(h.Behind) > 0:
		return section(where+" waits for one that is refused.", append([]string{"depends on", list(h.Behind)}, blockerPairs(h.Blockers)...)...)
	}
	return section(where+" stops at a refused object.", blockerPairs(h.Blockers)...)
}

// ExpiryMessage is a chat message about exemptions that are near their end, with a part for each exemption, the nearest first.
func (s Site) ExpiryMessage(expiries []api.Expiry, now time.Time) string {
	var groups [][]api.Expiry
	for _, e := range slices.SortedStableFunc(slices.Values(expiries), func(a, b api.Expiry) int { return a.Expires.Compare(b.Expires) }) {
		i := slices.IndexFunc(groups, func(g []api.Expiry) bool {
			return g[0].Rule == e.Rule && g[0].Reason == e.Reason && g[0].Expires.Equal(e.Expires) && g[0].Enforcement == e.Enforcement
		})
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], e)
	}
	title := "an exemption expires in "
	if len(groups) > 1 {
		title = fmt.Sprintf("%d exemptions expire, the first in ", len(groups))
	}
	title = chatTitle(title+timeLeft(groups[0][0].Expires.Sub(now))) + "Correct the objects in git before then, or ask the policy's owners to extend the exemption.\n"
	parts := make([]string, len(groups))
	for i, g := range groups {
		parts[i] = slack.set(s.expiryPart(g))
	}
	return fitChat(title, parts, func(shown int) string {
		return fmt.Sprintf("%d more do not fit here. `remit rules` lists every exemption.", len(groups)-shown)
	})
}

func (s Site) expiryPart(g []api.Expiry) part {
	e, then := g[0], "The rule warns about them. Nothing is refused."
	if e.Enforcement == bundles.Deny {
		then = "The rule denies, so their next change or their next Pod may be refused."
	}
	var objects []string
	for _, each := range g {
		objects = append(objects, each.Object.String())
	}
	pairs := []string{"objects", list(objects), "expires", e.Expires.UTC().Format("2006-01-02 15:04 UTC"), "then", then, "fix", e.Fix, "reason", e.Reason}
	p := part{facts: blocks(section("Exemption from rule "+e.Rule, pairs...))}
	if name := url.PathEscape(e.Rule); s != "" && len(name) <= maxLinkedBytes {
		p.links = []link{{"The rule", string(s) + "/rules/" + name}}
	}
	return p
}

// timeLeft rounds down, so that nobody thinks that they have longer than they do.
func timeLeft(left time.Duration) string {
	switch hours := int(left.Hours()); {
	case hours >= 48:
		return report.Count(hours/24, "day")
	case hours >= 1:
		return report.Count(hours, "hour")
	}
	return "less than an hour"
}
