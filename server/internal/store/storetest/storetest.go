// Package storetest gives a test a database of its own: SQLite, or a real
// PostgreSQL under the e2e build tag. So one suite runs on both.
//
// To take part, a package needs a file with that tag whose TestMain calls [harness.Main].
package storetest

import (
	"testing"

	"github.com/remit/remit/server/internal/store"
	"github.com/remit/remit/test/harness"
)

// Open returns an empty database, which is closed when the test ends.
func Open(t testing.TB) *store.Store {
	t.Helper()
	return Opener(t)()
}

// Opener makes an empty database, and returns a function that connects to it anew, as another process would.
func Opener(t testing.TB) func() *store.Store {
	t.Helper()
	dir, address := t.TempDir(), harness.Database(t)
	return func() (db *store.Store) {
		t.Helper()
		var err error
		if address != "" {
			db, err = store.OpenPostgres(t.Context(), address, "")
		} else {
			db, err = store.OpenSQLite(t.Context(), dir)
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { db.Close() })
		return db
	}
}
