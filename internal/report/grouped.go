package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
)

// The values of [Finding.Cause].
const (
	NotListed  = "not listed in the policy"
	NotFetched = "could not be fetched"
)

// maxUngrouped is how many entries of one kind are printed in full. More than that no longer fit on a screen.
const maxUngrouped = 10

// writeGrouped prints the text format without its summary. Many findings are printed by rule, and
// many entries that were not checked by cause, with the fix once and one line for each place.
func (r *Result) writeGrouped(w io.Writer) {
	findings, unchecked := AcrossClusters(r.Findings), AcrossClusters(r.Unchecked)
	rest := *r
	if len(findings) > maxUngrouped {
		rest.Findings = nil
		for _, group := range groups(findings, func(f Finding) string { return fmt.Sprint(f.Level, f.Enforcement, f.Failed, f.Rule) }) {
			writeGroup(w, findingsHeadline(group), group)
		}
	}
	if len(unchecked) > maxUngrouped {
		(&Result{Findings: rest.Findings}).WriteEntries(w)
		rest.Findings, rest.Unchecked = nil, nil
		for _, group := range groups(unchecked, uncheckedKey) {
			writeGroup(w, uncheckedHeadline(group), r.withBlockForFix(group))
		}
	}
	rest.Notes = foldUnused(r.Notes)
	rest.WriteEntries(w)
}

const unusedStart, unusedEnd = "nothing applies ", ", so its objects were left out"

// Unused is the note for a file whose objects no root applies.
func Unused(file string) string { return unusedStart + file + unusedEnd }

// foldUnused puts one note in place of many that [Unused] gave.
func foldUnused(notes []string) (folded []string) {
	var files []string
	for _, note := range notes {
		if file := strings.TrimSuffix(strings.TrimPrefix(note, unusedStart), unusedEnd); Unused(file) == note {
			files = append(files, file)
		} else {
			folded = append(folded, note)
		}
	}
	if len(files) <= maxUngrouped {
		return notes
	}
	return append(folded, fmt.Sprintf("nothing applies %s and %d more files, so their objects were left out; --ungrouped lists them", files[0], len(files)-1))
}

// groups sorts findings into those with the same key. Errors come first, and then the larger groups.
func groups(findings []Finding, key func(Finding) string) (all [][]Finding) {
	index := map[string]int{}
	for _, f := range findings {
		i, seen := index[key(f)]
		if !seen {
			i, all = len(all), append(all, nil)
			index[key(f)] = i
		}
		all[i] = append(all[i], f)
	}
	slices.SortStableFunc(all, func(a, b []Finding) int { return cmp.Or(cmp.Compare(a[0].Level, b[0].Level), len(b)-len(a)) })
	return all
}

func countObjects(group []Finding) int {
	objects := map[Object]bool{}
	for _, f := range group {
		objects[f.Object] = true
	}
	return len(objects)
}

func findingsHeadline(group []Finding) string {
	first, objects := group[0], countObjects(group)
	line := fmt.Sprintf("%d objects break rule %s", objects, first.Rule)
	switch {
	case first.Failed:
		line = "rule " + first.Rule + " could not judge " + Count(objects, "object")
	case objects == 1:
		line = "1 object breaks rule " + first.Rule
	}
	if len(group) != objects {
		line += ", in " + Count(len(group), "finding")
	}
	if first.Enforcement == bundles.Audit {
		line += " (audit only)"
	}
	return string(first.Level) + ": " + line
}

// uncheckedKey puts together what has the same rule, or the same way out. For all that is unlisted, that is one block of settings.
func uncheckedKey(f Finding) string {
	if f.Rule != "" || f.Cause == NotListed {
		return f.Rule + "\n" + f.Cause
	}
	return "\n" + f.Cause + "\n" + f.Fix
}

func (r *Result) withBlockForFix(group []Finding) []Finding {
	for i := 0; i < len(group) && group[i].Cause == NotListed && r.RenderBlock != ""; i++ {
		group[i].Fix = "use the render block at the end of this output"
	}
	return group
}

func uncheckedHeadline(group []Finding) string {
	if rule := group[0].Rule; rule != "" {
		return "not checked: " + Count(countObjects(group), "object") + " against rule " + rule
	}
	return fmt.Sprintf("not checked: %s (%d)", cmp.Or(group[0].Cause, "not followed"), len(group))
}

// writeGroup starts each line with its file and line, so that editors and terminals still make links of them.
func writeGroup(w io.Writer, headline string, group []Finding) {
	byFix := groups(group, func(f Finding) string { return f.Fix })
	var note string
	if len(byFix) > 1 {
		note = fmt.Sprintf("that is the fix for %d of these; --ungrouped gives each its own", len(byFix[0]))
	}
	fmt.Fprintln(w, Block(Clip(OneLine(headline), maxCompactBytes), details(Detail{"fix", byFix[0][0].Fix}, Detail{"note", note})))
	for _, f := range group {
		text := strings.TrimPrefix(f.Object.String()+": ", ": ") + Clip(cmp.Or(f.Message, "the rule gives no message"), maxCompactBytes)
		if e := f.Exemption; e != nil {
			text += "; its exemption expired at " + instant(e.Expires)
		}
		if f.Cluster != "" {
			text += " [" + f.Cluster + "]"
		}
		fmt.Fprintln(w, Clean("  "+place(f.Position)+OneLine(text)))
	}
	fmt.Fprintln(w)
}

// Unrendered counts the sources that were not rendered in full for one reason.
type Unrendered struct {
	Reason  string `json:"reason"`
	Sources int    `json:"sources"`
	// Hosts counts the remote ones by their host.
	Hosts map[string]int `json:"hosts,omitempty"`
}

// writeUnrendered prints why the coverage is not complete, and the settings that would raise it.
func (r *Result) writeUnrendered(w io.Writer) {
	if len(r.Unrendered) == 0 {
		return
	}
	fmt.Fprintf(w, "Not rendered in full: %d of %s.\n", r.Coverage.Missing(), Count(r.Coverage.Sources, "source"))
	for _, u := range r.Unrendered {
		hosts := slices.Sorted(maps.Keys(u.Hosts))
		slices.SortStableFunc(hosts, func(a, b string) int { return u.Hosts[b] - u.Hosts[a] })
		for i, host := range hosts {
			hosts[i] = fmt.Sprintf("%s (%d)", host, u.Hosts[host])
		}
		fmt.Fprintf(w, "%5d  %s\n", u.Sources, Clip(OneLine(strings.TrimSuffix(u.Reason+": "+strings.Join(hosts, ", "), ": ")), maxDetailBytes))
	}
	if r.RenderBlock != "" {
		fmt.Fprintf(w, "\nTo fetch what is not listed, make this the render block of remit.yaml:\n\n%s", Clean(r.RenderBlock))
	}
	fmt.Fprintln(w)
}
