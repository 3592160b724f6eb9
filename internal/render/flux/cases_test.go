package flux_test

import (
	"testing"

	"github.com/remit/remit/test/rendertest"
)

func TestMain(m *testing.M) { rendertest.Main(m) }

func TestCases(t *testing.T) { rendertest.Run(t, "testdata/*.txtar", rendertest.StandIn(t)) }
