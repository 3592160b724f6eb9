package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/retry"

	"github.com/remit/remit/internal/diag"
)

// Repository is a repository of a registry that the user named, whose artifacts are
// each one gzipped archive. It has the credentials of a [Fetcher], and no list: as for
// docker, the registry says where its tokens come from. It is safe for concurrent use.
type Repository struct {
	address   string
	transport *http.Transport
	untrusted string

	mu sync.Mutex
	// reading is kept between pulls for its token, and dropped after a failure so that credentials are read again.
	reading *session
}

// NewRepository checks an address of the form oci://HOST/NAME, and contacts nothing. Loopback is reached over
// plain HTTP unless the transport has authorities of its own. No credential is read from the folder untrusted.
func NewRepository(address string, transport *http.Transport, untrusted string) (*Repository, error) {
	const hint = "write it as oci://registry.example.com/acme/policy, in lower case and with no tag; credentials go in " + credentialsVariable
	_, name, _ := strings.Cut(strings.TrimRight(address, "/"), "://")
	if reference, err := registry.ParseReference(name); err != nil || reference.Reference != "" {
		return nil, diag.WithHint(errors.New("the registry's address is not a host and a repository alone"), hint)
	}
	transport = transport.Clone()
	transport.DisableCompression = true // A digest is that of the gzipped bytes.
	return &Repository{address: "oci://" + name, transport: transport, untrusted: untrusted}, nil
}

func (r *Repository) String() string { return r.address }

func (r *Repository) open(ctx context.Context, useMirrors bool) (*session, error) {
	s, address := &session{Fetcher: &Fetcher{Untrusted: r.untrusted}}, r.address
	if !useMirrors {
		_, _ = once(s.Fetcher, "mirrors", func() (map[string]string, error) { return nil, nil }) // This settles them as none.
	}
	contacted, err := s.mirrored(address)
	if config := r.transport.TLSClientConfig; contacted == address && config != nil && config.RootCAs != nil {
		address = strings.Replace(address, "oci://", "https://", 1)
	}
	if err == nil {
		err = s.connect(ctx, address)
	}
	if err != nil {
		return nil, err
	}
	client := s.Client.(*auth.Client)
	client.Client = &http.Client{Transport: &retry.Transport{Base: r.transport, Policy: func() retry.Policy { return retries }}}
	client.BlockedRealmPrefixes = nil // The library's own list, which keeps credentials from link-local and metadata addresses.
	return s, nil
}

// Pull gives the archive under a tag, and the digest of its manifest. If that digest is
// known already, the archive is nil. For a tag that does not exist the error is [fs.ErrNotExist].
func (r *Repository) Pull(ctx context.Context, tag, known string, maxBytes int64) (archive []byte, digest string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reading == nil {
		if r.reading, err = r.open(ctx, true); err != nil {
			return nil, "", err
		}
	}
	if archive, digest, err = r.reading.pullArchive(ctx, tag, known, maxBytes); err != nil {
		err, r.reading = r.reading.describe("pull", r.address, tag, err), nil
	}
	return archive, digest, err
}

// PullFromOrigin is [Repository.Pull] from where [Repository.Push] writes, and never from a mirror.
func (r *Repository) PullFromOrigin(ctx context.Context, tag string, maxBytes int64) ([]byte, error) {
	s, err := r.open(ctx, false)
	if err != nil {
		return nil, err
	}
	archive, _, err := s.pullArchive(ctx, tag, "", maxBytes)
	return archive, s.describe("pull", r.address, tag, err)
}

func (s *session) pullArchive(ctx context.Context, tag, known string, maxBytes int64) ([]byte, string, error) {
	// This is a HEAD request, which registries do not count against a quota of pulls.
	found, err := s.Resolve(ctx, tag)
	if err != nil || found.Digest.String() == known {
		return nil, known, err
	}
	_, raw, err := oras.FetchBytes(ctx, s.Repository, found.Digest.String(), oras.DefaultFetchBytesOptions)
	if err != nil {
		return nil, "", err
	}
	var manifest ocispec.Manifest
	if json.Unmarshal(raw, &manifest) != nil || len(manifest.Layers) != 1 || manifest.Layers[0].MediaType != ocispec.MediaTypeImageLayerGzip {
		return nil, "", errors.New("the artifact is not one gzipped archive")
	}
	if manifest.Layers[0].Size > maxBytes {
		return nil, "", fmt.Errorf("the artifact is over %d MiB", maxBytes>>20)
	}
	archive, err := content.FetchAll(ctx, s.Repository, manifest.Layers[0])
	return archive, found.Digest.String(), err
}

// Push stores archives by their tags. It moves no tag before all of them are stored.
func (r *Repository) Push(ctx context.Context, archives map[string][]byte, annotations map[string]string) error {
	s, err := r.open(ctx, false)
	if err != nil {
		return err
	}
	tags := slices.Sorted(maps.Keys(archives))
	manifests := map[string]ocispec.Descriptor{}
	for _, tag := range tags {
		if manifests[tag], err = s.pushArchive(ctx, archives[tag], annotations); err != nil {
			return s.describe("push", r.address, tag, err)
		}
	}
	for _, tag := range tags {
		if err := s.Tag(ctx, manifests[tag], tag); err != nil {
			return s.describe("push", r.address, tag, err)
		}
	}
	return nil
}

// pushArchive writes the form that OPA documents for a bundle: an image manifest with an empty configuration and one layer.
func (s *session) pushArchive(ctx context.Context, archive []byte, annotations map[string]string) (ocispec.Descriptor, error) {
	layer, err := oras.PushBytes(ctx, s.Repository, ocispec.MediaTypeImageLayerGzip, archive)
	if err != nil {
		return layer, err
	}
	return oras.PackManifest(ctx, s.Repository, oras.PackManifestVersion1_0, ocispec.MediaTypeImageConfig,
		oras.PackManifestOptions{Layers: []ocispec.Descriptor{layer}, ManifestAnnotations: annotations})
}

// describe words an error as [Fetcher.explain] does, with no credential and nothing that the registry wrote.
func (s *session) describe(verb, address, tag string, err error) error {
	failed, ok := errors.AsType[*FetchError](s.explain(address, s.withCause(err)))
	if !ok {
		return err
	}
	cause := errors.New(failed.Reason)
	switch {
	case errors.Is(err, errdef.ErrNotFound):
		cause, failed.Hint = notFound{}, "check the repository's name and --channel, and that a release was published there"
	case strings.Contains(failed.Hint, mirrorsVariable):
		failed.Hint = "check the registry's address, and that it is running; --ca-file names a private authority"
	case s.PlainHTTP && failed.Reason == statusError(http.StatusBadRequest).Error():
		failed.Hint = "it was asked over plain HTTP; if it serves TLS, name its authority with --ca-file"
	case verb == "push":
		failed.Hint = strings.Replace(failed.Hint, "may read it", "may write to it", 1)
	}
	return diag.WithHint(fmt.Errorf("%s %s:%s: %w", verb, address, tag, cause), cmp.Or(failed.Hint, diag.Hint(err)))
}

type notFound struct{}

func (notFound) Error() string        { return "the registry has no such artifact" }
func (notFound) Is(target error) bool { return target == fs.ErrNotExist }
