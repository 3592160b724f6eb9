//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/test/harness"
)

// step is a command of a console block, and the output shown for it. In that, … stands for any text on a line.
type step struct{ command, output string }

func consoleSteps(t *testing.T, markdown string) (steps []step) {
	t.Helper()
	_, block, _ := strings.Cut(markdown, "```console\n")
	block, _, _ = strings.Cut(block, "```")
	for line := range strings.Lines(block) {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			command, _, _ = strings.Cut(command, "   #")
			steps = append(steps, step{command: strings.TrimSpace(command)})
		} else if len(steps) > 0 {
			steps[len(steps)-1].output += line
		}
	}
	if len(steps) == 0 {
		t.Fatal("found no console block")
	}
	return steps
}

func TestTheREADMEsFirstCheck(t *testing.T) {
	command := regexp.MustCompile(`(?m)^remit (check [^#]*)`).FindStringSubmatch(harness.ReadFile(t, harness.Path(t, "README.md")))
	if command == nil {
		t.Fatal("the README has no such command")
	}
	got := harness.Remit(t, strings.Fields(command[1])...).In(harness.Path(t, ".")).Expect(t, 1).Stdout
	if !strings.Contains(got, "pod.yaml:5: error") || !strings.Contains(got, "fix:") {
		t.Errorf("it printed\n%s", got)
	}
}

// The tour is run as written, but on free ports.
func TestREADMETour(t *testing.T) {
	dir, listen := t.TempDir(), harness.FreeAddr(t)
	for _, name := range []string{"pod.yaml", "who.rego", "opa.yaml", "start-opa", "ask-opa"} {
		text := harness.ReadFile(t, harness.Path(t, "docs/tour/"+name))
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	harness.Tool(t, "opa")
	harness.Tool(t, "curl")
	env := slices.Concat(harness.GitEnv, []string{
		"PATH=" + filepath.Dir(harness.RemitBinary(t)) + string(os.PathListSeparator) + os.Getenv("PATH"),
		"REMIT_LISTEN=" + listen, "OPA_ADDR=" + harness.FreeAddr(t),
	})
	shell := func(script string) harness.Command {
		return harness.Program(t, "sh", "-c", "exec 2>&1; "+script).In(dir).With(env...)
	}

	readme := strings.ReplaceAll(harness.ReadFile(t, harness.Path(t, "README.md")), "127.0.0.1:8080", listen)
	for _, s := range consoleSteps(t, readme) {
		shown := strings.TrimSpace(s.output)
		if settings, ok := strings.CutPrefix(s.command, "export "); ok {
			env = append(env, strings.Fields(settings)...)
		} else if command, ok := strings.CutSuffix(s.command, " &"); ok {
			shell("exec " + command).Start(t)
		} else if shown == "" {
			if result := shell(s.command).Expect(t, 0); result.Stdout != "" {
				t.Errorf("%s: the README shows no output, but it printed\n%s", s.command, result.Stdout)
			}
		} else {
			// A command that prints only looks, so it can be repeated until the servers have caught up.
			pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(shown), "…", ".*") + "$")
			harness.Eventually(t, s.command, func() error {
				if got := strings.TrimSpace(shell(s.command).Run(t).Stdout); !pattern.MatchString(got) {
					return fmt.Errorf("it printed\n%s\nand the README shows\n%s", got, shown)
				}
				return nil
			})
		}
	}
}
