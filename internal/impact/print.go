package impact

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/report"
)

// Count gives the number of objects that have a change for which test holds.
func (r *Result) Count(test func(Change) bool) int { return objects(r.Changes, test) }

func objects(changes []Change, test func(Change) bool) int {
	type placed struct {
		cluster string
		object  bundles.ObjectRef
	}
	seen := map[placed]bool{}
	for _, c := range changes {
		if test(c) {
			seen[placed{c.Cluster, c.Object}] = true
		}
	}
	return len(seen)
}

// Is tests for an effect.
func (e Effect) Is(c Change) bool { return c.Effect == e }

// StopsPods tests for a workload whose next Pod would be refused.
func StopsPods(c Change) bool { return c.StopsPods }

func (r *Result) summary() string {
	text := fmt.Sprintf("Of %s, %d would be newly denied, %d newly warned about and %d newly allowed.",
		report.Count(r.Objects, "object"), r.Count(Denied.Is), r.Count(Warned.Is), r.Count(Allowed.Is))
	if len(r.Changes) == 0 {
		text = fmt.Sprintf("Of %s, none would be treated differently.", report.Count(r.Objects, "object"))
	}
	if n := r.Count(StopsPods); n > 0 {
		text += fmt.Sprintf(" The next Pod of %s would be refused.", report.Count(n, "workload"))
	}
	if len(r.Unchecked) > 0 {
		text += fmt.Sprintf(" %s could not be compared.", report.Count(len(r.Unchecked), "thing"))
	}
	return text
}

// totals counts objects by rule, namespace and team.
func (r *Result) totals() string {
	groups := map[[3]string][]Change{}
	for _, c := range r.Changes {
		key := [3]string{c.Rule, c.Namespace(), strings.Join(c.Teams, ", ")}
		groups[key] = append(groups[key], c)
	}
	var b strings.Builder
	t := report.NewTable(&b, "RULE", "NAMESPACE", "TEAM", "DENIED", "WARNED", "ALLOWED", "PODS REFUSED")
	for _, key := range slices.SortedFunc(maps.Keys(groups), func(a, b [3]string) int { return slices.Compare(a[:], b[:]) }) {
		row := key[:]
		for _, test := range []func(Change) bool{Denied.Is, Warned.Is, Allowed.Is, StopsPods} {
			row = append(row, fmt.Sprint(objects(groups[key], test)))
		}
		t.Row(row...)
	}
	t.Flush()
	return b.String()
}

// part is a titled piece of plain text.
type part struct{ title, text string }

func (r *Result) parts() (parts []part) {
	for _, effect := range effects {
		var b strings.Builder
		for _, c := range r.Changes {
			if c.Effect == effect {
				b.WriteString(c.text())
			}
		}
		parts = append(parts, part{"Newly " + strings.Replace(string(effect), "warned", "warned about", 1), b.String()})
	}
	var b strings.Builder
	for _, what := range r.Unchecked {
		b.WriteString(report.OneLine(what) + "\n")
	}
	return slices.DeleteFunc(append(parts, part{"Not compared", b.String()}), func(p part) bool { return p.text == "" })
}

func (c Change) text() string {
	line := fmt.Sprintf("%s: %s", c.Rule, c.Object)
	if c.Cluster != "" {
		line += " in " + c.Cluster
	}
	if c.Line > 0 {
		line += fmt.Sprintf(" (%s:%d)", c.File, c.Line)
	}
	if c.StopsPods {
		line += ", whose next Pod would be refused"
	}
	return report.OneLine(line) + "\n  " + report.OneLine(cmp.Or(c.Message, c.Field)) + "\n"
}

// Text is the result for a terminal.
func (r *Result) Text() string {
	var b strings.Builder
	for _, p := range r.parts() {
		b.WriteString(p.title + ":\n\n" + p.text + "\n")
	}
	if len(r.Changes) > 0 {
		b.WriteString(r.totals() + "\n")
	}
	return b.String() + r.summary() + "\n"
}

// Markdown is the result as a comment that every forge takes.
func (r *Result) Markdown() string {
	const partBytes = forge.MaxComment / 6
	block := func(text string) string {
		if len(text) > partBytes {
			kept := text[:strings.LastIndex(text[:partBytes], "\n")+1]
			text = fmt.Sprintf("%s… and %s. Run remit impact for all of them.", kept, report.Count(strings.Count(text[len(kept):], "\n"), "more line"))
		}
		return forge.Block(text)
	}
	var b strings.Builder
	fmt.Fprintf(&b, "### Impact of this policy change\n\n%s\n\nCompared with revision `%.12s`.\n", r.summary(), r.Current.Revision)
	if len(r.Changes) > 0 {
		b.WriteString("\n" + block(r.totals()))
	}
	for _, p := range r.parts() {
		fmt.Fprintf(&b, "\n<details><summary>%s</summary>\n\n%s\n</details>\n", p.title, block(p.text))
	}
	return b.String()
}
