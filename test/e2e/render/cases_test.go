//go:build e2e

package render_test

import (
	"testing"

	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/rendertest"
)

// The renderer's own tests run these cases with a stand-in for helm.
func TestTheRenderersCasesHoldWithTheRealHelm(t *testing.T) {
	for _, glob := range []string{"testdata/*.txtar", "*/testdata/*.txtar"} {
		rendertest.Run(t, harness.Path(t, "internal/render")+"/"+glob, "helm")
	}
}
