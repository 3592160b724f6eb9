//go:build e2e

package routing

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/test/harness"
)

func evaluate[T any](ctx context.Context, t *testing.T, script string) T {
	t.Helper()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](script))
	releasetest.Check(t, err)
	return value
}

// inspect reads the open page as a desktop in light and a phone in dark. With
// SCREENSHOTS set to a folder, it leaves a picture of each there.
func inspect(ctx context.Context, t *testing.T, name string, says ...string) {
	t.Helper()
	for _, look := range []struct {
		scheme, background string
		width              int64
	}{{"dark", "rgb(17, 20, 24)", 375}, {"light", "rgb(245, 246, 248)", 1100}} {
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}})
		releasetest.Check(t, err)
		releasetest.Check(t, chromedp.Do(ctx, chromedp.EmulateViewport(look.width, 600)))
		if got := evaluate[string](ctx, t, "getComputedStyle(document.body).backgroundColor"); got != look.background {
			t.Errorf("%s in %s has the background %s", name, look.scheme, got)
		}
		if over := evaluate[int](ctx, t, "document.documentElement.scrollWidth - innerWidth"); over > 0 {
			t.Errorf("%s is %d pixels too wide for %d", name, over, look.width)
		}
		if dir := os.Getenv("SCREENSHOTS"); dir != "" {
			picture, err := chromedp.Run(ctx, chromedp.FullScreenshot(100))
			releasetest.Check(t, err)
			harness.WriteFile(t, filepath.Join(dir, name+"-"+look.scheme+".png"), string(picture))
		}
	}
	holds(t, name, evaluate[string](ctx, t, "document.body.innerText"), says...)
	const foreign = `document.scripts.length + document.images.length + performance.getEntriesByType('resource').filter(r => !r.name.startsWith(location.origin)).length`
	if n := evaluate[int](ctx, t, foreign); n > 0 {
		t.Errorf("%s has %d scripts, images or outside resources", name, n)
	}
}

func (l loop) pages(t *testing.T) {
	l.Policy.Write(t, "policy/cluster/who.rego", "# METADATA\n# title: Who\n# custom: {kinds: [Pod], fix: Ask.}\npackage remit.cluster.who\n\nviolation contains {\"msg\": \"no\"} if input.review.userInfo.username == \"bob\"\n")
	l.Policy.Push(t, "Ask who")
	l.Server.AwaitLog(t, "build failed")
	ctx := harness.Browser(t)
	follow := func(steps ...chromedp.Action[chromedp.Void]) {
		t.Helper()
		_, err := chromedp.RunResponse(ctx, steps...)
		releasetest.Check(t, err)
	}
	link := func(text string) chromedp.Action[chromedp.Void] {
		return chromedp.Click(`//a[contains(., "` + text + `")]`)
	}

	follow(chromedp.Navigate(l.Server.URL))
	inspect(ctx, t, "teams", "shop 3 refused", "Deployment shop/single refused no-host-network prod", "search 1 refused")
	follow(link("Deployment shop/single"))
	inspect(ctx, t, "denial", "The merge stands", "git revert", "13 hostNetwork: true", "author alice", "approved by carol", "Delivered: channel shop")
	if got := evaluate[string](ctx, t, "document.querySelector('pre .minus').textContent"); got != "13      hostNetwork: true" {
		t.Errorf("the marked line is %q", got)
	}

	follow(link("Denials"))
	follow(chromedp.SendKeys(`input[name="rule"]`, "grace"), chromedp.Click("form button"))
	inspect(ctx, t, "denials", "2 denials", "Deployment search/index exempted grace")
	follow(link("Deployment search/index"))
	follow(link("See what the release changed"))
	inspect(ctx, t, "release", "Changes since stable/", "changed cluster rule grace")
	follow(chromedp.Navigate(l.Server.URL + "/denials/" + l.Await(t, "Deployment shop/api", api.DenialResolved, api.SeverityRefused).ID))
	inspect(ctx, t, "resolved", "Resolved: fixed by commit", "Reach the node's <!channel> @carol")

	follow(link("Rules"))
	releasetest.Check(t, chromedp.Do(ctx, chromedp.Click("#grace summary")))
	inspect(ctx, t, "rules", "Cluster gate", "Forge gate", "deny no-host-network", "It has no state")
	follow(link("Releases"))
	inspect(ctx, t, "releases", "serving", "Failed builds", "cluster/who.rego:6", "input.review.userInfo.username")
	follow(link("Fleet"))
	inspect(ctx, t, "fleet", "prod current")
	follow(chromedp.Navigate(l.Server.URL + "/denials/%3Cimg%20src=x%3E"))
	inspect(ctx, t, "missing", "There is no such record")
}
