package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
)

// complete adds the dependencies that a local chart does not carry, as "helm
// dependency build" would. One that may not be fetched is taken off the list.
func (l *loader) complete(ctx context.Context, c *chart, dir string, nesting int) error {
	list, lock := ChartFile, "Chart.lock"
	if _, legacy := c.files["requirements.yaml"]; legacy {
		list, lock = "requirements.yaml", "requirements.lock"
	}
	doc := c.document(list)
	declared := nested.List(doc.Value, "dependencies")
	if len(declared) == 0 {
		return nil
	}
	carried, kept := l.carried(c), []any{}
	for i, dependency := range declared {
		if !carried[nested.Text(dependency, "name")] {
			at := rendered.In(path.Join(c.dir, list), doc)("dependencies", strconv.Itoa(i))
			sub, err := l.dependency(ctx, pinned(dependency, c.document(lock).Value), dir, at, nesting)
			if err != nil {
				return err
			}
			if sub == nil {
				l.incomplete = true
				continue
			}
			for name, data := range sub.files {
				c.files[path.Join("charts", "dependency-"+strconv.Itoa(i), name)] = data
			}
		}
		kept = append(kept, dependency)
	}
	if len(kept) == len(declared) {
		return nil
	}
	// Helm reads these as text, even where they look like numbers.
	var versions struct{ Version, AppVersion string }
	_ = yaml.Unmarshal(c.files[list], &versions)
	shorter := nested.Merge(nested.Map(doc.Value), map[string]any{"dependencies": kept, "version": versions.Version, "appVersion": versions.AppVersion})
	var err error
	c.files[list], err = json.Marshal(shorter)
	return err
}

// carried gives the names of the charts in the charts folder.
func (l *loader) carried(c *chart) map[string]bool {
	names := map[string]bool{}
	for name, data := range c.files {
		if unpacked, _ := path.Match("charts/[^_.]*/"+ChartFile, name); unpacked {
			names[nested.Text(c.document(name).Value, "name")] = true
		} else if packed, _ := path.Match("charts/[^_.]*.tgz", name); packed {
			if sub, err := l.unpack(data); err == nil {
				names[nested.Text(sub.document(ChartFile).Value, "name")] = true
			}
		}
	}
	return names
}

// pinned gives a dependency at the version that the lock file records.
func pinned(dependency, lock any) remote.ChartRef {
	ref := remote.ChartRef{Repository: nested.Text(dependency, "repository"), Name: nested.Text(dependency, "name")}
	for _, entry := range append([]any{dependency}, nested.List(lock, "dependencies")...) {
		version := nested.Get(entry, "version")
		if version != nil && nested.Text(entry, "name") == ref.Name && nested.Text(entry, "repository") == ref.Repository {
			ref.Version = fmt.Sprint(version)
		}
	}
	return ref
}

func (l *loader) dependency(ctx context.Context, ref remote.ChartRef, dir string, at rendered.Position, nesting int) (*chart, error) {
	var sub *chart
	var err error
	switch relative, isLocal := strings.CutPrefix(ref.Repository, "file://"); {
	case isLocal && path.IsAbs(relative):
		err = fmt.Errorf("%s leads out of the repository", ref.Repository)
	case isLocal:
		sub, err = l.local(ctx, dir+"/"+relative, nesting+1)
	case ref.Repository == "":
		err = fmt.Errorf("the dependency %s has no repository, and is not in the charts folder", ref.Name)
	case !strings.Contains(ref.Repository, "://"):
		l.gaps = append(l.gaps, rendered.Gap{
			Position: at, What: "the chart " + ref.Name + " from the repository called " + ref.Repository, Hint: "give the repository's URL",
		})
	default:
		sub, err = l.remote(ctx, ref, at)
	}
	if err != nil && nesting == 0 {
		err = diag.At(at, err)
	}
	return sub, err
}
