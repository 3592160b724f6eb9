package remote

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"go.yaml.in/yaml/v3"
)

// ChartRef names a chart in a repository or an OCI registry.
type ChartRef struct {
	// Repository is an http, https or oci URL. In a registry, Name is appended to it.
	Repository, Name string
	// Version is a version or a range. Empty means the newest.
	Version string
	// Tag and Digest select an OCI manifest directly. TagFilter narrows the tags that Version chooses from.
	Tag, Digest, TagFilter string
}

func (c ChartRef) String() string {
	return strings.TrimSpace(c.Address() + " " + cmp.Or(c.Digest, c.Version, c.Tag))
}

// Address names the chart without its version.
func (c ChartRef) Address() string {
	return strings.TrimSuffix(strings.TrimRight(Display(c.Repository), "/")+"/"+c.Name, "/")
}

// Chart gives a chart's archive.
func (f *Fetcher) Chart(ctx context.Context, ref ChartRef) ([]byte, error) {
	return once(f, fmt.Sprintf("chart %#v", ref), func() ([]byte, error) {
		if strings.HasPrefix(ref.Repository, "oci://") {
			return f.registryChart(ctx, ref)
		}
		return f.repositoryChart(ctx, ref)
	})
}

type indexEntry struct {
	Version, Digest string
	URLs            []string
}

func (f *Fetcher) repositoryChart(ctx context.Context, ref ChartRef) ([]byte, error) {
	if !Listed(f.Charts, ref.Repository) {
		return nil, &UnlistedError{Display(ref.Repository), chartsSetting}
	}
	base, _ := parse(ref.Repository)
	base = base.JoinPath("index.yaml")
	charts, err := once(f, "index "+base.String(), func() (map[string][]indexEntry, error) { return f.index(ctx, base.String()) })
	if err != nil {
		return nil, err
	}
	var versions []string
	for _, entry := range charts[ref.Name] {
		versions = append(versions, entry.Version)
	}
	i := choose(versions, ref.Version)
	if i < 0 || len(charts[ref.Name][i].URLs) == 0 {
		return nil, fmt.Errorf("chart %s: the repository has no such chart or version", ref)
	}
	entry := charts[ref.Name][i]
	location, err := url.Parse(entry.URLs[0])
	if err != nil {
		return nil, fmt.Errorf("chart %s: the index gives a bad URL", ref)
	}
	return f.cached(entry.Digest, func() ([]byte, error) {
		return get(ctx, only(f.Charts, chartsSetting), base.ResolveReference(location).String(), maxDownloadBytes)
	})
}

func (f *Fetcher) index(ctx context.Context, address string) (map[string][]indexEntry, error) {
	data, err := get(ctx, only(f.Charts, chartsSetting), address, maxIndexBytes)
	if err != nil {
		return nil, err
	}
	var index struct{ Entries map[string][]indexEntry }
	if err := yaml.Unmarshal(data, &index); err != nil {
		return nil, fmt.Errorf("%s is not a chart repository's index: %w", Display(address), err)
	}
	return index.Entries, nil
}

// choose gives the position of the version that equals wanted, or else of the newest in its range, or -1.
func choose(versions []string, wanted string) int {
	if i := slices.Index(versions, wanted); i >= 0 {
		return i
	}
	allowed, err := semver.NewConstraint(cmp.Or(wanted, "*"))
	if err != nil {
		return -1
	}
	best := -1
	var newest *semver.Version
	for i, text := range versions {
		if v, err := semver.NewVersion(text); err == nil && allowed.Check(v) && (newest == nil || v.GreaterThan(newest)) {
			best, newest = i, v
		}
	}
	return best
}

var sha256Form = regexp.MustCompile(`^[0-9a-f]{64}$`)

// cached gives the content with that digest. What the cache holds is verified
// like a download, so a damaged or planted entry is fetched again.
func (f *Fetcher) cached(digest string, download func() ([]byte, error)) ([]byte, error) {
	digest = strings.ToLower(strings.TrimPrefix(digest, "sha256:"))
	if !sha256Form.MatchString(digest) {
		return download()
	}
	file := filepath.Join(f.CacheDir, "sha256", digest)
	if f.CacheDir != "" {
		if data, err := os.ReadFile(file); err == nil && digestOf(data) == digest {
			return data, nil
		}
	}
	data, err := download()
	if err != nil {
		return nil, err
	}
	if got := digestOf(data); got != digest {
		return nil, fmt.Errorf("the download has digest %s, but was published as %s", got, digest)
	}
	// A cache that cannot be written costs only time.
	if f.CacheDir != "" && os.MkdirAll(filepath.Dir(file), 0o700) == nil {
		_ = os.WriteFile(file, data, 0o600)
	}
	return data, nil
}

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
