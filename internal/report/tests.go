package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
)

// Status is how a test ended.
type Status string

// Refused is for a case of a suite whose template or constraint the lint refuses. It counts as a failure.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
	Refused Status = "refused"
)

// Test is the outcome of a Rego test, a fixture, or a case of a suite.
type Test struct {
	Name string `json:"name"`
	diag.Position
	Status Status `json:"status"`
	// Reasons say why the test did not pass.
	Reasons []diag.Fault `json:"reasons,omitempty"`
}

// Bad reports whether the test stops a build.
func (t Test) Bad() bool { return t.Status == Failed || t.Status == Refused }

// Tests is the outcome of testing a policy.
type Tests struct {
	Lint
	Results  []Test
	Coverage []bundles.FileCoverage
	// Verbose makes the text list the tests that passed or were skipped too.
	Verbose bool
}

// Write prints the lint's problems, the tests and the coverage as text, JSON or JUnit.
func (t Tests) Write(w io.Writer, format string) error {
	t.Results = slices.Clone(t.Results)
	for i := range t.Results {
		r := &t.Results[i]
		r.File, r.Reasons = InDir(t.Dir, r.File), slices.Clone(r.Reasons)
		for j := range r.Reasons {
			r.Reasons[j].File = InDir(t.Dir, r.Reasons[j].File)
		}
	}
	switch format {
	case Text:
		return t.writeText(w)
	case JSON:
		return t.WriteJSON(w)
	case JUnit:
		return t.writeJUnit(w)
	}
	return fmt.Errorf("unknown format %q", format)
}

// Summary is the outcome on one line.
func (t Tests) Summary() string {
	if len(t.Results) == 0 {
		if diag.HasError(t.Problems) {
			return t.Lint.Summary() + " No tests were run."
		}
		return "Found no tests."
	}
	counts := map[Status]int{}
	for _, r := range t.Results {
		counts[r.Status]++
	}
	var parts []string
	for _, status := range []Status{Passed, Failed, Refused, Skipped} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprint(counts[status], " ", cmp.Or(statusWords[status], string(status))))
		}
	}
	return Count(len(t.Results), "test") + ": " + strings.Join(parts, ", ") + "."
}

var statusWords = map[Status]string{Refused: "refused by the lint"}

func (t Tests) writeText(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprint(out, Problems(t.Dir, t.Problems))
	shown := false
	for _, r := range t.Results {
		if r.Bad() || t.Verbose {
			fmt.Fprintf(out, "%s%s: %s\n%s", place(r.Position), r.Status, OneLine(r.Name), reasons(r))
			shown = true
		}
	}
	if shown {
		fmt.Fprintln(out)
	}
	t.writeCoverage(out)
	fmt.Fprintln(out, t.Summary())
	return out.Flush()
}

func reasons(t Test) string {
	var b strings.Builder
	for _, reason := range t.Reasons {
		text := place(reason.Position) + Clip(Clean(strings.TrimSpace(reason.Message)), maxDetailBytes)
		if reason.Hint != "" {
			text += "\nhint: " + OneLine(reason.Hint)
		}
		b.WriteString("  " + strings.ReplaceAll(text, "\n", "\n    ") + "\n")
	}
	return b.String()
}

func (t Tests) writeCoverage(w io.Writer) {
	if len(t.Coverage) == 0 {
		return
	}
	var covered, total int
	for _, c := range t.Coverage {
		covered, total = covered+c.Covered, total+c.Total
		fmt.Fprintf(w, "%4d%%  %s", percent(c.Covered, c.Total), OneLine(InDir(t.Dir, c.File)))
		if len(c.Missed) > 0 {
			fmt.Fprintf(w, " (not run: %s)", lineRanges(c.Missed))
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "%4d%%  in all (%d of %s of Rego)\n\n", percent(covered, total), covered, Count(total, "line"))
}

// percent rounds down, so that 100% means every line.
func percent(part, whole int) int {
	if whole == 0 {
		return 100
	}
	return 100 * part / whole
}

// lineRanges gives "3, 7-9" for sorted lines.
func lineRanges(lines []int) string {
	var ranges []string
	for start, i := 0, 1; i <= len(lines); i++ {
		if i < len(lines) && lines[i] == lines[i-1]+1 {
			continue
		}
		text := fmt.Sprint(lines[start])
		if i-1 > start {
			text += fmt.Sprint("-", lines[i-1])
		}
		ranges, start = append(ranges, text), i
	}
	return strings.Join(ranges, ", ")
}

func (t Tests) WriteJSON(w io.Writer) error {
	type file struct {
		File    string `json:"file"`
		Covered int    `json:"covered"`
		Total   int    `json:"total"`
		Missed  []int  `json:"missed"`
	}
	var coverage []file
	for _, c := range t.Coverage {
		coverage = append(coverage, file{InDir(t.Dir, c.File), c.Covered, c.Total, orEmpty(c.Missed)})
	}
	return WriteJSON(w, struct {
		lintObject
		Tests    []Test `json:"tests"`
		Coverage []file `json:"coverage,omitempty"`
	}{lintJSON(t.Rules, inDir(t.Dir, t.Problems)), orEmpty(t.Results), coverage})
}

func (t Tests) writeJUnit(w io.Writer) error {
	suite := newJUnitSuite()
	for _, p := range t.Problems {
		if p.Level == diag.Error {
			at := diag.Position{File: InDir(t.Dir, p.File), Line: p.Line}
			suite.add(at, "lint "+p.Check, junitCase{Error: &junitReason{OneLine(p.Message), Problems(t.Dir, []diag.Problem{p})}})
		}
	}
	for _, r := range t.Results {
		var c junitCase
		if reason := (&junitReason{string(r.Status), reasons(r)}); r.Bad() {
			c.Failure = reason
		} else if r.Status == Skipped {
			c.Skipped = reason
		}
		suite.add(r.Position, r.Name, c)
	}
	return suite.write(w)
}
