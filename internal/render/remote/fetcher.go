// Package remote fetches the charts, kustomize bases, git repositories and OCI
// artifacts that the policy lists.
//
// A [Fetcher] is the renderer's only way to the network. It answers a URL that
// is not listed with an [*UnlistedError], and a fetch that fails with a
// [*FetchError]. It follows a listed host to another only where a digest proves
// the content, and then sends no credentials and enters no private network.
// Credentials come from the environment and the user's own configuration, never
// from the repository being rendered, and no error shows them.
//
// A [Repository] brings the same credentials to the registry that holds Remit's own bundles.
package remote

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/remit/remit/internal/cachedir"
)

const (
	maxDownloadBytes = 64 << 20
	maxIndexBytes    = 256 << 20
)

// Fetcher fetches what its lists allow. It is safe for concurrent use, and must be closed.
type Fetcher struct {
	// Charts, Bases and Sources are the URL prefixes that may be fetched.
	Charts, Bases, Sources []string
	// Mirrors maps a URL prefix to the one that is contacted in its place. REMIT_MIRRORS adds to it.
	Mirrors map[string]string
	// CacheDir may be empty, for no cache.
	CacheDir string
	// Untrusted is the folder of the repository being rendered, from which no credential is read.
	Untrusted string

	// isPublic replaces the function of that name in tests, whose servers are all on loopback.
	isPublic func(netip.AddrPort) bool

	mu       sync.Mutex
	answers  map[string]func() (any, error)
	cleanups []func() error
	// secrets holds every credential that was handed out, to keep it out of errors.
	secrets []string
	// down holds the hosts that did not answer, so that each costs one timeout.
	down map[string]error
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

// Close removes what was cloned, and closes the connections.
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

var sha256Form = regexp.MustCompile(`^(?i)(?:sha256:)?([0-9a-f]{64})$`)

// cached gives the content with that digest. What the cache holds is verified
// like a download, so a damaged or planted entry is fetched again. The download
// is told whether there is a digest to prove what it brings.
func (f *Fetcher) cached(digest string, download func(proven bool) ([]byte, error)) ([]byte, error) {
	match := sha256Form.FindStringSubmatch(digest)
	if match == nil {
		return download(false)
	}
	digest = strings.ToLower(match[1])
	// Sources with the same content take turns, so that the second finds it in the cache. A failure is not shared.
	turn, _ := once(f, "turn "+digest, func() (*sync.Mutex, error) { return new(sync.Mutex), nil })
	turn.Lock()
	defer turn.Unlock()
	cache := cachedir.Open(f.CacheDir)
	if data, ok := cache.GetByDigest(digest); ok {
		return data, nil
	}
	data, err := download(true)
	if err != nil {
		return nil, err
	}
	if got := digestOf(data); got != digest {
		return nil, fmt.Errorf("the download has digest %s, but was published as %s", got, digest)
	}
	cache.PutByDigest(data)
	return data, nil
}

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
