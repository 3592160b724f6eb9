package cachedir

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"
)

var key, value = []byte("key"), []byte("value")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// filled returns a cache folder with one result in it, and that result's file.
func filled(t *testing.T) (dir, entry string) {
	t.Helper()
	dir = t.TempDir()
	f := Open(dir)
	f.Put("kind", key, value)
	if got, ok := Open(dir).Get("kind", key); !ok || !bytes.Equal(got, value) {
		t.Fatalf("a later run reads %q, %v", got, ok)
	}
	return dir, filepath.Join(f.results.dir, f.nameOf("kind", key))
}

func TestAResultIsFoundOnlyUnderItsKindAndKey(t *testing.T) {
	dir, entry := filled(t)
	for _, other := range [][2]string{{"other", "key"}, {"kind", "other"}, {"kin", "dkey"}} {
		if got, ok := Open(dir).Get(other[0], []byte(other[1])); ok {
			t.Errorf("%v gives %q", other, got)
		}
	}
	for _, path := range []string{entry, filepath.Dir(entry)} {
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestADamagedOrPlantedResultIsAMissAndIsReplaced(t *testing.T) {
	for name, damage := range map[string]func(dir, entry string) error{
		"emptied":   func(_, entry string) error { return os.Truncate(entry, 0) },
		"cut short": func(_, entry string) error { return os.Truncate(entry, 34) },
		"edited": func(_, entry string) error {
			data, _ := os.ReadFile(entry)
			return os.WriteFile(entry, bytes.Replace(data, value, []byte("other"), 1), 0o600)
		},
		"another key's entry": func(dir, entry string) error {
			f := Open(dir)
			f.Put("kind", []byte("other"), value)
			return os.Rename(filepath.Join(f.results.dir, f.nameOf("kind", []byte("other"))), entry)
		},
		"a pipe": func(_, entry string) error {
			_ = os.Remove(entry)
			return syscall.Mkfifo(entry, 0o600)
		},
		"the secret is damaged":  func(dir, _ string) error { return os.Truncate(filepath.Join(dir, "sealed", secretName), 3) },
		"the secret is readable": func(dir, _ string) error { return os.Chmod(filepath.Join(dir, "sealed", secretName), 0o644) },
		"the folder is deleted":  func(dir, _ string) error { return os.RemoveAll(dir) },
	} {
		t.Run(name, func(t *testing.T) {
			dir, entry := filled(t)
			must(t, damage(dir, entry))
			f := Open(dir)
			if got, ok := f.Get("kind", key); ok {
				t.Fatalf("it gives %q", got)
			}
			f.Put("kind", key, value)
			if got, _ := Open(dir).Get("kind", key); !bytes.Equal(got, value) {
				t.Errorf("after a new Put it gives %q", got)
			}
		})
	}
}

func TestARestoredFolderKeepsItsDownloadsAndLosesItsResults(t *testing.T) {
	dir, _ := filled(t)
	Open(dir).PutByDigest(value)
	restored := t.TempDir()
	must(t, os.CopyFS(restored, os.DirFS(dir)))
	must(t, os.Chmod(filepath.Join(restored, "sealed"), 0o700))
	must(t, os.Chmod(filepath.Join(restored, "sealed", secretName), 0o600))
	must(t, os.RemoveAll(dir))
	must(t, os.Rename(restored, dir))

	f := Open(dir)
	if got, ok := f.Get("kind", key); ok || !f.Sealed() {
		t.Errorf("the result is %q, and Sealed is %v", got, f.Sealed())
	}
	if got, _ := f.GetByDigest(digestOf(value)); !bytes.Equal(got, value) {
		t.Errorf("the download is %q", got)
	}
}

func TestAnotherBuildMisses(t *testing.T) {
	dir, _ := filled(t)
	defer func(original func() string) { thisBuild = original }(thisBuild)
	thisBuild = func() string { return "another" }
	if got, ok := Open(dir).Get("kind", key); ok {
		t.Errorf("it gives %q", got)
	}
}

func TestAFolderThatOthersCanWriteKeepsNoResults(t *testing.T) {
	repository, outside, shared := t.TempDir(), t.TempDir(), t.TempDir()
	apps := filepath.Join(repository, "apps")
	for _, folder := range []string{apps, filepath.Join(repository, ".git"), filepath.Join(shared, "sealed")} {
		must(t, os.MkdirAll(folder, 0o700))
	}
	must(t, os.Chmod(filepath.Join(shared, "sealed"), 0o777))
	must(t, os.Symlink(apps, filepath.Join(outside, "in")))
	must(t, os.Symlink(outside, filepath.Join(repository, "out")))
	for name, dir := range map[string]string{
		"in the folder under test":   filepath.Join(apps, "cache"),
		"elsewhere in its work tree": filepath.Join(repository, ".cache", "remit"),
		"by a link into it":          filepath.Join(outside, "in", "cache"),
		"by a link that it holds":    filepath.Join(repository, "out", "cache"),
		"writable by everybody":      shared,
	} {
		f := Open(dir, "", apps)
		f.Put("kind", key, value)
		if _, ok := f.Get("kind", key); ok || f.Sealed() {
			t.Errorf("a cache %s is trusted", name)
		}
	}
	if !Open(filepath.Join(outside, "cache"), "", apps).Sealed() {
		t.Error("a cache outside the repository is not trusted")
	}
}

func TestACacheThatIsOffWritesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"", Off} {
		f := Open(dir)
		f.Put("kind", key, value)
		f.PutByDigest(value)
		_, hasResult := f.Get("kind", key)
		_, hasDownload := f.GetByDigest(digestOf(value))
		if written, _ := os.ReadDir("."); hasResult || hasDownload || len(written) > 0 {
			t.Errorf("%q: result %v, download %v, files %v", dir, hasResult, hasDownload, written)
		}
	}
}

