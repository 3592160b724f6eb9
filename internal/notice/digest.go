package notice

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/report"
)

// news is what a denial means to its team at present. The kinds are in order of urgency.
type news int

const (
	newsGone news = iota
	newsUnenforced
	newsRefused
	newsTightened
	newsWarning
	newsWaiting
	newsResolved
)

var newsTitles = [...]func(count int) string{
	newsGone:       func(int) string { return "URGENT: deleted from the cluster, and not replaced" },
	newsUnenforced: func(n int) string { return report.Count(n, "refused object") + " applied uncorrected, and still open" },
	newsRefused:    func(n int) string { return report.Count(n, "object") + " refused" },
	newsTightened:  func(n int) string { return report.Count(n, "object") + " in breach of a rule that now denies" },
	newsWarning:    func(n int) string { return report.Count(n, "warning") },
	newsWaiting:    func(n int) string { return report.Count(n, "object") + " fixed in git, and waiting for another fix" },
	newsResolved:   func(n int) string { return fmt.Sprint(n, " resolved") },
}

func newsOf(d api.Denial) news {
	switch {
	case d.State == api.DenialResolved:
		return newsResolved
	case d.Standing() == api.StandingGone:
		return newsGone
	case d.Standing() == api.StandingUnenforced:
		return newsUnenforced
	case len(d.WaitingFor()) > 0:
		return newsWaiting
	case d.Severity == api.SeverityRefused:
		return newsRefused
	case len(d.Tightened) > 0:
		return newsTightened
	}
	return newsWarning
}

// isPast reports whether a denial's violations are no longer in git, or no longer matter.
func isPast(d api.Denial) bool { return newsOf(d) == newsResolved || newsOf(d) == newsWaiting }

// group sorts denials into those that have their rules, their cause and their next step in common.
// The most urgent group is first and, among equals, the largest.
func group(denials []api.Denial) (groups [][]api.Denial) {
	places := map[string]int{}
	for _, d := range denials {
		key := fmt.Sprintf("%d %q %q %q", newsOf(d), d.DeniedBy, d.Rules(), blocks(Lead(d)))
		if d.Resolution == nil {
			key += blocks(sharedCause(d.Attribution))
		}
		if _, known := places[key]; !known {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], d)
	}
	slices.SortStableFunc(groups, func(a, b []api.Denial) int {
		return cmp.Or(cmp.Compare(newsOf(a[0]), newsOf(b[0])), cmp.Compare(len(b), len(a)))
	})
	return groups
}

// sharedCause is [Why] without what differs from object to object.
func sharedCause(a api.Attribution) Section {
	return section(Cause(a), slices.Concat([]string{"release", release(a.Release), "writer", a.Writer}, commit(a.Commit))...)
}

// inFull, as the number of objects to name, gives a denial that is alone in its group its whole account.
const inFull = -1

// partOf words a group, and names that many of its objects.
func (s Site) partOf(g []api.Denial, objects int) part {
	first := g[0]
	p := part{lead: Lead(first), links: s.links(first)}
	// Those who have already been told of a fault need only to recognise it.
	toldBefore := isPast(first)
	if objects == inFull {
		if objects = maxNamed; len(g) == 1 && !toldBefore {
			p.facts = blocks(account(first)...)
			return p
		}
	}
	rules := list(first.Rules())
	if first.DeniedBy != api.DeniedByRemit {
		rules += " of " + first.DeniedBy
	}
	var pairs []string
	for _, d := range g[:min(len(g), objects)] {
		pairs = append(pairs, "object", objectLine(d, toldBefore))
	}
	if len(g) > objects {
		pairs = append(pairs, "and", fmt.Sprint(len(g)-objects, " more"))
	}
	if toldBefore {
		p.facts = blocks(section("This was about rule "+rules+".", pairs...))
	} else {
		p.facts = blocks(section("Rule "+rules+", broken by "+report.Count(len(g), "object"), append(fixes(first), pairs...)...), sharedCause(first.Attribution))
	}
	if len(g) > 1 {
		p.links = append(commitLinks(first), link{fmt.Sprint("All ", len(g)), s.listOf(g)})
	}
	return p
}

const (
	maxLineBytes = 300
	// maxLinkedBytes is the longest name that goes into a link.
	maxLinkedBytes = 120
)

// objectLine names an object and, unless it is brief, its fault and its line.
func objectLine(d api.Denial, brief bool) string {
	text := d.Object.String() + " in " + Clusters(d)
	if !brief && len(d.Violations) > 0 {
		text += ": " + d.Violations[0].Message
		if at := place(d.Violations[0].Location); at != "" {
			text += " (" + at + ")"
		}
	}
	return report.Clip(report.OneLine(text), maxLineBytes)
}

func fixes(d api.Denial) (pairs []string) {
	for _, v := range d.Violations {
		if fix := report.Clip(v.Fix, maxLineBytes); !slices.Contains(pairs, fix) {
			pairs = append(pairs, "fix", fix)
		}
	}
	return pairs
}

// listOf gives the page that lists the denials, with every filter that they all meet.
func (s Site) listOf(denials []api.Denial) string {
	if s == "" {
		return ""
	}
	shared := func(values func(api.Denial) []string) string {
		for _, value := range values(denials[0]) {
			if len(url.QueryEscape(value)) <= maxLinkedBytes && !slices.ContainsFunc(denials, func(d api.Denial) bool { return !slices.Contains(values(d), value) }) {
				return value
			}
		}
		return ""
	}
	filter := api.DenialFilter{
		State: api.DenialState(shared(func(d api.Denial) []string { return []string{string(d.State)} })),
		Cause: api.Cause(shared(func(d api.Denial) []string { return []string{string(d.Attribution.Cause)} })),
		Team:  shared(api.Denial.TeamLabels), Rule: shared(api.Denial.Rules),
	}
	return strings.TrimSuffix(string(s)+"/denials?"+filter.Query().Encode(), "?")
}

// parts sets each group. It leaves out a lead that the group before has just given.
func (m markup) parts(groups [][]api.Denial, word func([]api.Denial) part) []string {
	parts, last := make([]string, len(groups)), ""
	for i, g := range groups {
		p := word(g)
		if lead := blocks(p.lead); lead == last {
			p.lead = Section{}
		} else {
			last = lead
		}
		parts[i] = m.set(p)
	}
	return parts
}
