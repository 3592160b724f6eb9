package scaffold

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func wantFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		got[name] = string(content)
		return err
	})
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var twoFiles = fstest.MapFS{"a/one": {Data: []byte("1")}, "two": {Data: []byte("2")}}

func TestPopulateAddsWhatIsMissing(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "two"), []byte("2"), 0o644))
	if n, err := Populate(dir, twoFiles); n != 1 || err != nil {
		t.Errorf("got %d, %v", n, err)
	}
	wantFiles(t, dir, map[string]string{"a/one": "1", "two": "2"})
}

func TestPopulateWritesNothingOnAConflict(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "two"), []byte("mine"), 0o644))
	if _, err := Populate(dir, twoFiles); !errors.Is(err, ErrConflict) {
		t.Errorf("got %v", err)
	}
	wantFiles(t, dir, map[string]string{"two": "mine"})
}

func TestPopulateDoesNotWriteThroughALink(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Symlink("elsewhere", filepath.Join(dir, "two")))
	if _, err := Populate(dir, twoFiles); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
	wantFiles(t, dir, map[string]string{})
}
