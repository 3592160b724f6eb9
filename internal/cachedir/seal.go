package cachedir

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	secretName  = "secret"
	secretBytes = 32
)

// sealingKey returns the key for a shelf's entries, or nil if others can reach the shelf.
//
// Whoever supplies a whole folder also supplies its secret, so the secret alone
// proves nothing. The key therefore also covers what an archive or a checkout
// cannot set: the inode and change time of the secret's file and, on Linux, the
// random ID of this boot.
func sealingKey(s shelf) []byte {
	var folder unix.Stat_t
	if thisBuild() == "" || !s.create() || unix.Lstat(s.dir, &folder) != nil || !isPrivate(&folder) {
		return nil
	}
	path := filepath.Join(s.dir, secretName)
	secret := readSecret(path)
	if secret == "" {
		fresh := make([]byte, secretBytes)
		_, _ = rand.Read(fresh) // It never fails.
		// Of two runs that get here at once, one loses its entries, and neither reads a wrong one.
		s.replace(secretName, fresh)
		secret = readSecret(path)
	}
	if secret == "" {
		return nil
	}
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", secret, boot, thisBuild()))
	return key[:]
}

// readSecret returns the secret with the identity of its file, or "" if it is missing, damaged or not private.
func readSecret(path string) string {
	file, err := openPlain(path, os.O_RDONLY)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	var status unix.Stat_t
	if unix.Fstat(int(file.Fd()), &status) != nil || !isPrivate(&status) || status.Size != secretBytes {
		return ""
	}
	secret := make([]byte, secretBytes)
	if _, err := io.ReadFull(file, secret); err != nil {
		return ""
	}
	return string(secret) + identity(&status)
}

func isPrivate(status *unix.Stat_t) bool {
	return int(status.Uid) == os.Geteuid() && status.Mode&0o077 == 0
}

// identity changes whenever a file is written, replaced or copied.
func identity(status *unix.Stat_t) string {
	return fmt.Sprint(status.Ino, status.Size, status.Ctim.Nano())
}

// thisBuild tells the running program from every other, or is empty if it cannot.
// A version would not do, as all builds from one modified checkout share theirs,
// and a digest of the program takes longer than most entries save.
var thisBuild = sync.OnceValue(func() string {
	// Linux gives the running file even after an upgrade has replaced it.
	program := "/proc/self/exe"
	if runtime.GOOS != "linux" {
		program, _ = os.Executable()
	}
	var status unix.Stat_t
	info, ok := debug.ReadBuildInfo()
	if !ok || unix.Stat(program, &status) != nil {
		return ""
	}
	return identity(&status) + info.String()
})
