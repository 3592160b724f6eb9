//go:build e2e

package denials

import (
	"testing"

	"github.com/remit/remit/test/harness"
)

// Under this tag the package's tests run again, on PostgreSQL.
func TestMain(m *testing.M) { harness.Main(m) }
