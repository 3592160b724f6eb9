package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"

	"github.com/remit/remit/internal/diag"
)

type qualityIssue struct {
	Description string `json:"description"`
	Check       string `json:"check_name"`
	Fingerprint string `json:"fingerprint"`
	Severity    string `json:"severity"`
	Location    struct {
		Path  string `json:"path"`
		Lines struct {
			Begin int `json:"begin"`
		} `json:"lines"`
	} `json:"location"`
}

// writeCodeQuality prints GitLab's Code Quality report. A fingerprint leaves out the line, so a finding that moves is not new.
func writeCodeQuality(w io.Writer, annotations []annotation) error {
	issues, repeats := make([]qualityIssue, len(annotations)), map[string]int{}
	for i, a := range annotations {
		key := a.File + "\x00" + a.text
		repeats[key]++
		issue := qualityIssue{Description: OneLine(a.text), Check: a.rule, Severity: "minor", Fingerprint: fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, key, repeats[key])))}
		if a.level == diag.Error {
			issue.Severity = "blocker"
		}
		issue.Location.Path, issue.Location.Lines.Begin = cmp.Or(strings.TrimPrefix(a.File, "./"), "."), max(a.Line, 1)
		issues[i] = issue
	}
	return WriteJSON(w, issues)
}
