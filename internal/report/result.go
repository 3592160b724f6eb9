package report

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/remit/remit/internal/diag"
)

// Write prints the result in the given format. Text leaves the faults to
// [WriteFaults], because they belong on standard error.
func (r *Result) Write(w io.Writer, format string) error {
	switch format {
	case Text:
		return r.writeText(w)
	case JSON:
		return WriteJSON(w, r.ForJSON())
	case SARIF:
		return writeSARIF(w, r.annotations(), !r.Undecided())
	case JUnit:
		return r.writeJUnit(w)
	case GitHub:
		return writeGitHub(w, r.annotations(), r.Summary())
	case GitLab:
		return writeCodeQuality(w, r.annotations())
	}
	return fmt.Errorf("unknown format %q", format)
}

// ForJSON returns a copy with no nil list, for a caller that embeds it in a larger object.
func (r *Result) ForJSON() Result {
	out := *r
	out.Findings, out.Exempted, out.Unchecked, out.Faults = orEmpty(r.Findings), orEmpty(r.Exempted), orEmpty(r.Unchecked), orEmpty(r.Faults)
	return out
}

func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// WriteJSON prints a value as indented JSON that is safe for a terminal and a CI runner.
func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(cleanJSON{w})
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// cleanJSON escapes what encoding/json leaves raw but a terminal or a runner
// acts on. All of it can occur only inside strings, so values do not change.
type cleanJSON struct{ io.Writer }

func (c cleanJSON) Write(data []byte) (int, error) {
	out := bufio.NewWriter(c.Writer)
	start := 0
	for i := 0; i < len(data); {
		// Nearly all of it is printable ASCII, which is copied in runs.
		if b := data[i]; b >= ' ' && b <= '~' && b != '#' || b == '\n' {
			i++
			continue
		}
		r, size := utf8.DecodeRune(data[i:])
		if isUnsafe(r) || r == '#' && i > 0 && data[i-1] == '#' {
			_, _ = out.Write(data[start:i]) // Flush reports the error.
			fmt.Fprintf(out, `\u%04x`, r)
			start = i + size
		}
		i += size
	}
	_, _ = out.Write(data[start:])
	return len(data), out.Flush()
}

// WriteFaults prints each input that could not be read, with its hint.
func WriteFaults(w io.Writer, faults []diag.Fault) {
	for _, f := range faults {
		fmt.Fprintf(w, "remit: %s\n", strings.ReplaceAll(Clean(strings.TrimSpace(f.Error())), "\n", "\n  "))
		if f.Hint != "" {
			fmt.Fprintf(w, "hint: %s\n", OneLine(f.Hint))
		}
	}
}

func (r *Result) writeText(w io.Writer) error {
	out := bufio.NewWriter(w)
	if r.Ungrouped {
		r.WriteEntries(out)
	} else {
		r.writeGrouped(out)
	}
	r.writeUnrendered(out)
	fmt.Fprintln(out, r.Summary())
	return out.Flush()
}

// WriteEntries prints the text format without its summary.
func (r *Result) WriteEntries(out io.Writer) {
	for _, f := range AcrossClusters(r.Findings) {
		fmt.Fprintf(out, "%s%s: %s\n\n", place(f.Position), f.Level, Denial(f))
	}
	r.WriteOmissions(out)
	// One exemption often lifts several findings of one object.
	exempted := slices.CompactFunc(slices.Clone(r.Exempted), func(a, b Finding) bool { return Exempt(a) == Exempt(b) })
	for _, f := range AcrossClusters(exempted) {
		fmt.Fprintf(out, "%sexempt: %s\n\n", place(f.Position), Exempt(f))
	}
}

// WriteOmissions prints what was not checked, and the notes.
func (r *Result) WriteOmissions(w io.Writer) {
	for _, f := range AcrossClusters(r.Unchecked) {
		fmt.Fprintf(w, "%snot checked: %s\n\n", place(f.Position), NotChecked(f))
	}
	for _, f := range AcrossClusters(r.Trusted) {
		fmt.Fprintf(w, "%staken on trust: %s\n\n", place(f.Position), Trusted(f))
	}
	for _, note := range r.Notes {
		fmt.Fprintf(w, "note: %s\n", OneLine(note))
	}
	if len(r.Notes) > 0 {
		fmt.Fprintln(w)
	}
}

// place gives the "file:line: " that editors and terminals make a link of.
func place(at diag.Position) string {
	if at.File == "" {
		return ""
	}
	at.Column = 0
	return OneLine(at.String()) + ": "
}

// AcrossClusters joins findings that differ only in their cluster, as those of a shared base do.
func AcrossClusters(findings []Finding) []Finding {
	if !slices.ContainsFunc(findings, func(f Finding) bool { return f.Cluster != findings[0].Cluster }) {
		return findings
	}
	var joined []Finding
	first := map[string]int{}
	for _, f := range findings {
		cluster := f.Cluster
		f.Cluster = ""
		key := fmt.Sprint(f.Position, f.Level, Denial(f))
		if at, seen := first[key]; seen {
			joined[at].Cluster += ", " + cluster
			continue
		}
		first[key], f.Cluster = len(joined), cluster
		joined = append(joined, f)
	}
	return joined
}

// Summary is the result on one line.
func (r *Result) Summary() string {
	errors := 0
	for _, f := range r.Findings {
		if isError(f) {
			errors++
		}
	}
	var parts []string
	add := func(n int, text string) {
		if n > 0 {
			parts = append(parts, text)
		}
	}
	add(errors, Count(errors, "error"))
	add(len(r.Findings)-errors, Count(len(r.Findings)-errors, "warning"))
	add(len(r.Exempted), fmt.Sprint(len(r.Exempted), " exempted"))
	add(len(r.Unchecked), fmt.Sprint(len(r.Unchecked), " not checked"))
	add(len(r.Trusted), fmt.Sprint(len(r.Trusted), " taken on trust"))
	add(len(r.Faults), Count(len(r.Faults), "input")+" could not be read")
	if len(parts) == 0 && r.Coverage.Missing() > 0 {
		parts = []string{"no findings in what could be rendered"}
	}
	line := "Checked " + Count(r.Checked, "object") + ": " + cmp.Or(strings.Join(parts, ", "), "no findings") + "."
	switch {
	case r.Skipped == 1:
		line += " Skipped 1 document that is not a Kubernetes object."
	case r.Skipped > 1:
		line += fmt.Sprintf(" Skipped %d documents that are not Kubernetes objects.", r.Skipped)
	}
	if r.Coverage.Sources > 0 {
		line += " " + r.Coverage.String()
	}
	return line
}

func (r *Result) annotations() []annotation {
	var all []annotation
	for _, f := range r.Findings {
		all = append(all, annotation{Position: f.Position, rule: f.Rule, level: f.Level, text: Denial(f), help: f.Fix})
	}
	for _, f := range r.Unchecked {
		all = append(all, annotation{Position: f.Position, rule: "not-checked", level: f.Level, text: "not checked: " + NotChecked(f)})
	}
	for _, f := range r.Trusted {
		all = append(all, annotation{Position: f.Position, rule: "taken-on-trust", level: diag.Warning, text: "taken on trust: " + Trusted(f)})
	}
	for _, f := range r.Faults {
		text := Block(Clean(f.Message), details(Detail{"hint", f.Hint}))
		all = append(all, annotation{Position: f.Position, rule: "unreadable-input", level: diag.Error, text: text})
	}
	return all
}
