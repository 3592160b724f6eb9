package lint_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/remit/remit/bundles/internal/compile"
	"github.com/remit/remit/internal/diag"
)

const clean = "clean"

func problemsOf(policy string) []diag.Problem {
	fsys := fstest.MapFS{}
	for _, f := range txtar.Parse([]byte(policy)).Files {
		fsys[f.Name] = &fstest.MapFile{Data: f.Data}
	}
	return compile.Policy(fsys).Problems
}

// wantVerdict checks that one check alone refuses the policy, and explains itself, or that none does.
func wantVerdict(t *testing.T, policy, want string) {
	t.Helper()
	var checks, messages []string
	for _, p := range problemsOf(policy) {
		if p.Level != diag.Error {
			continue
		}
		checks, messages = append(checks, p.Check), append(messages, p.Position.String()+": "+p.Message)
		if p.Check == want && (p.Line == 0 || p.Source == "" || p.Why == "" || p.Hint == "" || len(p.Chain) == 0) {
			t.Errorf("the finding lacks a line, a chain, a reason or a way out: %+v", p)
		}
	}
	slices.Sort(checks)
	got := clean
	if len(checks) > 0 {
		got = strings.Join(slices.Compact(checks), ", ")
	}
	if got != want {
		t.Errorf("got %s, want %s\n%s", got, want, strings.Join(messages, "\n"))
	}
}

// Each file is a policy directory, model-written and model-labelled.
func TestPoliciesGetTheirVerdicts(t *testing.T) {
	files, err := filepath.Glob("testdata/policies/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatalf("no policies: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			wantVerdict(t, string(text), regexp.MustCompile(`^want: (\S+)`).FindStringSubmatch(string(text))[1])
		})
	}
}
