package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/Masterminds/semver/v3"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	orasremote "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/remit/remit/internal/diag"
)

// The second is what Helm wrote before version 3.7.
var chartLayers = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

func (f *Fetcher) registryChart(ctx context.Context, ref ChartRef) ([]byte, error) {
	data, _, err := f.pull(ctx, ref, f.Charts, ChartsSetting, func(layer ocispec.Descriptor) bool { return slices.Contains(chartLayers, layer.MediaType) })
	return data, err
}

// session is the access to one repository of a registry.
type session struct {
	*Fetcher
	*orasremote.Repository
	// origin is the registry's scheme and host.
	origin   *url.URL
	prefixes []string
	setting  string
	// withheld says why credentials that the user may have were not used.
	withheld atomic.Pointer[string]
}

// pull gives the first wanted layer of an artifact, and the digest of its manifest.
func (f *Fetcher) pull(ctx context.Context, ref ChartRef, prefixes []string, setting string, wanted func(ocispec.Descriptor) bool) (data []byte, digest string, err error) {
	if !Listed(prefixes, ref.Address()) {
		return nil, "", &UnlistedError{ref.Address(), setting}
	}
	s := &session{Fetcher: f, prefixes: prefixes, setting: setting}
	if err := s.connect(ctx, ref.Address()); err != nil {
		return nil, "", err
	}
	raw, err := s.manifest(ctx, ref)
	if err != nil {
		return nil, "", s.withCause(err)
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(raw, &manifest); err != nil {
		return nil, "", fmt.Errorf("bad manifest: %w", err)
	}
	i := slices.IndexFunc(manifest.Layers, wanted)
	if i < 0 || manifest.Layers[i].Size > maxDownloadBytes {
		return nil, "", fmt.Errorf("the artifact holds no layer of the right type and of up to %d MiB", maxDownloadBytes>>20)
	}
	layer := manifest.Layers[i]
	data, err = f.cached(layer.Digest.String(), func(bool) ([]byte, error) { return content.FetchAll(ctx, s.Repository, layer) })
	return data, "sha256:" + digestOf(raw), s.withCause(err)
}

func (s *session) withCause(err error) error {
	response, answered := errors.AsType[*errcode.ErrorResponse](err)
	refused := errors.Is(err, auth.ErrBasicCredentialNotFound) ||
		answered && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden)
	if why := s.withheld.Load(); refused && why != nil {
		return diag.WithHint(err, *why)
	}
	return err
}

// connect prepares access to the registry, or to its mirror. It uses plain HTTP
// only for loopback, and for a mirror that is written with http://.
func (s *session) connect(ctx context.Context, address string) error {
	u, err := s.contact(address)
	if err != nil {
		return err
	}
	if s.Repository, err = orasremote.NewRepository(u.Host + u.Path); err != nil {
		return err
	}
	s.origin = &url.URL{Scheme: "https", Host: s.Reference.Host()}
	if s.PlainHTTP = u.Scheme == "http" || u.Scheme == "oci" && isLoopback(u); s.PlainHTTP {
		s.origin.Scheme = "http"
	}
	credential, passedOver, err := s.registryCredential(ctx, &url.URL{Scheme: s.origin.Scheme, Host: u.Host})
	if passedOver != nil {
		s.withheld.Store(new(passedOver.Error() + "; " + credentialsHint(u.String())))
	}
	s.Client = &auth.Client{
		Client: &http.Client{Transport: roundTripper(s.roundTrip)}, Cache: auth.NewCache(), Header: http.Header{"User-Agent": {"remit"}},
		Credential:           auth.StaticCredential(u.Host, credential),
		BlockedRealmPrefixes: []netip.Prefix{}, // Fetcher.send checks the address as it connects.
	}
	return err
}

// Docker Hub is one service with several hosts.
const (
	dockerHub       = "registry-1.docker.io"
	dockerHubTokens = "https://auth.docker.io"
)

// byDigest matches a request whose answer the caller holds against the digest in it.
var byDigest = regexp.MustCompile(`^/v2/.+/(blobs|manifests)/sha256:[0-9a-f]{64}$`)

// roundTrip lets a request leave the registry only for a token, for content under a digest, or to a listed host.
func (s *session) roundTrip(req *http.Request) (*http.Response, error) {
	if sameOrigin(req.URL, s.origin) {
		return s.send(req)
	}
	first := req
	for first.Response != nil {
		first = first.Response.Request
	}
	listed := Listed(s.prefixes, req.URL.String()) || s.origin.Host == dockerHub && Listed([]string{dockerHubTokens}, req.URL.String())
	// Apart from the link to the next page of tags, only a request for a token starts at another host.
	forToken := req == first && !strings.HasSuffix(req.URL.Path, "/tags/list")
	proven := sameOrigin(first.URL, s.origin) && byDigest.MatchString(first.URL.Path)
	elsewhere := &UnlistedError{req.URL.Scheme + "://" + req.URL.Host, s.setting}
	switch {
	case forToken && listed:
		return s.send(req)
	case req.Method != http.MethodGet, !forToken && !proven && !listed:
		// The body of a POST holds the credentials.
		return nil, elsewhere
	case forToken && req.Header.Get("Authorization") != "":
		s.withheld.Store(new("the registry's tokens come from another host, which got no credentials; to trust it with them, " +
			(&UnlistedError{Display(req.URL.String()), s.setting}).Hint()))
	}
	anonymous := req.Clone(req.Context())
	anonymous.Header.Del("Authorization")
	anonymous.Header.Del("Referer")
	return s.send(anonymous)
}

// manifest fetches the manifest that ref selects. A tag cannot hold "+", so Helm writes "_" for it.
func (s *session) manifest(ctx context.Context, ref ChartRef) ([]byte, error) {
	fetch := func(reference string) ([]byte, error) {
		_, data, err := oras.FetchBytes(ctx, s.Repository, strings.ReplaceAll(reference, "+", "_"), oras.DefaultFetchBytesOptions)
		return data, err
	}
	if ref.Digest != "" || ref.Tag != "" {
		return s.cached(ref.Digest, func(bool) ([]byte, error) { return fetch(cmp.Or(ref.Digest, ref.Tag)) })
	}
	// An exact version spares the list of tags, which can run to many pages.
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(ref.Version, "v")); err == nil && ref.TagFilter == "" {
		if data, err := fetch(ref.Version); !errors.Is(err, errdef.ErrNotFound) {
			return data, err
		}
	}
	filter, err := regexp.Compile(ref.TagFilter)
	if err != nil {
		return nil, fmt.Errorf("semverFilter: %w", err)
	}
	tags, err := registry.Tags(ctx, s.Repository)
	if err != nil {
		return nil, err
	}
	var versions []string
	for _, tag := range tags {
		if filter.MatchString(tag) {
			versions = append(versions, strings.ReplaceAll(tag, "_", "+"))
		}
	}
	i := choose(versions, ref.Version)
	if i < 0 {
		return nil, fmt.Errorf("none of the registry's %d tags is that version", len(tags))
	}
	return fetch(versions[i])
}
