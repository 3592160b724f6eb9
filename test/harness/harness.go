// Package harness runs Remit and the real programs around it for end-to-end tests.
//
// Programs come from PATH, and a missing one fails the test. Servers listen on
// loopback and are stopped when the test ends; a failed test prints their logs.
// Nothing here waits for a fixed time: use [Eventually].
package harness

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience is how long anything may take on a slow, loaded machine.
const Patience = 2 * time.Minute

// Tool returns the path of a program on PATH.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%v; 'make e2e' installs the programs that these tests need", err)
	}
	return path
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out))), err
})

// Path returns the absolute path of something in this repository, such as "test/gitops".
func Path(t testing.TB, name string) string {
	t.Helper()
	root, err := moduleRoot()
	if err != nil {
		t.Fatalf("finding the repository: %v", err)
	}
	return filepath.Join(root, filepath.FromSlash(name))
}

var buildRemit = sync.OnceValues(func() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	// A fixed place lets Go skip the link when nothing has changed.
	binary := filepath.Join(root, "bin", "test", "remit")
	build := exec.Command("go", "build", "-o", binary, "./cmd/remit")
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return binary, nil
})

// RemitBinary returns the path of remit, built from this checkout.
func RemitBinary(t testing.TB) string {
	t.Helper()
	binary, err := buildRemit()
	if err != nil {
		t.Fatalf("building remit: %v", err)
	}
	return binary
}

var givenAddresses sync.Map

// FreeAddr returns a loopback host:port that nothing listens on, and never the same one twice.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		address := listener.Addr().String()
		listener.Close()
		if _, given := givenAddresses.LoadOrStore(address, true); !given {
			return address
		}
	}
}

// Eventually calls check until it returns nil. After [Patience] it fails the test with the last error.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}

// WriteFile writes a file, and makes its folder if need be.
func WriteFile(t testing.TB, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

// ReadFile returns a file's text.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
