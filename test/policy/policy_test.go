package policy

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/remit/remit/internal/policytest"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/rego"
)

// wantPass runs the shipped policy's lint and tests, with some files added or replaced.
func wantPass(t *testing.T, changed map[string]string) {
	t.Helper()
	policy := fstest.MapFS{}
	err := fs.WalkDir(rego.Policy, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(rego.Policy, name)
		policy[name] = &fstest.MapFile{Data: content}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range changed {
		policy[name] = &fstest.MapFile{Data: []byte(text)}
	}
	outcome := policytest.Run(t.Context(), policy, policytest.Options{})
	if !outcome.Passed() || len(outcome.Report.Problems) > 0 || len(outcome.Tests) == 0 {
		var text strings.Builder
		err := outcome.Printable("rego").Write(&text, report.Text)
		t.Errorf("want passing tests and not one warning, got (%v):\n%s", err, &text)
	}
}

func TestShippedPolicyPasses(t *testing.T) { wantPass(t, nil) }

func TestCommentedSettingsWork(t *testing.T) {
	text, err := fs.ReadFile(rego.Policy, "remit.yaml")
	if err != nil {
		t.Fatal(err)
	}
	uncommented := regexp.MustCompile(`(?m)^#([a-z#]|  )`).ReplaceAllString(string(text), "$1")
	if !strings.Contains(uncommented, "\nexemptions:") {
		t.Fatalf("nothing was uncommented:\n%s", uncommented)
	}
	wantPass(t, map[string]string{"remit.yaml": uncommented})
}

func TestFirstRuleOfTheManualWorks(t *testing.T) {
	page, err := os.ReadFile("../../docs/writing-rules.md")
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, match := range regexp.MustCompile("(?s)`(cluster/[\\w/.]+)`:\n\n```\\w+\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		files[match[1]] = match[2]
	}
	if len(files) != 2 {
		t.Fatalf("want a rule and its fixture, found %d files", len(files))
	}
	wantPass(t, files)
}
