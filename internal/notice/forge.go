package notice

import (
	"fmt"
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

// Comment is the one comment on a merged pull request, for all the refusals that are blamed on it.
func (s Site) Comment(denials []api.Denial) string {
	var b strings.Builder
	if open := unresolved(denials); len(open) > 0 {
		fmt.Fprintf(&b, "### A cluster refuses %s from this pull request\n", report.Count(len(open), "object"))
	} else {
		b.WriteString("### Resolved: no cluster refuses this pull request any longer\n")
	}
	for i, d := range denials {
		part := "\n" + forge.Block(Text(d))
		var links []string
		for _, l := range s.links(d) {
			links = append(links, fmt.Sprintf("[%s](%s)", l.label, l.url))
		}
		if part += strings.Join(links, " · ") + "\n"; b.Len()+len(part) > forge.MaxComment-200 {
			fmt.Fprintf(&b, "\n%d more do not fit here. `remit denials list` has them all.\n", len(denials)-i)
			break
		}
		b.WriteString(part)
	}
	return b.String()
}

// link is made from the server's configuration, so it is safe in markup.
type link struct{ label, url string }

func (s Site) links(d api.Denial) (links []link) {
	add := func(label, url string) {
		if url != "" {
			links = append(links, link{label, url})
		}
	}
	if len(d.Violations) > 0 && d.Violations[0].Location != nil {
		add("The line", d.Violations[0].Location.URL)
	}
	if c := d.Attribution.Commit; c != nil {
		if add("The commit", c.URL); c.Pull != nil {
			add("The pull request", c.Pull.URL)
		}
	}
	if r := d.Resolution; r != nil && r.Commit != nil {
		add("The fix", r.Commit.URL)
	}
	links = append(links, proposalLinks(d)...)
	add("Timeline", s.Link(d))
	return links
}

// Status is the status of a commit, for all the refusals that are blamed on it.
func (s Site) Status(name string, denials []api.Denial) forge.Status {
	open := unresolved(denials)
	if len(open) == 0 {
		return forge.Status{Name: name, State: forge.Success, Description: Outcome(*denials[0].Resolution), URL: s.Link(denials[0])}
	}
	d := open[0]
	text := fmt.Sprintf("%s refuses %s: %s", list(d.Clusters()), d.Object, list(d.Rules()))
	if len(open) > 1 {
		text = fmt.Sprintf("%d objects are refused. %s", len(open), text)
	}
	return forge.Status{Name: name, State: forge.Failure, Description: text, URL: s.Link(d)}
}
