package rego

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// No Go file may be embedded, or remit init would write it into a policy.
func TestEveryPolicyFileIsEmbedded(t *testing.T) {
	list := func(fsys fs.FS) (names []string) {
		err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				names = append(names, name)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		return names
	}
	onDisk := slices.DeleteFunc(list(os.DirFS(".")), func(name string) bool {
		return path.Ext(name) == ".go"
	})
	embedded := slices.Concat(list(Policy), list(Packs))
	slices.Sort(onDisk)
	slices.Sort(embedded)
	if diff := cmp.Diff(onDisk, embedded); diff != "" {
		t.Errorf("embed.go (-on disk +embedded):\n%s", diff)
	}
}

func TestThePolicyThatInitWritesHoldsNoPack(t *testing.T) {
	if _, err := fs.Stat(Policy, "packs"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("looking for packs in the policy gave %v, want %v", err, fs.ErrNotExist)
	}
}
