//go:build e2e

package harness

import (
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
)

// shared is the PostgreSQL that all of a package's tests use.
var shared struct {
	sync.Mutex
	inMain   bool
	server   *Postgres
	cleanups []func()
}

// Main runs a package's tests, and then stops the server behind [Database].
func Main(m *testing.M) {
	shared.inMain = true
	m.Run()
	for _, cleanup := range slices.Backward(shared.cleanups) {
		cleanup()
	}
}

// Database returns the URL, password included, of a new PostgreSQL database.
func Database(t testing.TB) string {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if !shared.inMain {
		t.Fatal("this package needs a TestMain, under the e2e tag, that calls harness.Main")
	}
	if shared.server == nil {
		shared.server = StartPostgres(outliving{t}, "max_connections=300", "fsync=off")
	}
	return strings.Replace(shared.server.NewDatabase(t), "remit@", url.UserPassword("remit", PostgresPassword).String()+"@", 1)
}

// outliving leaves a test's cleanups to [Main].
type outliving struct{ testing.TB }

func (outliving) Cleanup(cleanup func()) { shared.cleanups = append(shared.cleanups, cleanup) }
func (outliving) Failed() bool           { return false }
