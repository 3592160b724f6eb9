//go:build e2e

package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

// Tab is a page in a headless Chromium.
type Tab struct{ ctx context.Context }

// OpenTab starts the browser at an address.
func OpenTab(t testing.TB, address string) Tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(Tool(t, "chromium")), chromedp.NoSandbox, chromedp.WSURLReadTimeout(Patience))
	ctx, timeUp := context.WithTimeout(context.Background(), 5*Patience)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); quit(); timeUp() })
	tab := Tab{ctx}
	tab.Evaluate(t, "true") // The browser lives as long as the context of its first step, which must not be a load's.
	tab.Visit(t, address)
	return tab
}

func (tab Tab) load(t testing.TB, step chromedp.Action[chromedp.Void]) {
	t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, Patience)
	defer cancel()
	if _, err := chromedp.RunResponse(ctx, step); err != nil {
		t.Fatal(err)
	}
}

// click loads what an element leads to. A script finds it, because chromedp's own copy of a page goes stale after Back.
func (tab Tab) click(t testing.TB, element string) {
	t.Helper()
	if tab.Evaluate(t, element+"?.checkVisibility()") != "true" {
		t.Fatalf("%s is not to be seen in:\n%s", element, tab.Evaluate(t, "document.body.innerText"))
	}
	tab.load(t, chromedp.Evaluate[chromedp.Void](element+".click()"))
}

// Visit loads an address.
func (tab Tab) Visit(t testing.TB, address string) {
	t.Helper()
	tab.load(t, chromedp.Navigate(address))
}

// Follow clicks the first link that holds the text.
func (tab Tab) Follow(t testing.TB, text string) {
	t.Helper()
	tab.click(t, fmt.Sprintf("[...document.links].find(a => a.textContent.includes(%q))", text))
}

// Press clicks the first button in sight that holds the text.
func (tab Tab) Press(t testing.TB, text string) {
	t.Helper()
	tab.click(t, fmt.Sprintf("[...document.querySelectorAll('button')].find(b => b.checkVisibility() && b.textContent.includes(%q))", text))
}

// ForgetCookies signs the browser out of every site.
func (tab Tab) ForgetCookies(t testing.TB) {
	t.Helper()
	if _, err := chromedp.Call(tab.ctx, network.ClearBrowserCookies, cdp.Empty{}); err != nil {
		t.Fatal(err)
	}
}

// Search puts the text in the search box, and submits it.
func (tab Tab) Search(t testing.TB, text string) {
	t.Helper()
	tab.Evaluate(t, fmt.Sprintf("document.querySelector('nav input').value = %q", text))
	tab.click(t, "document.querySelector('nav button')")
}

// Filter opens one of the filters' menus, and picks the choice with that text.
func (tab Tab) Filter(t testing.TB, name, text string) {
	t.Helper()
	tab.Evaluate(t, fmt.Sprintf("document.querySelector('#filter-%s').open = true", name))
	tab.click(t, fmt.Sprintf("[...document.querySelectorAll('#filter-%s a')].find(a => a.textContent == %q)", name, text))
}

// Back presses the browser's Back button, and waits for the earlier page.
func (tab Tab) Back(t testing.TB) {
	t.Helper()
	from := tab.Evaluate(t, "location.href")
	tab.Evaluate(t, "history.back()")
	Eventually(t, "the page before "+from, func() error {
		there, err := chromedp.Run(tab.ctx, chromedp.Evaluate[bool](fmt.Sprintf("location.href != %q && document.readyState == 'complete'", from)))
		if err == nil && !there {
			return errors.New("it has not loaded")
		}
		return err
	})
}

// Evaluate returns the value of a script's expression, as text.
func (tab Tab) Evaluate(t testing.TB, expression string) string {
	t.Helper()
	value, err := chromedp.Run(tab.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// Inspect reads the page as a phone in dark and as a desktop in light, and expects each text
// on it. With SCREENSHOTS set to a folder, it leaves a picture of each there.
func (tab Tab) Inspect(t testing.TB, name string, says ...string) {
	t.Helper()
	tab.lookAt(t, name, "dark", "rgb(17, 20, 24)", 375)
	tab.lookAt(t, name, "light", "rgb(245, 246, 248)", 1100)
	text := strings.Join(strings.Fields(tab.Evaluate(t, "document.body.innerText")), " ")
	for _, part := range says {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", name, part, text)
		}
	}
	const foreign = `document.scripts.length + document.images.length + performance.getEntriesByType('resource').filter(r => !r.name.startsWith(location.origin)).length`
	if count := tab.Evaluate(t, foreign); count != "0" {
		t.Errorf("%s has %s scripts, images or outside resources", name, count)
	}
}

func (tab Tab) lookAt(t testing.TB, name, scheme, background string, width int64) {
	t.Helper()
	_, err := chromedp.Call(tab.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	if err = errors.Join(err, chromedp.Do(tab.ctx, chromedp.EmulateViewport(width, 600))); err != nil {
		t.Fatal(err)
	}
	if got := tab.Evaluate(t, "getComputedStyle(document.body).backgroundColor"); got != background {
		t.Errorf("%s in %s has the background %s", name, scheme, got)
	}
	if over := tab.Evaluate(t, "Math.max(0, document.documentElement.scrollWidth - innerWidth)"); over != "0" {
		t.Errorf("%s is %s pixels too wide for %d", name, over, width)
	}
	if dir := os.Getenv("SCREENSHOTS"); dir != "" {
		picture, err := chromedp.Run(tab.ctx, chromedp.FullScreenshot(100))
		if err != nil {
			t.Fatal(err)
		}
		WriteFile(t, filepath.Join(dir, name+"-"+scheme+".png"), string(picture))
	}
}
