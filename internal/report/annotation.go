package report

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/remit/remit/internal/diag"
)

// annotation is a note on a line, which is all that SARIF and GitHub know of findings and problems alike.
type annotation struct {
	diag.Position
	rule       string
	level      diag.Level
	text, help string
	chain      []diag.Hop
}

var (
	commandData     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	commandProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// writeGitHub prints workflow commands, which GitHub and Gitea Actions show beside the line.
func writeGitHub(w io.Writer, annotations []annotation, summary string) error {
	out := bufio.NewWriter(w)
	for _, a := range annotations {
		fmt.Fprintf(out, "::%s ", a.level)
		if a.File != "" {
			fmt.Fprintf(out, "file=%s,", commandProperty.Replace(Clean(a.File)))
		}
		if a.Line > 0 {
			fmt.Fprintf(out, "line=%d,", a.Line)
		}
		if a.Column > 0 {
			fmt.Fprintf(out, "col=%d,", a.Column)
		}
		fmt.Fprintf(out, "title=%s::%s\n", commandProperty.Replace(OneLine(a.rule)), commandData.Replace(a.text))
	}
	fmt.Fprintln(out, summary)
	return out.Flush()
}
