// Package cachedir keeps the results of earlier runs in a folder.
//
// A [Folder] holds two sorts of entry. Downloads are stored under their digest,
// which proves them wherever they came from. Results that Remit worked out
// itself are sealed, so that only this build of Remit, in this folder, on this
// machine, accepts them. An entry that is damaged, planted, copied or restored
// from an archive is a miss.
//
// The folder is bounded, and may be deleted or used by other processes at any
// time. No method returns an error: a cache that does not work costs only time.
package cachedir

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"sync"
)

// Off is the folder name that switches the cache off.
const Off = "off"

// Folder is a cache folder. It is safe for concurrent use, and needs no closing.
type Folder struct {
	downloads, results shelf
	// secret gives the key that seals results, or nil if the folder cannot be trusted with them.
	secret func() []byte
}

// Open returns the cache in dir, which keeps nothing if dir is empty or [Off].
// The untrusted folders are those that a change under test can write to. A cache
// inside one of them, or inside its git work tree, keeps only downloads.
func Open(dir string, untrusted ...string) *Folder {
	if dir == "" || dir == Off {
		return &Folder{secret: func() []byte { return nil }}
	}
	f := &Folder{
		downloads: shelf{dir: filepath.Join(dir, "sha256"), limit: shelfBytes},
		results:   shelf{dir: filepath.Join(dir, "sealed"), limit: shelfBytes},
	}
	f.secret = sync.OnceValue(func() []byte {
		if liesWithin(f.results.dir, untrusted) {
			return nil
		}
		return sealingKey(f.results)
	})
	return f
}

// Sealed reports whether the folder keeps results. If not, a caller need not work out their keys.
func (f *Folder) Sealed() bool { return f.secret() != nil }

// Get returns what [Folder.Put] stored under the same kind and key.
func (f *Folder) Get(kind string, key []byte) ([]byte, bool) {
	if !f.Sealed() {
		return nil, false
	}
	name := f.nameOf(kind, key)
	entry, ok := f.results.read(name)
	if !ok || len(entry) < sha256.Size {
		return nil, false
	}
	seal, value := entry[:sha256.Size], entry[sha256.Size:]
	if !hmac.Equal(seal, f.sign("entry "+name, value)) {
		return nil, false
	}
	return value, true
}

// Put stores a result. The key must cover everything that the value depends
// on, except Remit's own build. Kind keeps the keys of different callers apart.
func (f *Folder) Put(kind string, key, value []byte) {
	if f.Sealed() {
		name := f.nameOf(kind, key)
		f.results.write(name, append(f.sign("entry "+name, value), value...))
	}
}

func (f *Folder) nameOf(kind string, key []byte) string {
	return hex.EncodeToString(f.sign("name "+kind, key))
}

func (f *Folder) sign(purpose string, data []byte) []byte {
	mac := hmac.New(sha256.New, f.secret())
	mac.Write([]byte(purpose + "\x00"))
	mac.Write(data)
	return mac.Sum(nil)
}

// GetByDigest returns the download whose SHA-256 is digest, in lower-case hex.
func (f *Folder) GetByDigest(digest string) ([]byte, bool) {
	data, ok := f.downloads.read(digest)
	if !ok || digestOf(data) != digest {
		return nil, false
	}
	return data, true
}

// PutByDigest stores a download.
func (f *Folder) PutByDigest(data []byte) { f.downloads.write(digestOf(data), data) }

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// liesWithin reports whether dir, which need not exist, is inside one of the
// folders or its git work tree, either as it is written or once links are followed.
func liesWithin(dir string, folders []string) bool {
	ancestors := ancestorsOf(dir)
	for _, folder := range folders {
		if folder == "" {
			continue
		}
		top, err := os.Stat(workTreeOf(folder))
		if err != nil {
			continue
		}
		for _, ancestor := range ancestors {
			if info, err := os.Stat(ancestor); err == nil && os.SameFile(info, top) {
				return true
			}
		}
	}
	return false
}

// workTreeOf returns the top of the git work tree that holds folder, or else folder.
func workTreeOf(folder string) string {
	for _, ancestor := range ancestorsOf(folder) {
		if _, err := os.Lstat(filepath.Join(ancestor, ".git")); err == nil {
			return ancestor
		}
	}
	return folder
}

// ancestorsOf lists path and the folders above it, and then those above the place that its links lead to.
func ancestorsOf(path string) []string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	written := upwardsFrom(path)
	for _, ancestor := range written {
		if resolved, err := filepath.EvalSymlinks(ancestor); err == nil {
			return append(written, upwardsFrom(resolved)...)
		}
	}
	return written
}

func upwardsFrom(path string) []string {
	paths := []string{path}
	for path != filepath.Dir(path) {
		path = filepath.Dir(path)
		paths = append(paths, path)
	}
	return paths
}
