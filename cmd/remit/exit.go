package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/diag"
)

const (
	exitPassed    = 0
	exitRefused   = 1
	exitUndecided = 2
)

// A command whose output has already given the reasons returns one of these.
// They set the exit code and print nothing.
var (
	errRefused   = errors.New("refused")
	errUndecided = errors.New("could not decide")
)

type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// refused marks err as a decision against the input: it is printed, and the exit code is 1.
func refused(err error) error { return refusal{err} }

// usageErrorf reports a mistake on the command line, and points to the command's help.
func usageErrorf(cmd *cobra.Command, format string, args ...any) error {
	return diag.WithHint(fmt.Errorf(format, args...), fmt.Sprintf("see '%s --help'", cmd.CommandPath()))
}

// execute runs the command line, prints any error, and returns the exit code.
func execute(ctx context.Context, root *cobra.Command) int {
	// Whatever fails before a command's own code starts is a usage error.
	started := false
	walkCommands(root, func(cmd *cobra.Command) {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				started = true
				return run(cmd, args)
			}
		}
	})

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return exitPassed
	case ctx.Err() != nil:
		// Work that was cut short can look like a failed test or rule. It decided nothing.
		err = errors.New("interrupted")
	case errors.Is(err, errRefused):
		return exitRefused
	case errors.Is(err, errUndecided):
		return exitUndecided
	case !started && diag.Hint(err) == "":
		err = usageErrorf(cmd, "%w", err)
	}
	printError(root.ErrOrStderr(), conceal(cmd, err))
	if _, ok := errors.AsType[refusal](err); ok {
		return exitRefused
	}
	return exitUndecided
}

func printError(w io.Writer, err error) {
	fmt.Fprintf(w, "remit: %s\n", printable(err.Error()))
	if hint := diag.Hint(err); hint != "" {
		fmt.Fprintf(w, "hint: %s\n", printable(hint))
	}
}

// printable keeps text that came from a file or a server from driving the
// terminal, and indents further lines so that they read as part of the first.
func printable(text string) string {
	text = strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.TrimRight(text, "\r\n"))
	return strings.ReplaceAll(text, "\n", "\n  ")
}
