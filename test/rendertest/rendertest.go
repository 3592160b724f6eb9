// Package rendertest runs the renderer's test cases, which are small repositories in txtar archives.
//
// A section named "case: TITLE" starts a case and says what its rendering must
// hold. The files after it belong to that case, and the files before the first
// case belong to all. docs/development.md lists the lines that a case may use.
//
// [Run] fails on a missing result and on an extra one. [Main] lets the test
// binary stand in for helm, so that the cases need only Go and git.
package rendertest

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"sigs.k8s.io/yaml"

	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/test/harness"
)

// testCase is one repository, and what rendering it must give.
type testCase struct {
	title string
	// script holds the lines of the case's own section.
	script string
	files  map[string]string
}

// Run runs every case of the archives that match a glob, with the given helm program.
func Run(t *testing.T, glob, helm string) {
	t.Helper()
	archives, err := filepath.Glob(glob)
	if err != nil || len(archives) == 0 {
		t.Fatalf("no archive matches %s: %v", glob, err)
	}
	for _, archive := range archives {
		for _, c := range readCases(t, archive) {
			t.Run(strings.TrimSuffix(filepath.Base(archive), ".txtar")+"/"+c.title, func(t *testing.T) {
				t.Parallel()
				c.run(t, helm)
			})
		}
	}
}

func readCases(t *testing.T, name string) (cases []testCase) {
	archive, err := txtar.ParseFile(name)
	if err != nil {
		t.Fatal(err)
	}
	shared := map[string]string{}
	into := shared
	for _, file := range archive.Files {
		if title, startsCase := strings.CutPrefix(file.Name, "case: "); startsCase {
			into = maps.Clone(shared)
			cases = append(cases, testCase{title: title, script: string(file.Data), files: into})
		} else {
			into[file.Name] = string(file.Data)
		}
	}
	if len(cases) == 0 {
		t.Fatalf("%s holds no case", name)
	}
	return cases
}

func (c testCase) run(t *testing.T, helm string) {
	dir := t.TempDir()
	expand := strings.NewReplacer("$SERVER", serve(t, c.files)).Replace
	for name, text := range c.files {
		if !strings.HasPrefix(name, servedFolder) {
			c.files[name] = expand(text)
			harness.WriteFile(t, filepath.Join(dir, name), c.files[name])
		}
	}
	opts := render.Options{Helm: helm}
	want := prepare(t, dir, expand(c.script), &opts)
	runs := 1
	// What kustomize builds from the repository alone is cached, so such a case must hold for a filled cache too.
	if !c.usesChartsOrServer() {
		runs, opts.CacheDir = 2, t.TempDir()
	}
	for range runs {
		source, err := render.OpenDir(dir)
		if err != nil {
			t.Fatal(err)
		}
		result, err := render.Part(t.Context(), source, opts)
		// The source is closed first, since a field must still be found after that.
		if closeErr := source.Close(); err != nil || closeErr != nil {
			t.Fatal(err, closeErr)
		}
		compare(t, slices.Clone(want), describer{c.files}.describe(result))
	}
}

func (c testCase) usesChartsOrServer() bool {
	for name := range c.files {
		if strings.HasPrefix(name, servedFolder) || filepath.Base(name) == "Chart.yaml" {
			return true
		}
	}
	return false
}

// prepare carries out the lines of a script that set the case up, and returns the lines that say what is wanted.
func prepare(t *testing.T, dir, script string, opts *render.Options) (want []string) {
	for line := range strings.Lines(script) {
		line = strings.TrimRight(line, "\n")
		var err error
		switch verb, rest, _ := strings.Cut(line, " "); verb {
		case "within":
			opts.Within = strings.Fields(rest)
		case "branch":
			opts.Branch = rest
		case "settings":
			err = yaml.UnmarshalStrict([]byte(rest), &opts.Settings)
		case "link":
			name, target, _ := strings.Cut(rest, " -> ")
			err = os.Symlink(target, filepath.Join(dir, name))
		default:
			if line != "" && verb != "#" {
				want = append(want, line)
			}
		}
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
	}
	return want
}