func TestADownloadMustHaveItsDigest(t *testing.T) {
	f := Open(t.TempDir())
	f.PutByDigest(value)
	must(t, os.WriteFile(filepath.Join(f.downloads.dir, digestOf(value)), []byte("other"), 0o600))
	if got, ok := f.GetByDigest(digestOf(value)); ok {
		t.Errorf("it gives %q", got)
	}
}

func TestAShelfStaysWithinItsLimitAndKeepsWhatIsUsed(t *testing.T) {
	s := shelf{dir: t.TempDir(), limit: 32 * blockBytes}
	notes := filepath.Join(s.dir, "notes.txt")
	must(t, os.WriteFile(notes, value, 0o600))
	name := func(i int) string { return digestOf(fmt.Append(nil, i)) }
	for i := range 100 {
		s.write(name(i), value)
		written := time.Now().Add(time.Duration(i-1000) * time.Hour)
		_ = os.Chtimes(filepath.Join(s.dir, name(i)), written, written)
		if _, ok := s.read(name(0)); !ok {
			t.Fatalf("the entry in use is gone after %d writes", i)
		}
		if files, _ := os.ReadDir(s.dir); len(files) > 32+len([]string{notes, tallyName}) {
			t.Fatalf("it holds %d files after %d writes", len(files), i)
		}
	}
	_, hasOld := s.read(name(1))
	_, hasNew := s.read(name(99))
	if _, err := os.Stat(notes); err != nil || hasOld || !hasNew {
		t.Errorf("old entry %v, new entry %v, the user's own file: %v", hasOld, hasNew, err)
	}
}

func TestConcurrentRunsAndDeletionsNeverGiveAWrongValue(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cache")
	var runs sync.WaitGroup
	for run := range 6 {
		runs.Go(func() {
			for i := range 40 {
				f, key := Open(dir), fmt.Append(nil, i%3)
				want := bytes.Repeat(key, 10000)
				f.Put("kind", key, want)
				if got, ok := f.Get("kind", key); ok && !bytes.Equal(got, want) {
					t.Errorf("key %s gives %d other bytes", key, len(got))
				}
				if run == 0 && i%10 == 0 {
					_ = os.RemoveAll(dir)
				}
			}
		})
	}
	runs.Wait()
}
