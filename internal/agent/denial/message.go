// Package denial writes the text of an admission denial, and reads it back out
// of a reconciler's status.
//
// A [Message] passes through kubectl, Flux, Helm or Argo CD before anyone sees
// it. It is bounded, the same on every retry, framed by its [ID], and free of
// the phrases on which those programs act. [Parse] finds it again, and the
// denials of other gates too. Nothing here does I/O.
package denial

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/report"
)

const (
	// MaxMessageBytes leaves room within the 32 KiB of a Flux condition.
	MaxMessageBytes = 16 << 10
	// Past 4,096 characters in all, the API server cuts every warning to 256.
	maxWarningBytes = 4000
	maxSummaryBytes = 400
)

// ID names a set of violations by one object. It leaves out the API group, which Flux does not print.
func ID(gate string, object bundles.ObjectRef, violations []api.Violation) string {
	lines := make([]string, len(violations))
	for i, v := range violations {
		lines[i] = fmt.Sprintf("%q %q %q", v.Rule, v.Field, v.Message)
	}
	slices.Sort(lines)
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s", object.Kind, object.Namespace, object.Name, lines))
	return fmt.Sprintf("%s-%x", gate, sum[:6])
}

func endMarker(id string) string { return "\n(end of " + id + ")" }

// Message words a denial. Findings that do not fit are counted by rule.
func Message(id string, findings []bundles.Finding) string {
	block := func(i int) string { return report.Denial(report.From(findings[i])) }
	frame := id + ": " + endMarker(id)
	return id + ": " + strings.Join(fit(block, findings, MaxMessageBytes-len(frame)), "\n") + endMarker(id)
}

// Warnings words each finding on one line, followed by its note if it has one.
func Warnings(findings []bundles.Finding, notes []string) []string {
	line := func(i int) string {
		return strings.TrimSpace(report.Compact(report.From(findings[i])) + " " + notes[i])
	}
	return fit(line, findings, maxWarningBytes)
}

// fit words and defuses the findings, and gives a summary in place of those past the limit.
func fit(word func(i int) string, findings []bundles.Finding, limit int) []string {
	texts := []string{}
	room := limit - maxSummaryBytes
	for i := range findings {
		text := Defuse(word(i))
		if room -= len(text) + 1; room >= 0 {
			texts = append(texts, text)
			continue
		}
		var rules []string
		for _, f := range findings[i:] {
			rules = append(rules, f.Rule)
		}
		slices.Sort(rules)
		summary := fmt.Sprintf("… and %d more, of %s", len(rules), strings.Join(slices.Compact(rules), ", "))
		return append(texts, report.Clip(Defuse(report.OneLine(summary)), maxSummaryBytes))
	}
	return texts
}

var (
	isImmutable    = regexp.MustCompile(`(?i)(is)\s+(immutable)`)
	immutableField = regexp.MustCompile(`(?i)(immutable)\s+(field)`)
)

// Defuse breaks up the phrases at which a forcing Flux deletes the live object,
// and the "map[" from which Argo CD erases the rest of a line.
func Defuse(text string) string {
	// The expressions are slow, and few texts hold the word.
	if strings.Contains(strings.ToLower(text), "immutable") {
		text = isImmutable.ReplaceAllString(text, "$1-$2")
		text = immutableField.ReplaceAllString(text, "$1-$2")
	}
	return strings.ReplaceAll(text, "map[", "map [")
}
