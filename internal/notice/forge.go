package notice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/report"
)

func unresolved(denials []api.Denial) (open []api.Denial) {
	for _, d := range denials {
		if d.State == api.DenialOpen {
			open = append(open, d)
		}
	}
	return open
}

var markdown = markup{
	block: forge.Block,
	link:  func(l link) string { return fmt.Sprintf("[%s](%s)", l.label, l.url) },
}

// Comment is the one comment on a merged pull request, for all the refusals that are blamed on it.
func (s Site) Comment(denials []api.Denial) string {
	var b strings.Builder
	b.WriteString("### " + commentTitle(unresolved(denials)) + "\n")
	// A comment has room for each denial's whole account.
	var each [][]api.Denial
	for _, g := range group(denials) {
		each = slices.AppendSeq(each, slices.Chunk(g, 1))
	}
	for i, text := range markdown.parts(each, func(g []api.Denial) part {
		return part{lead: Lead(g[0]), facts: blocks(account(g[0])...), links: s.links(g[0])}
	}) {
		if b.Len()+len(text) > forge.MaxComment-200 {
			fmt.Fprintf(&b, "\n%d more do not fit here. `remit denials list` has them all.\n", len(denials)-i)
			break
		}
		b.WriteString("\n" + text)
	}
	return b.String()
}

func commentTitle(open []api.Denial) string {
	switch unfixed := notWaiting(open); {
	case len(open) == 0:
		return "Resolved: no cluster refuses this pull request any longer"
	case len(unfixed) == 0:
		return "Fixed in git, and waiting for another fix"
	case newsOf(mostUrgent(open)[0]) < newsRefused:
		return tally(mostUrgent(open))
	default:
		return fmt.Sprintf("A cluster refuses %s from this pull request", report.Count(len(unfixed), "object"))
	}
}

func notWaiting(open []api.Denial) []api.Denial {
	return slices.DeleteFunc(slices.Clone(open), func(d api.Denial) bool { return newsOf(d) == newsWaiting })
}

func (s Site) links(d api.Denial) (links []link) {
	if !isPast(d) && len(d.Violations) > 0 && d.Violations[0].Location != nil {
		links = append(links, link{"The line", d.Violations[0].Location.URL})
	}
	links = slices.Concat(links, s.blockerLinks(d.WaitingFor(), d.Attribution.Repository), proposalLinks(d), commitLinks(d), []link{{"Timeline", s.Link(d)}})
	return slices.DeleteFunc(links, func(l link) bool { return l.url == "" })
}

// commitLinks leads to the change that is blamed, and to the one that fixed it.
func commitLinks(d api.Denial) (links []link) {
	if c := d.Attribution.Commit; c != nil && c.Pull != nil {
		links = append(links, link{"The pull request", c.Pull.URL})
	} else if c != nil {
		links = append(links, link{"The commit", c.URL})
	}
	if r := d.Resolution; r != nil && r.Commit != nil {
		links = append(links, link{"The fix", r.Commit.URL})
	}
	return links
}

// Status is the status of a commit, for all the refusals that are blamed on it.
func (s Site) Status(name string, denials []api.Denial) forge.Status {
	open := unresolved(denials)
	if len(open) == 0 {
		return forge.Status{Name: name, State: forge.Success, Description: Outcome(*denials[0].Resolution), URL: s.Link(denials[0])}
	}
	unfixed := notWaiting(open)
	if len(unfixed) == 0 {
		return forge.Status{Name: name, State: forge.Failure, Description: Waiting(open[0]), URL: s.Link(open[0])}
	}
	d := mostUrgent(unfixed)[0]
	text := refusalLine(d)
	if len(unfixed) > 1 && newsOf(d) == newsRefused {
		text = fmt.Sprintf("%d objects are refused. %s", len(unfixed), text)
	}
	return forge.Status{Name: name, State: forge.Failure, Description: text, URL: s.Link(d)}
}
