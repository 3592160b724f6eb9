package policy

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/rego"
)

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
	onDisk := slices.DeleteFunc(list(os.DirFS("../../rego")), func(name string) bool {
		return path.Ext(name) == ".go"
	})
	embedded := slices.Concat(list(rego.Policy), list(rego.Packs))
	slices.Sort(onDisk)
	slices.Sort(embedded)
	if diff := cmp.Diff(onDisk, embedded); diff != "" {
		t.Errorf("rego/embed.go (-on disk +embedded):\n%s", diff)
	}
}
