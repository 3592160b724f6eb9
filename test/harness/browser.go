//go:build e2e

package harness

import (
	"context"
	"testing"

	"github.com/chromedp/chromedp"
)

// Browser starts a headless Chromium, and returns the context of its tab.
func Browser(t testing.TB) context.Context {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(Tool(t, "chromium")), chromedp.NoSandbox, chromedp.WSURLReadTimeout(Patience))
	ctx, timeUp := context.WithTimeout(context.Background(), 3*Patience)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); quit(); timeUp() })
	return ctx
}
