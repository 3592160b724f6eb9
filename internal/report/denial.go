package report

import (
	"cmp"
	"strings"
	"time"

	"github.com/remit/remit/bundles"
)

// A rule can quote a whole object. The reader needs the start, and then the fix.
const (
	maxDetailBytes  = 2000
	maxCompactBytes = 500
)

// Detail is one labelled part of a denial. Its text is clean and bounded, and may hold newlines.
type Detail struct{ Label, Text string }

// Denial words a finding for someone who did not write the rule:
//
//	Deployment shop/api breaks rule no-host-network
//	  field:   spec.template.spec.hostNetwork
//	  problem: hostNetwork is true
//	  fix:     Remove hostNetwork and expose the port through a Service.
func Denial(f Finding) string { return Block(Headline(f), Details(f)) }

// Compact is [Denial] on one line without tabs, as an admission warning must be.
func Compact(f Finding) string {
	var b strings.Builder
	b.WriteString(Headline(f))
	for _, d := range Details(f) {
		text := Clip(OneLine(d.Text), maxCompactBytes)
		switch d.Label {
		case "field":
			b.WriteString(" at " + text)
		case "problem":
			b.WriteString(": " + sentence(text))
		default:
			b.WriteString(" " + strings.ToUpper(d.Label[:1]) + d.Label[1:] + ": " + sentence(text))
		}
	}
	return b.String()
}

// Headline is the first line of a [Denial]. With [Details] it lets a page or a comment add its own markup.
func Headline(f Finding) string {
	object := cmp.Or(f.Object.String(), "the change")
	line := object + " breaks rule " + f.Rule
	if f.Failed {
		line = "rule " + f.Rule + " could not judge " + object
	}
	if f.Rule == bundles.UnknownChange {
		line = strings.TrimPrefix(f.Object.String()+": ", ": ") + "the change cannot be checked, so it needs an approval (" + f.Rule + ")"
	}
	if f.Enforcement == bundles.Audit {
		line += " (audit only)"
	}
	return Clip(OneLine(line), maxCompactBytes)
}

// Details gives the lines of a [Denial] below its headline.
func Details(f Finding) []Detail {
	var note string
	if e := f.Exemption; e != nil {
		note = "its exemption expired at " + instant(e.Expires) + " (" + e.Reason + ")"
	}
	return details(
		Detail{"field", f.Field},
		Detail{"problem", cmp.Or(f.Message, "the rule gives no message")},
		Detail{"source", f.Source},
		Detail{"fix", f.Fix},
		Detail{"ask", strings.Join(f.Approvers, ", ")},
		Detail{"cluster", f.Cluster},
		Detail{"note", note},
	)
}

// NotChecked words an entry of [Result.Unchecked].
func NotChecked(f Finding) string {
	subject := f.Object.String()
	if f.Rule != "" {
		subject = cmp.Or(subject, "the change") + " against rule " + f.Rule
	}
	if subject == "" {
		return Block(OneLine(f.Message), details(Detail{"source", f.Source}, Detail{"fix", f.Fix}, Detail{"cluster", f.Cluster}))
	}
	return Block(OneLine(subject), details(Detail{"field", f.Field}, Detail{"reason", f.Message}, Detail{"source", f.Source}, Detail{"fix", f.Fix}, Detail{"cluster", f.Cluster}))
}

// Exempt words an entry of [Result.Exempted], on one line.
func Exempt(f Finding) string {
	line := cmp.Or(f.Object.String(), "the change") + " from rule " + f.Rule
	if f.Cluster != "" {
		line += " in " + f.Cluster
	}
	if e := f.Exemption; e != nil {
		line += " until " + instant(e.Expires) + " (" + e.Reason + ")"
	}
	return Clip(OneLine(line), maxDetailBytes)
}

func instant(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// details drops the parts that are empty and cleans the rest.
func details(all ...Detail) []Detail {
	kept := all[:0]
	for _, d := range all {
		if text := strings.TrimSpace(d.Text); text != "" {
			kept = append(kept, Detail{d.Label, Clip(Clean(text), maxDetailBytes)})
		}
	}
	return kept
}

// Block sets details under a headline, with their texts aligned.
func Block(headline string, details []Detail) string {
	width := 0
	for _, d := range details {
		width = max(width, len(d.Label)+len(": "))
	}
	var b strings.Builder
	b.WriteString(headline)
	for _, d := range details {
		b.WriteString("\n  " + d.Label + ":" + strings.Repeat(" ", width-len(d.Label)-1))
		b.WriteString(strings.ReplaceAll(d.Text, "\n", "\n  "+strings.Repeat(" ", width)))
	}
	return b.String()
}

func sentence(text string) string {
	if strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") || strings.HasSuffix(text, "…") {
		return text
	}
	return text + "."
}
