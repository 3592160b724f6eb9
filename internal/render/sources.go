package render

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/unit"
)

func newFetcher(source *Source, opts Options) *remote.Fetcher {
	listed := opts.Settings.Render
	return &remote.Fetcher{
		Charts: listed.ChartRepositories, Bases: listed.Bases, Sources: listed.Sources, Mirrors: listed.Mirrors,
		CacheDir: opts.CacheDir, Untrusted: source.dir,
	}
}

func (r *renderer) sources(fetcher *remote.Fetcher, source *Source) unit.Sources {
	return unit.Sources{
		Packed: func(url string) (string, bool) {
			for _, artifact := range r.Settings.Render.Artifacts {
				if strings.EqualFold(strings.TrimRight(artifact.URL, "/"), strings.TrimRight(url, "/")) {
					return artifact.Path, true
				}
			}
			return "", false
		},
		Own: func(ctx context.Context, wanted remote.Source) (*remote.Files, error) {
			return fetcher.Own(ctx, wanted, source.gitDir, r.Origin)
		},
		Other: fetcher.Source,
	}
}

// checkoutOf gives the work tree that belongs to a git directory, or else that directory.
func checkoutOf(gitDir string) string {
	if filepath.Base(gitDir) == ".git" {
		return filepath.Dir(gitDir)
	}
	return gitDir
}

// branches gives the branch that is checked out in a folder, and the default branch of its origin.
func (s *Source) branches(ctx context.Context) (names []string) {
	if !s.onDisk || s.gitDir == "" {
		return nil
	}
	for name, prefix := range map[string]string{"HEAD": "refs/heads/", "refs/remotes/origin/HEAD": "refs/remotes/origin/"} {
		out, _ := gitrepo.Open(s.gitDir).Run(ctx, "symbolic-ref", "--quiet", name) // It fails if there is none.
		if branch, ok := strings.CutPrefix(strings.TrimSpace(string(out)), prefix); ok {
			names = append(names, branch)
		}
	}
	return names
}

// moved lists the refs that a change makes a root follow. They were rendered as they are
// now, but whoever can push to one decides from then on what the cluster applies.
func (c *Comparison) moved() (changes []UnknownChange) {
	packed := map[string]bool{}
	for _, root := range c.before.roots {
		for _, followed := range root.Follows {
			packed[followed.Source] = packed[followed.Source] || followed.Packed
		}
	}
	for _, cluster := range c.After.Clusters {
		for _, root := range cluster.Roots {
			var known []rendered.Followed
			if earlier := c.before.roots[idOf(root)]; earlier != nil {
				known = slices.Clone(earlier.Follows)
			}
			for _, followed := range root.Follows {
				same := func(other rendered.Followed) bool { return other.Source == followed.Source }
				// An artifact that was packed from this repository before is as good as its branch.
				if packed[followed.Source] || slices.ContainsFunc(known, same) || c.isLeftover(root) {
					continue
				}
				known = append(known, followed)
				followed.Unit = root.Unit
				changes = append(changes, UnknownChange{After: &Unknown{Gap: followed.Gap, Cluster: root.Cluster, Root: root}})
			}
		}
	}
	return changes
}
