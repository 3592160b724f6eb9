package remote

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/remit/remit/internal/render/tree"
)

const (
	maxArtifactBytes = 256 << 20
	// Each file counts as at least this much, which also bounds their number.
	fileOverhead = 1 << 10
)

// artifact gives the files of an OCI artifact. As for Flux, they are in its first layer unless the source selects one.
func (f *Fetcher) artifact(ctx context.Context, source Source) (*Files, error) {
	ref := ChartRef{Repository: source.URL, TagFilter: source.TagFilter}
	switch {
	case strings.HasPrefix(source.Ref, "sha256:"):
		ref.Digest = source.Ref
	case strings.HasPrefix(source.Ref, Semver) || strings.ContainsAny(source.Ref, "*<>=^~ "):
		ref.Version = strings.TrimPrefix(source.Ref, Semver)
	default:
		ref.Tag = cmp.Or(source.Ref, source.defaultRef())
	}
	return once(f, fmt.Sprintf("artifact %#v", source), func() (*Files, error) {
		archive, digest, err := f.pull(ctx, ref, f.Sources, SourcesSetting, func(layer ocispec.Descriptor) bool {
			return source.Layer == "" || layer.MediaType == source.Layer
		})
		var files map[string]tree.Content
		if err == nil {
			files, err = extract(archive)
		}
		if err != nil {
			return nil, f.explain(ref.Address(), err)
		}
		return &Files{FS: tree.NewVirtual(files), Revision: digest, Pinned: ref.Digest != ""}, nil
	})
}

// extract reads the plain files of a gzipped tar archive into memory. Like source-controller, it leaves links out.
func extract(archive []byte) (map[string]tree.Content, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, fmt.Errorf("the artifact is not a gzipped archive: %w", err)
	}
	files, left := map[string]tree.Content{}, int64(maxArtifactBytes)
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files, checkShape(files)
		} else if err != nil {
			return nil, fmt.Errorf("read the artifact: %w", err)
		}
		if left -= min(header.Size, maxArtifactBytes) + fileOverhead; left < 0 {
			return nil, fmt.Errorf("the artifact unpacks to more than %d MiB", maxArtifactBytes>>20)
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		name := path.Clean(header.Name)
		if !fs.ValidPath(name) || name == "." {
			return nil, fmt.Errorf("the artifact holds the path %q, which leads out of it", header.Name)
		}
		data, err := io.ReadAll(entries)
		if err != nil {
			return nil, fmt.Errorf("read the artifact: %w", err)
		}
		files[name] = tree.Content{Data: data}
	}
}

func checkShape(files map[string]tree.Content) error {
	for name := range files {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if _, isFile := files[dir]; isFile {
				return fmt.Errorf("the artifact holds %q as both a file and a folder", dir)
			}
		}
	}
	return nil
}
