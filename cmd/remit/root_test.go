package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/diag"
)

// runProbe runs an extra command under the real root.
func runProbe(ctx context.Context, probe *cobra.Command, args ...string) (code int, stderr string) {
	var out strings.Builder
	root := newRootCommand()
	probe.Use = "probe"
	root.AddCommand(probe)
	root.SetErr(&out)
	root.SetArgs(append([]string{"probe"}, args...))
	return execute(ctx, root), out.String()
}

func TestExitCodes(t *testing.T) {
	for _, tc := range []struct {
		name   string
		err    error
		code   int
		stderr string
	}{
		{"passed", nil, 0, ""},
		{"refused, already reported", errRefused, 1, ""},
		{"refused with a reason", refused(diag.WithHint(errors.New("bad"), "mend it")), 1, "remit: bad\nhint: mend it\n"},
		{"undecided, already reported", errUndecided, 2, ""},
		{"any other error", errors.New("no route"), 2, "remit: no route\n"},
		{"terminal escapes", errors.New("a\x1b[2J\nhint: b"), 2, "remit: a\ufffd[2J\n  hint: b\n"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			code, stderr := runProbe(t.Context(), &cobra.Command{RunE: func(*cobra.Command, []string) error { return tc.err }})
			if code != tc.code || stderr != tc.stderr {
				t.Errorf("got %d %q, want %d %q", code, stderr, tc.code, tc.stderr)
			}
		})
	}
}

func TestSignalEndsAWaitForInput(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	silent, writer := io.Pipe()
	defer writer.Close()
	code, stderr := runProbe(ctx, &cobra.Command{RunE: func(*cobra.Command, []string) error {
		cancel()
		_, err := io.ReadAll(interruptibleReader{ctx, silent})
		return err
	}})
	if code != 2 || stderr != "remit: interrupted\n" {
		t.Errorf("got %d %q", code, stderr)
	}
}

func TestFlagsFromEnvironment(t *testing.T) {
	t.Setenv("REMIT_MIN_SEQUENCE", "7")
	t.Setenv("REMIT_TRUST", "a.pub, b.pub")
	t.Setenv("REMIT_CHANNEL", "canary")
	t.Setenv("REMIT_FORMAT", "")
	var got, format string
	probe := &cobra.Command{}
	sequence := probe.Flags().Uint64("min-sequence", 0, "")
	trust := probe.Flags().StringArray("trust", nil, "")
	channel := probe.Flags().String("channel", "stable", "")
	choiceFlag(probe, &format, "format", "", "text", "json")
	requireFlags(probe, "trust")
	probe.RunE = func(cmd *cobra.Command, _ []string) error {
		got = fmt.Sprintln(*sequence, *trust, *channel, format, onCommandLine(cmd, "trust"), onCommandLine(cmd, "channel"))
		return nil
	}
	if code, stderr := runProbe(t.Context(), probe, "--channel", "typed"); code != 0 {
		t.Fatal(stderr)
	}
	if want := "7 [a.pub b.pub] typed text false true\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadVariableIsNamed(t *testing.T) {
	t.Setenv("REMIT_FORMAT", "jsno")
	probe := &cobra.Command{RunE: func(*cobra.Command, []string) error { return nil }}
	choiceFlag(probe, new(string), "format", "", "text", "json")
	code, stderr := runProbe(t.Context(), probe)
	if code != 2 || !strings.Contains(stderr, "REMIT_FORMAT") || !strings.Contains(stderr, "did you mean json?") {
		t.Errorf("got %d %q", code, stderr)
	}
}

func TestEveryCommandShowsAnExample(t *testing.T) {
	for _, newCommand := range commands {
		walkCommands(newCommand(), func(cmd *cobra.Command) {
			if cmd.Short == "" || (cmd.Runnable() && cmd.Example == "") {
				t.Errorf("%s needs a Short and an Example", cmd.CommandPath())
			}
		})
	}
}

func TestReadSecret(t *testing.T) {
	t.Setenv("REMIT_TOKEN", " from-variable\n")
	if got, err := readSecret("REMIT_TOKEN", ""); got != "from-variable" || err != nil {
		t.Errorf("without a file: %q, %v", got, err)
	}
	for _, tc := range []struct{ name, content, want, wantErr string }{
		{"plain", "abc\n", "abc", ""},
		{"BOM and CRLF", "\ufeffabc\r\n", "abc", ""},
		{"UTF-16", "\xff\xfea\x00b\x00c\x00\r\x00\n\x00", "abc", ""},
		{"empty", "\n", "", "is empty"},
		{"huge", strings.Repeat("a", maxSecretBytes+1), "", "over 1 MiB"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "token")
			if err := os.WriteFile(file, []byte(tc.content), 0o600); err != nil {
				t.Fatal(err)
			}
			got, err := readSecret("REMIT_TOKEN", file)
			if got != tc.want || (err == nil) != (tc.wantErr == "") || !strings.Contains(fmt.Sprint(err), tc.wantErr) {
				t.Errorf("got %q, %v; want %q, %q", got, err, tc.want, tc.wantErr)
			}
		})
	}
}
