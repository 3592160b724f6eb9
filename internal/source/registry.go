package source

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/render/remote"
)

// transferTimeout bounds the reading or the writing of one whole release.
const transferTimeout = 5 * time.Minute

// Registry is a repository of an OCI registry that holds each channel's newest
// release, under the tags CHANNEL-cluster and CHANNEL-forge. Nothing that it gives is verified yet.
type Registry struct {
	repository *remote.Repository
}

// IsRegistry reports whether an address names a registry rather than a server or a folder.
func IsRegistry(address string) bool { return strings.HasPrefix(strings.ToLower(address), "oci://") }

// OpenRegistry checks an address, and makes no request. The authorities are as for [Connect].
func OpenRegistry(address string, authorities []byte) (*Registry, error) {
	transport, err := newTransport(authorities)
	if err != nil {
		return nil, err
	}
	checkout := ""
	if _, err := os.Stat(".git"); err == nil {
		checkout = "." // A pull request could have put a file of credentials here.
	}
	repository, err := remote.NewRepository(address, transport, checkout)
	if err != nil {
		return nil, err
	}
	return &Registry{repository}, nil
}

func (r *Registry) String() string { return r.repository.String() }

func tagOf(channel string, gate bundles.Gate) string { return channel + "-" + string(gate) }

// follow has a client take one gate's bundle from the registry.
func (r *Registry) follow(options *bundles.ClientOptions) {
	tag := tagOf(options.Channel, options.Gate)
	options.Server = r.String() + ":" + tag
	options.Download = func(ctx context.Context, etag string) ([]byte, string, error) {
		return r.repository.Pull(ctx, tag, etag, bundles.MaxArchiveBytes)
	}
}

// Read returns what a channel's tags hold. An archive is nil if its tag does not exist.
func (r *Registry) Read(ctx context.Context, channel string) (archives api.Archives, err error) {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	read := func(gate bundles.Gate) ([]byte, error) {
		archive, err := r.repository.PullFromOrigin(ctx, tagOf(channel, gate), bundles.MaxArchiveBytes)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return archive, err
	}
	if archives.Cluster, err = read(bundles.GateCluster); err == nil {
		archives.Forge, err = read(bundles.GateForge)
	}
	return archives, err
}

// Write makes a release its channel's newest. The same release always gives the same digests.
func (r *Registry) Write(ctx context.Context, release bundles.Info, archives api.Archives) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	annotations := map[string]string{
		ocispec.AnnotationVersion: strconv.FormatUint(release.Sequence, 10),
		ocispec.AnnotationCreated: time.UnixMilli(int64(release.Sequence)).UTC().Format(time.RFC3339),
	}
	if release.Commit != "" {
		annotations[ocispec.AnnotationRevision] = release.Commit
	}
	return r.repository.Push(ctx, map[string][]byte{
		tagOf(release.Channel, bundles.GateCluster): archives.Cluster, tagOf(release.Channel, bundles.GateForge): archives.Forge,
	}, annotations)
}
