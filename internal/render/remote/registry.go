package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry"
	orasremote "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
)

const chartLayer = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

func (f *Fetcher) registryChart(ctx context.Context, ref ChartRef) ([]byte, error) {
	address := strings.TrimSuffix(strings.TrimRight(ref.Repository, "/")+"/"+ref.Name, "/")
	if !Listed(f.Charts, address) {
		return nil, &UnlistedError{Display(address), chartsSetting}
	}
	data, err := f.pull(ctx, address, ref)
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", ref, err)
	}
	return data, nil
}

func (f *Fetcher) pull(ctx context.Context, address string, ref ChartRef) ([]byte, error) {
	repo, err := f.connect(address)
	if err != nil {
		return nil, err
	}
	reference, err := chooseTag(ctx, repo, ref)
	if err != nil {
		return nil, err
	}
	data, err := f.cached(ref.Digest, func() ([]byte, error) {
		_, data, err := oras.FetchBytes(ctx, repo, reference, oras.DefaultFetchBytesOptions)
		return data, err
	})
	if err != nil {
		return nil, err
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal(data, &manifest); err != nil {
		return nil, fmt.Errorf("bad manifest: %w", err)
	}
	for _, layer := range manifest.Layers {
		if layer.MediaType == chartLayer && layer.Size <= maxDownloadBytes {
			return f.cached(layer.Digest.String(), func() ([]byte, error) { return content.FetchAll(ctx, repo, layer) })
		}
	}
	return nil, fmt.Errorf("the artifact holds no chart of up to %d MiB", maxDownloadBytes>>20)
}

// connect prepares anonymous access. The registry may send the client elsewhere
// for a token or a blob, and any other host has to be listed too.
func (f *Fetcher) connect(address string) (*orasremote.Repository, error) {
	repo, err := orasremote.NewRepository(strings.TrimPrefix(address, "oci://"))
	if err != nil {
		return nil, err
	}
	host := repo.Reference.Host()
	name := (&url.URL{Host: host}).Hostname()
	repo.PlainHTTP = name == "localhost" || net.ParseIP(name).IsLoopback()
	allow := guard(func(u *url.URL) error {
		if u.Host == host || Listed(f.Charts, u.String()) {
			return nil
		}
		return &UnlistedError{u.Scheme + "://" + u.Host, chartsSetting}
	})
	repo.Client = &auth.Client{Client: &http.Client{Transport: allow}, Cache: auth.NewCache()}
	return repo, nil
}

// chooseTag picks a manifest. A tag cannot hold "+", so Helm writes "_" for it.
func chooseTag(ctx context.Context, repo *orasremote.Repository, ref ChartRef) (string, error) {
	if ref.Digest != "" || ref.Tag != "" {
		return cmp.Or(ref.Digest, ref.Tag), nil
	}
	filter, err := regexp.Compile(ref.TagFilter)
	if err != nil {
		return "", fmt.Errorf("semverFilter: %w", err)
	}
	tags, err := registry.Tags(ctx, repo)
	if err != nil {
		return "", err
	}
	var versions []string
	for _, tag := range tags {
		if filter.MatchString(tag) {
			versions = append(versions, strings.ReplaceAll(tag, "_", "+"))
		}
	}
	i := choose(versions, ref.Version)
	if i < 0 {
		return "", fmt.Errorf("none of the registry's %d tags is that version", len(tags))
	}
	return strings.ReplaceAll(versions[i], "+", "_"), nil
}
