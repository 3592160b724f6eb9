package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/remit/remit/internal/diag"
)

type (
	junitSuites struct {
		XMLName xml.Name `xml:"testsuites"`
		junitCounts
		Suite junitSuite `xml:"testsuite"`
	}
	junitSuite struct {
		junitCounts
		Cases []junitCase `xml:"testcase"`
		names map[[2]string]int
	}
	junitCounts struct {
		Name     string `xml:"name,attr"`
		Tests    int    `xml:"tests,attr"`
		Failures int    `xml:"failures,attr"`
		Errors   int    `xml:"errors,attr"`
		Skipped  int    `xml:"skipped,attr"`
	}
	junitCase struct {
		Name    string       `xml:"name,attr"`
		Class   string       `xml:"classname,attr"`
		File    string       `xml:"file,attr,omitempty"`
		Line    int          `xml:"line,attr,omitempty"`
		Failure *junitReason `xml:"failure"`
		Error   *junitReason `xml:"error"`
		Skipped *junitReason `xml:"skipped"`
		Output  string       `xml:"system-out,omitempty"`
	}
	junitReason struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
)

// writeJUnit gives a test case for each finding, and one for each object that has none.
func (r *Result) writeJUnit(w io.Writer) error {
	suite := newJUnitSuite()
	add := func(f Finding, c junitCase) {
		name := strings.Join(strings.Fields(f.Cluster+" "+f.Object.String()+" "+f.Rule+" "+f.Field), " ")
		suite.add(f.Position, cmp.Or(name, "input"), c)
	}
	for _, f := range r.Findings {
		if text := place(f.Position) + Denial(f); isError(f) {
			add(f, junitCase{Failure: &junitReason{OneLine(f.Message), text}})
		} else {
			add(f, junitCase{Output: "warning: " + text})
		}
	}
	for _, f := range r.Unchecked {
		if reason := (&junitReason{OneLine(f.Message), "not checked: " + NotChecked(f)}); isError(f) {
			add(f, junitCase{Error: reason})
		} else {
			add(f, junitCase{Skipped: reason})
		}
	}
	for _, f := range r.Exempted {
		add(f, junitCase{Skipped: &junitReason{Message: "exempt: " + Exempt(f)}})
	}
	for _, f := range r.Faults {
		add(Finding{Position: f.Position}, junitCase{Error: &junitReason{OneLine(f.Message), Clean(f.Error())}})
	}
	for _, s := range r.Passed {
		passed := Finding{Object: s.Object, Cluster: s.Cluster}
		passed.File = s.File
		add(passed, junitCase{})
	}
	return suite.write(w)
}

func newJUnitSuite() *junitSuite {
	return &junitSuite{junitCounts: junitCounts{Name: "remit"}, names: map[[2]string]int{}}
}

func (s *junitSuite) write(w io.Writer) error {
	data, err := xml.MarshalIndent(junitSuites{junitCounts: s.junitCounts, Suite: *s}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, data)
	}
	return err
}

func (s *junitSuite) add(at diag.Position, name string, c junitCase) {
	c.Name, c.File, c.Line, c.Class = OneLine(name), OneLine(at.File), at.Line, OneLine(cmp.Or(at.File, "remit"))
	// CI systems keep only one of the cases that share a name.
	key := [2]string{c.Class, c.Name}
	if s.names[key]++; s.names[key] > 1 {
		c.Name += fmt.Sprintf(" (%d)", s.names[key])
	}
	s.Cases = append(s.Cases, c)
	s.Tests++
	switch {
	case c.Failure != nil:
		s.Failures++
	case c.Error != nil:
		s.Errors++
	case c.Skipped != nil:
		s.Skipped++
	}
}
