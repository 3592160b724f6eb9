package atomicfile

import (
	"os"
	"path/filepath"
	"testing"
)

func TestWriteAllChangesAllOrNone(t *testing.T) {
	dir := t.TempDir()
	one, two := filepath.Join(dir, "one"), filepath.Join(dir, "two")
	if err := os.WriteFile(one, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(two, 0o700); err != nil {
		t.Fatal(err)
	}
	write := func(wantErr bool, want string) {
		t.Helper()
		err := WriteAll(dir, map[string][]byte{"one": []byte("new"), "two": []byte("new")}, 0o644)
		got, _ := os.ReadFile(one)
		entries, _ := os.ReadDir(dir)
		if (err != nil) != wantErr || string(got) != want || len(entries) != 2 {
			t.Errorf("got error %v, content %q and entries %v; want %q and no temporary file", err, got, entries, want)
		}
	}
	write(true, "old")
	if err := os.Remove(two); err != nil {
		t.Fatal(err)
	}
	write(false, "new")
}
