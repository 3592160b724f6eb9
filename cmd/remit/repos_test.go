package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/remit/remit/test/harness"
)

// TestRepositories unpacks each archive in testdata/repos and runs remit there. The
// archive's header gives the arguments ("run", in which $POLICY is what remit init
// writes), the allowed exit codes ("exit"), and text that the output "contains" or "lacks".
func TestRepositories(t *testing.T) {
	archives, err := filepath.Glob("testdata/repos/*.txtar")
	if err != nil || len(archives) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	// Compiling the policy takes longer than any case, so it is done once.
	built := t.TempDir()
	for _, command := range []string{"init policy", "keygen --out .", "build policy --key signing.key --out bundles"} {
		if output, code := runRemit(t, built, strings.Fields(command)...); code != 0 {
			t.Fatal(output)
		}
	}
	shipped := strings.NewReplacer("--policy $POLICY", "--bundles "+built+"/bundles --trust "+built+"/signing.pub", "$POLICY", built+"/policy")
	for _, name := range archives {
		t.Run(strings.TrimSuffix(filepath.Base(name), ".txtar"), func(t *testing.T) {
			t.Parallel()
			dir, header := unpackRepository(t, name)
			output, code := runRemit(t, dir, strings.Fields(shipped.Replace(header["run"][0]))...)
			if !slices.Contains(strings.Split(header["exit"][0], "|"), strconv.Itoa(code)) {
				t.Errorf("exit code %d, want %s", code, header["exit"][0])
			}
			for _, text := range header["contains"] {
				if !strings.Contains(output, text) {
					t.Errorf("the output lacks %q", text)
				}
			}
			for _, text := range header["lacks"] {
				if strings.Contains(output, text) {
					t.Errorf("the output contains %q", text)
				}
			}
			if t.Failed() {
				t.Logf("%s\n%s", header["why"], output)
			}
		})
	}
}

// unpackRepository writes an archive's files to a new folder, and returns the values of its "# key: value" lines.
func unpackRepository(t *testing.T, name string) (dir string, header map[string][]string) {
	archive, err := txtar.ParseFile(name)
	if err != nil {
		t.Fatal(err)
	}
	dir, header = t.TempDir(), map[string][]string{}
	for _, file := range archive.Files {
		harness.WriteFile(t, filepath.Join(dir, file.Name), string(file.Data))
	}
	for line := range strings.Lines(string(archive.Comment)) {
		key, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "# "), ": ")
		if !slices.Contains([]string{"run", "exit", "contains", "lacks", "why"}, key) {
			t.Fatalf("unknown line in the header: %s", line)
		}
		header[key] = append(header[key], value)
	}
	if len(header["run"]) != 1 || len(header["exit"]) != 1 {
		t.Fatal("the header needs one run line and one exit line")
	}
	return dir, header
}

// runRemit runs the remit that TestMain has put on the PATH, and returns both its output streams.
func runRemit(t *testing.T, dir string, args ...string) (output string, code int) {
	cmd := exec.CommandContext(t.Context(), "remit", args...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	combined, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return string(combined), cmd.ProcessState.ExitCode()
}
