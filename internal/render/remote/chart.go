package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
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
		fetch := f.repositoryChart
		if strings.HasPrefix(ref.Repository, "oci://") {
			fetch = f.registryChart
		}
		data, err := fetch(ctx, ref)
		return data, f.explain(ref.Address(), err)
	})
}

type indexEntry struct {
	Version, Digest string
	URLs            []string
}

func (f *Fetcher) repositoryChart(ctx context.Context, ref ChartRef) ([]byte, error) {
	if !Listed(f.Charts, ref.Repository) {
		return nil, &UnlistedError{strings.TrimRight(Display(ref.Repository), "/"), ChartsSetting}
	}
	d := download{Fetcher: f, from: Display(ref.Repository), prefixes: f.Charts, setting: ChartsSetting}
	base, _ := parse(ref.Repository)
	base = base.JoinPath("index.yaml")
	charts, err := once(f, "index "+base.String(), func() (map[string][]indexEntry, error) { return d.index(ctx, base.String()) })
	if err != nil {
		return nil, err
	}
	var versions []string
	for _, entry := range charts[ref.Name] {
		versions = append(versions, entry.Version)
	}
	i := choose(versions, ref.Version)
	if i < 0 || len(charts[ref.Name][i].URLs) == 0 {
		return nil, errors.New("the repository has no such chart or version")
	}
	entry := charts[ref.Name][i]
	location, err := url.Parse(entry.URLs[0])
	if err != nil {
		return nil, errors.New("the index gives a bad URL")
	}
	return f.cached(entry.Digest, func(proven bool) ([]byte, error) {
		d.proven = proven
		return d.get(ctx, base.ResolveReference(location).String(), maxDownloadBytes)
	})
}

func (d download) index(ctx context.Context, address string) (map[string][]indexEntry, error) {
	data, err := d.get(ctx, address, maxIndexBytes)
	if err != nil {
		return nil, err
	}
	var index struct{ Entries map[string][]indexEntry }
	if err := yaml.Unmarshal(data, &index); err != nil {
		return nil, errors.New("its index.yaml is not a chart repository's index")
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
