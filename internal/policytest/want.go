package policytest

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/report"
)

// want expects one finding on its line. Without a pattern, any message will do.
type want struct {
	diag.Position
	pattern *regexp.Regexp
}

// matches takes a rule's own error only from a pattern that asks for it.
func (w want) matches(f report.Finding) bool {
	if w.pattern == nil {
		return !f.Failed
	}
	return w.pattern.MatchString(f.Message)
}

func (w want) String() string {
	if w.pattern == nil {
		return "want one on this line"
	}
	return fmt.Sprintf("want one on this line that matches %#q", w.pattern)
}

// wantComment leaves alone a comment that is a sentence, such as "# want two replicas".
var wantComment = regexp.MustCompile("(?:^|\\s)#\\s*want:?\\s*([\"`'].*)?$")

// parseWants finds the comments # want, # want "regexp" and # want "one" `another`.
func parseWants(file string, text []byte) (wants []want, faults []diag.Fault) {
	number := 0
	for line := range bytes.Lines(text) {
		number++
		match := wantComment.FindSubmatch(bytes.TrimSpace(line))
		// A line that is commented out as a whole expects nothing.
		if match == nil || (bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")) && len(match[0]) < len(bytes.TrimSpace(line))) {
			continue
		}
		at := diag.Position{File: file, Line: number}
		patterns, err := parsePatterns(string(match[1]))
		if err != nil {
			faults = append(faults, diag.Fault{
				Position: at, Message: "cannot read the want comment: " + err.Error(),
				Hint: "write # want \"regexp\", or # want `regexp` to keep backslashes as they are",
			})
		}
		for _, pattern := range patterns {
			wants = append(wants, want{at, pattern})
		}
	}
	return wants, faults
}

func parsePatterns(text string) ([]*regexp.Regexp, error) {
	if text == "" {
		return []*regexp.Regexp{nil}, nil
	}
	var patterns []*regexp.Regexp
	for text != "" && text[0] != '#' {
		quoted, err := strconv.QuotedPrefix(text)
		if err != nil || text[0] == '\'' {
			return nil, fmt.Errorf("%s is not a quoted string", text)
		}
		source, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it.
		pattern, err := regexp.Compile(source)
		if err != nil {
			return nil, err
		}
		patterns, text = append(patterns, pattern), strings.TrimLeft(text[len(quoted):], " \t,")
	}
	return patterns, nil
}
