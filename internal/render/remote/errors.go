package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render/rendered"
)

// The lists in remit.yaml that allow a URL.
const (
	ChartsSetting  = "render.chartRepositories"
	BasesSetting   = "render.bases"
	SourcesSetting = "render.sources"
)

// GapFor gives the gap that an error of a [Fetcher] leaves, for the caller to describe. It reports false for any other error.
func GapFor(err error) (rendered.Gap, bool) {
	if unlisted, ok := errors.AsType[*UnlistedError](err); ok {
		return rendered.Gap{Hint: unlisted.Hint(), Fetch: rendered.Fetch{URL: unlisted.URL, Host: Host(unlisted.URL), Setting: unlisted.Setting}}, true
	}
	if failed, ok := errors.AsType[*FetchError](err); ok {
		return rendered.Gap{Hint: failed.Hint, Fetch: rendered.Fetch{URL: failed.URL, Host: Host(failed.URL), Failure: failed.Reason}}, true
	}
	return rendered.Gap{}, false
}

// UnlistedError is a URL that the policy does not allow to be fetched.
type UnlistedError struct {
	URL string
	// Setting is the list in remit.yaml that would allow it.
	Setting string
}

func (e *UnlistedError) Error() string { return e.URL + " is not listed in the policy" }

// Hint names the setting that would allow the URL.
func (e *UnlistedError) Hint() string {
	return fmt.Sprintf("add %s to %s in remit.yaml", e.URL, e.Setting)
}

// FetchError is a listed URL that could not be fetched. It holds no credential.
type FetchError struct {
	URL string
	// Reason is the same for all that failed in the same way at one host.
	Reason string
	// Hint is the next step, if one is known.
	Hint string
}

func (e *FetchError) Error() string { return "fetch " + e.URL + ": " + e.Reason }

// statusError is an HTTP answer other than 200. What the server wrote in its body is never shown.
type statusError int

func (s statusError) Error() string { return fmt.Sprintf("%d %s", int(s), http.StatusText(int(s))) }

// A query can hold the signature of a download link.
var queryInText = regexp.MustCompile(`(://[^\s"'?]*)\?[^\s"']*`)

// explain turns any error of a fetch of address into one of the two that the package returns.
func (f *Fetcher) explain(address string, err error) error {
	if err == nil {
		return nil
	}
	if unlisted, ok := errors.AsType[*UnlistedError](err); ok {
		return unlisted
	}
	if errors.Is(err, context.Canceled) {
		return err
	}
	failed := &FetchError{URL: Display(address), Hint: diag.Hint(err)}
	contacted, _ := f.mirrored(address) // The error is err, if there is one.
	response, answered := errors.AsType[*errcode.ErrorResponse](err)
	transport, unanswered := errors.AsType[*url.Error](err)
	switch {
	case answered:
		err = statusError(response.StatusCode)
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		err = statusError(http.StatusUnauthorized)
	case errors.Is(err, errdef.ErrNotFound):
		err = statusError(http.StatusNotFound)
	case unanswered:
		err = withoutAddress(transport.Err)
		failed.Hint = cmp.Or(failed.Hint, "check the network, or name a mirror in render.mirrors or "+mirrorsVariable)
	}
	if status, _ := errors.AsType[statusError](err); status == http.StatusUnauthorized || status == http.StatusForbidden {
		failed.Hint = cmp.Or(failed.Hint, credentialsHint(contacted))
	}
	failed.Reason = f.redact(err.Error())
	if contacted != "" && contacted != address {
		failed.Reason = "from its mirror at " + cmp.Or(Host(contacted), "a local path") + ": " + failed.Reason
	}
	return failed
}

// withoutAddress words a network error so that it is the same for every host.
func withoutAddress(err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("looking up the host: " + lookup.Err)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Err
	}
	return err
}

func credentialsHint(address string) string {
	return fmt.Sprintf("give credentials that may read it, as a line %s=USER:PASSWORD in %s", Host(address), credentialsVariable)
}

func (f *Fetcher) redact(text string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	slices.SortFunc(f.secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range f.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return queryInText.ReplaceAllString(text, "$1")
}
