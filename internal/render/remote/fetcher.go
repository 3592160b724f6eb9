// Package remote fetches the charts and kustomize bases that the policy lists.
//
// A [Fetcher] is the renderer's only way to the network. It holds every URL,
// redirects included, against the policy's list before it connects, and answers
// anything else with an [*UnlistedError]. Charts are cached by digest.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
)

const (
	maxDownloadBytes = 64 << 20
	maxIndexBytes    = 256 << 20

	chartsSetting = "render.chartRepositories"
	basesSetting  = "render.bases"
)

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

// Fetcher fetches what its lists allow. It must be closed.
type Fetcher struct {
	// Charts and Bases are the URL prefixes that may be fetched.
	Charts, Bases []string
	// CacheDir may be empty, for no cache.
	CacheDir string

	mu       sync.Mutex
	answers  map[string]func() (any, error)
	cleanups []func() error
}

// once makes each request one time, so that all roots see the same answer.
func once[T any](f *Fetcher, key string, fetch func() (T, error)) (T, error) {
	f.mu.Lock()
	if f.answers == nil {
		f.answers = map[string]func() (any, error){}
	}
	answer, ok := f.answers[key]
	if !ok {
		answer = sync.OnceValues(func() (any, error) { return fetch() })
		f.answers[key] = answer
	}
	f.mu.Unlock()
	value, err := answer()
	return value.(T), err
}

func (f *Fetcher) onClose(cleanup func() error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cleanups = append(f.cleanups, cleanup)
}

// Close removes what was cloned.
func (f *Fetcher) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var errs []error
	for _, cleanup := range slices.Backward(f.cleanups) {
		errs = append(errs, cleanup())
	}
	f.cleanups, f.answers = nil, nil
	return errors.Join(errs...)
}

// guard is a transport that refuses a request before anything is sent.
type guard func(*url.URL) error

func (g guard) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := g(req.URL); err != nil {
		return nil, err
	}
	return http.DefaultTransport.RoundTrip(req)
}

func only(prefixes []string, setting string) guard {
	return func(u *url.URL) error {
		if Listed(prefixes, u.String()) {
			return nil
		}
		return &UnlistedError{Display(u.String()), setting}
	}
}

func get(ctx context.Context, allow guard, address string, limit int64) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, fmt.Errorf("%s is not a URL", Display(address))
	}
	resp, err := (&http.Client{Transport: allow}).Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("fetch %s: %w", Display(address), failed.Err)
	} else if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("fetch %s: %s", Display(address), resp.Status)
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than %d MiB", Display(address), limit>>20)
	}
	return data, err
}

// Display gives a URL without the parts that may hold a credential.
func Display(address string) string {
	address, _, _ = strings.Cut(address, "?")
	scheme, rest, ok := strings.Cut(address, "://")
	host, _, _ := strings.Cut(rest, "/")
	if at := strings.LastIndexByte(host, '@'); ok && at >= 0 && scheme != "ssh" {
		return scheme + "://" + rest[at+1:]
	}
	return address
}
