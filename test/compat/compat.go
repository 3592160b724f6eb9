// Package compat holds today's code to what each release promised: its Go API,
// commands and routes, and the files and databases that it wrote.
//
// A [Release] is a folder under testdata, written by that release's own code in
// `make pin`. The tests here, in cmd/remit and in server read every such folder,
// so they need neither the release's binary nor its git history.
package compat

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/test/harness"
)

// Release is the folder of one pinned release.
type Release string

// commitFile names the commit that wrote a folder, and so marks the folder as a release's.
const commitFile = "commit.txt"

// Each runs a subtest for every pinned release. The first release is testdata itself, and later ones are folders in it.
func Each(t *testing.T, test func(*testing.T, Release)) {
	t.Helper()
	first := harness.Path(t, "test/compat/testdata")
	later, err := filepath.Glob(filepath.Join(first, "*", commitFile))
	if err != nil {
		t.Fatal(err)
	}
	for _, marker := range append([]string{filepath.Join(first, commitFile)}, later...) {
		commit := harness.ReadFile(t, marker)
		t.Run(commit[:7], func(t *testing.T) { test(t, Release(filepath.Dir(marker))) })
	}
}

// Pinning returns the folder that `make pin` is writing, if that is what runs the tests.
func Pinning() (Release, bool) {
	dir := os.Getenv("PIN_RELEASE")
	return Release(dir), dir != ""
}

// Path returns the path of one of the release's files.
func (r Release) Path(name string) string { return filepath.Join(string(r), filepath.FromSlash(name)) }

// Read returns one of the release's files, decompressed if its name ends in .gz.
func (r Release) Read(t testing.TB, name string) []byte {
	t.Helper()
	content := []byte(harness.ReadFile(t, r.Path(name)))
	if filepath.Ext(name) != ".gz" {
		return content
	}
	reader, err := gzip.NewReader(bytes.NewReader(content))
	if err == nil {
		content, err = io.ReadAll(reader)
	}
	if err != nil {
		t.Fatalf("%s: %v", r.Path(name), err)
	}
	return content
}

// Write stores one of the release's files, compressed if its name ends in .gz.
func (r Release) Write(t testing.TB, name string, content []byte) {
	t.Helper()
	if filepath.Ext(name) == ".gz" {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write(content) // A buffer takes everything.
		writer.Close()
		content = packed.Bytes()
	}
	harness.WriteFile(t, r.Path(name), string(content))
}

// Keep fails the test for each line of a release's file that is not among today's
// promises. More promises are welcome. In `make pin` it writes the file first.
func Keep(t *testing.T, name string, promises []string) {
	t.Helper()
	if release, pinning := Pinning(); pinning {
		release.Write(t, name, []byte(strings.Join(slices.Compact(slices.Sorted(slices.Values(promises))), "\n")+"\n"))
	}
	Each(t, func(t *testing.T, release Release) {
		for line := range strings.Lines(string(release.Read(t, name))) {
			if line = strings.TrimSpace(line); !slices.Contains(promises, line) {
				t.Errorf("this was released, and no longer holds: %s", line)
			}
		}
	})
}
