package helm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/yamldoc"
)

const (
	// ChartFile marks a folder as a chart.
	ChartFile = "Chart.yaml"

	maxChartBytes = 100 << 20
	// Each file counts as at least this much, which also bounds their number.
	fileOverhead = 4 << 10
	maxNesting   = 10
)

// chart is a chart's files by their path in it.
type chart struct {
	files map[string][]byte
	// dir is the chart's folder or archive in the source. It is empty for a remote chart.
	dir    string
	packed bool
	// defaults holds the files that were merged in place of values.yaml, if any were.
	defaults []Layer
}

// loader puts one chart together.
type loader struct {
	Runner
	fsys       tree.FS
	size       int
	gaps       []rendered.Gap
	incomplete bool
}

// load gives nil for a chart that may not be fetched.
func (l *loader) load(ctx context.Context, release Release) (c *chart, err error) {
	if release.Remote != nil {
		c, err = l.remote(ctx, *release.Remote, rendered.Position{})
	} else {
		c, err = l.local(ctx, release.Path, 0)
	}
	if c == nil || err != nil {
		return nil, err
	}
	if release.Live && release.Remote == nil {
		l.noteLookups(c)
	}
	return c, l.replaceDefaults(c, release)
}

func (l *loader) spend(size int) error {
	if l.size += size + fileOverhead; l.size > maxChartBytes {
		return fmt.Errorf("the chart is larger than %d MiB", maxChartBytes>>20)
	}
	return nil
}

func (l *loader) remote(ctx context.Context, ref remote.ChartRef, by rendered.Position) (*chart, error) {
	data, err := l.Fetcher.Chart(ctx, ref)
	if gap, ok := remote.GapFor(err); ok {
		gap.Position, gap.What, gap.Source = by, "the remote chart "+ref.String(), ref.Address()
		l.gaps = append(l.gaps, gap)
		return nil, nil //nolint:nilnil // The gap says it.
	}
	if err != nil {
		return nil, err
	}
	return l.unpack(data)
}

func (l *loader) local(ctx context.Context, name string, nesting int) (*chart, error) {
	if nesting > maxNesting {
		return nil, fmt.Errorf("the dependencies of %s form a cycle, or nest more than %d deep", l.fsys.Origin(path.Clean(name)), maxNesting)
	}
	if tree.Is(l.fsys, name, tree.File) {
		data, err := tree.Read(l.fsys, name)
		if err != nil {
			return nil, err
		}
		return l.unpack(data)
	}
	dir, err := tree.Folder(l.fsys, name)
	if err != nil {
		return nil, err
	}
	c := &chart{files: map[string][]byte{}, dir: l.fsys.Origin(dir)}
	if err := l.copy(c, dir, "."); err != nil {
		return nil, err
	}
	if _, ok := c.files[ChartFile]; !ok {
		return nil, fmt.Errorf("%s has no %s", c.dir, ChartFile)
	}
	return c, l.complete(ctx, c, dir, nesting)
}

// copy reads a folder into the chart. Links become what they lead to, so helm follows none.
func (l *loader) copy(c *chart, dir, into string) error {
	return tree.Walk(l.fsys, dir, func(name string, _ tree.Kind) error {
		target := path.Join(into, tree.Rel(name, dir))
		resolved, kind, err := tree.Resolve(l.fsys, name)
		if err = errors.Join(err, l.spend(0)); err != nil {
			return err
		}
		switch {
		case kind == tree.Submodule:
			l.gaps = append(l.gaps, rendered.SubmoduleGap(l.fsys.Origin(name)))
		case kind == tree.Dir && resolved != name && strings.Count(target, "/") > 10*maxNesting:
			return fmt.Errorf("%s: links form a cycle", name)
		case kind == tree.Dir && resolved != name:
			return l.copy(c, resolved, target)
		case kind == tree.File:
			c.files[target], err = l.fsys.ReadFile(resolved)
			return errors.Join(err, l.spend(len(c.files[target])))
		}
		return nil
	})
}

func (l *loader) unpack(archive []byte) (*chart, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, fmt.Errorf("the chart is not an archive: %w", err)
	}
	c := &chart{files: map[string][]byte{}, packed: true}
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return c, nil
		} else if err != nil {
			return nil, fmt.Errorf("read the chart's archive: %w", err)
		}
		if err := l.spend(int(min(header.Size, maxChartBytes))); err != nil {
			return nil, err
		}
		_, name, _ := strings.Cut(strings.ReplaceAll(header.Name, `\`, "/"), "/")
		// Helm applies .helmignore to a folder, but not to an archive.
		if name = path.Clean(name); header.FileInfo().IsDir() || name == "." || name == ".helmignore" {
			continue
		}
		if _, twice := c.files[name]; twice || !fs.ValidPath(name) {
			return nil, fmt.Errorf("the chart's archive holds the path %q twice, or outside its folder", header.Name)
		}
		if c.files[name], err = io.ReadAll(entries); err != nil {
			return nil, fmt.Errorf("read the chart's archive: %w", err)
		}
	}
}

// replaceDefaults merges the files that Flux packs in place of values.yaml.
func (l *loader) replaceDefaults(c *chart, release Release) (err error) {
	if len(release.Defaults) == 0 {
		return nil
	}
	from := l.fsys
	if release.Remote != nil {
		files := map[string]tree.Content{}
		for name, data := range c.files {
			files[name] = tree.Content{Data: data}
		}
		from = tree.NewVirtual(files)
	}
	merged := map[string]any{}
	for _, name := range release.Defaults {
		layer, err := ReadValues(from, name)
		if err != nil && (!release.IgnoreMissingFiles || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
		if release.Remote != nil {
			layer.Locate = nil
		}
		merged, c.defaults = nested.Merge(merged, layer.Data), append(c.defaults, layer)
	}
	c.files["values.yaml"], err = json.Marshal(merged)
	return err
}

var lookupCall = regexp.MustCompile(`\{\{[^}]*\blookup\s`)

func (l *loader) noteLookups(c *chart) {
	var found []rendered.Gap
	for name, data := range c.files {
		if at := lookupCall.FindIndex(data); at != nil && strings.Contains(name, "templates/") {
			found = append(found, rendered.Gap{
				Position: rendered.Position{File: path.Join(c.dir, name), Line: 1 + bytes.Count(data[:at[1]-1], []byte("\n"))},
				What:     "what the chart renders when lookup finds an object in the cluster",
				Hint:     "pass the value in the release's values instead",
				Digest:   string(data),
			})
		}
	}
	slices.SortFunc(found, func(a, b rendered.Gap) int { return strings.Compare(a.File, b.File) })
	l.gaps = append(l.gaps, found...)
}

// document parses one of the chart's files. Helm reports a broken one.
func (c *chart) document(name string) *yamldoc.Document {
	if docs, err := yamldoc.Parse(c.files[name]); err == nil && len(docs) > 0 {
		return docs[0]
	}
	return &yamldoc.Document{}
}
