package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// progressBar draws on standard error if that is a terminal.
func progressBar(cmd *cobra.Command, label string) func(done, total int) {
	if isTerminal(cmd.ErrOrStderr()) {
		return drawProgress(cmd.ErrOrStderr(), label)
	}
	return func(int, int) {}
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// drawProgress redraws one line for each percent, and wipes it at the end.
func drawProgress(w io.Writer, label string) func(done, total int) {
	const width, wipe = 25, "\r\x1b[K"
	shown := -1
	return func(done, total int) {
		switch percent := 100 * done / total; {
		case done == total:
			shown = -1
			fmt.Fprint(w, wipe)
		case percent != shown:
			shown = percent
			fmt.Fprintf(w, "%s%s [%-*s] %d%%", wipe, label, width, strings.Repeat("=", percent*width/100), percent)
		}
	}
}
