package cachedir

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"
)

const (
	shelfBytes = 256 << 20
	// blockBytes is the least that an entry counts for, which bounds their number too.
	blockBytes = 8 << 10
	// tallyName is a file that grows by a byte for each block written since the
	// last trim. It spares most runs from listing the folder.
	tallyName = "tally"
	// touchAfter is how old an entry must be for a read to record its use.
	touchAfter = time.Hour
)

// ownName matches entries and their temporary files. Nothing else is ever read or removed.
var ownName = regexp.MustCompile(`^(?:[0-9a-f]{64}|secret\.\d+|[0-9a-f]{64}\.\d+)$`)

// shelf is a folder of entries that holds at most limit bytes. With no dir it holds nothing.
type shelf struct {
	dir   string
	limit int64
}

// slack is how much may be written between two trims.
func (s shelf) slack() int64 { return s.limit / 8 }

// create makes the shelf's folder, and reports whether it is one. A link could lead to somebody's own files.
func (s shelf) create() bool {
	if s.dir == "" || os.MkdirAll(s.dir, 0o700) != nil {
		return false
	}
	info, err := os.Lstat(s.dir)
	return err == nil && info.IsDir()
}

// openPlain opens a file without following a link or waiting on a pipe.
func openPlain(path string, flags int) (*os.File, error) {
	return os.OpenFile(path, flags|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0o600)
}

func (s shelf) read(name string) ([]byte, bool) {
	if s.dir == "" || !ownName.MatchString(name) {
		return nil, false
	}
	path := filepath.Join(s.dir, name)
	file, err := openPlain(path, os.O_RDONLY)
	if err != nil {
		return nil, false
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > s.limit {
		return nil, false
	}
	data := make([]byte, info.Size())
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, false
	}
	if now := time.Now(); now.Sub(info.ModTime()) > touchAfter {
		_ = os.Chtimes(path, now, now)
	}
	return data, true
}

func (s shelf) write(name string, data []byte) {
	size := occupied(int64(len(data)))
	if size > s.limit/2 || !s.create() {
		return
	}
	s.replace(name, data)
	if s.trimIsDue(size) {
		s.trim()
	}
}

// replace writes a file whole or not at all. It does not wait for the disk, as an entry that a crash damages is only a miss.
func (s shelf) replace(name string, data []byte) {
	temp, err := os.CreateTemp(s.dir, name+".*")
	if err != nil {
		return
	}
	_, err = temp.Write(data)
	if cmp.Or(err, temp.Close()) != nil || os.Rename(temp.Name(), filepath.Join(s.dir, name)) != nil {
		_ = os.Remove(temp.Name())
	}
}

func occupied(size int64) int64 { return (size/blockBytes + 1) * blockBytes }

// trimIsDue adds a write to the tally. A shelf with no tally is of unknown size, so it is due.
func (s shelf) trimIsDue(written int64) bool {
	tally, err := openPlain(filepath.Join(s.dir, tallyName), os.O_WRONLY|os.O_APPEND)
	if err != nil {
		return true
	}
	defer func() { _ = tally.Close() }()
	if _, err := tally.Write(make([]byte, written/blockBytes)); err != nil {
		return true
	}
	info, err := tally.Stat()
	return err != nil || info.Size()*blockBytes > s.slack()
}

// trim removes the entries that were used longest ago, until there is room for the writes before the next trim.
func (s shelf) trim() {
	if tally, err := openPlain(filepath.Join(s.dir, tallyName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC); err == nil {
		_ = tally.Close()
	}
	listed, _ := os.ReadDir(s.dir)
	var entries []fs.FileInfo
	for _, entry := range listed {
		if info, err := entry.Info(); err == nil && ownName.MatchString(entry.Name()) {
			entries = append(entries, info)
		}
	}
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	room := s.limit - s.slack()
	for _, entry := range entries {
		if room -= occupied(entry.Size()); room < 0 {
			_ = os.Remove(filepath.Join(s.dir, entry.Name()))
		}
	}
}
