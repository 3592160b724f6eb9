package diag

import (
	"cmp"
	"fmt"
	"slices"
)

// Level says whether a [Problem] stops a build.
type Level string

// A policy with an Error is refused. A Notice says what was skipped.
const (
	Error   Level = "error"
	Warning Level = "warning"
	Notice  Level = "notice"
)

// The names of the lint's checks.
const (
	CheckRequesterIdentity    = "requester-identity"
	CheckSelfAssertedIdentity = "self-asserted-identity"
	CheckWrongGate            = "wrong-gate"
	CheckUndecidable          = "undecidable"
	CheckMetadata             = "metadata"
	CheckCompile              = "compile"
)

// Position is a place in a policy or a repository. File is relative to its top and
// uses slashes. Line and Column count from 1, and are 0 when unknown.
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
	// Block says that the value is a YAML literal block, whose text starts on the next line.
	Block bool `json:"-"`
}

// String gives file:line:col, without the parts that are unknown.
func (p Position) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Column == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Problem is one fault in a policy.
type Problem struct {
	Position
	Check   string `json:"check"`
	Level   Level  `json:"level"`
	Rule    string `json:"rule,omitempty"` // The id of the rule concerned, if there is one.
	Message string `json:"message"`
	Why     string `json:"why,omitempty"`    // Why this cannot work.
	Hint    string `json:"hint,omitempty"`   // What to do instead.
	Source  string `json:"source,omitempty"` // The text of the line.
	Chain   []Hop  `json:"chain,omitempty"`  // From the rule to the offending read.
}

// Hop is one step from a rule towards something that it reads.
type Hop struct {
	Position
	Note   string `json:"note"`
	Source string `json:"source,omitempty"`
}

// Sort orders problems by position and drops repeats.
func Sort(problems []Problem) []Problem {
	compare := func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column),
			cmp.Compare(a.Check, b.Check), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Message, b.Message))
	}
	slices.SortStableFunc(problems, compare)
	return slices.CompactFunc(problems, func(a, b Problem) bool { return compare(a, b) == 0 })
}

// HasError reports whether any of the problems stops a build.
func HasError(problems []Problem) bool {
	return slices.ContainsFunc(problems, func(p Problem) bool { return p.Level == Error })
}
