//go:build !e2e

package harness

import "testing"

// Database returns "", which means SQLite. Under the e2e build tag it returns the URL of a new PostgreSQL database.
func Database(testing.TB) string { return "" }
