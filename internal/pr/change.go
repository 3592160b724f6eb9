package pr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/codeowners"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/render"
)

// span is the commits that describe a change.
type span struct {
	// owners is the protected commit whose CODEOWNERS counts.
	owners string
	// onto is the target without the pull request, if that is not owners.
	onto string
	// fork..head is what the author wrote, and before..after what it does to the target.
	fork, head, before, after string
}

// fetch gets each commit that the repository lacks, with all its history, from the ref that holds it.
func (g *Gate) fetch(ctx context.Context, refs map[string]string) error {
	config, shallow := g.Client.Config(), g.Repo.IsShallow(ctx)
	remote := gitrepo.Remote{URL: config.CloneURL(), Token: config.Token}
	missing := func() (commits []string) {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(refs)), func(commit string) bool {
			_, err := g.Repo.Resolve(ctx, commit)
			return err == nil
		})
	}
	if !shallow && len(missing()) == 0 {
		return nil
	}
	err := g.Repo.FetchFrom(ctx, remote, 0, slices.Sorted(maps.Values(refs))...)
	// A ref can lag behind the forge's API, or have moved on.
	if err != nil || len(missing()) > 0 {
		if g.Repo.FetchFrom(ctx, remote, 0, slices.Sorted(maps.Keys(refs))...) == nil {
			return nil
		}
		return cmp.Or(err, fmt.Errorf("%s does not give the commit %v", remote, missing()))
	}
	return nil
}

// spanOfMerge describes what merging head would do to the target as it is now.
func (g *Gate) spanOfMerge(ctx context.Context, tip, head string, f *Facts) (span, error) {
	fork, err := g.Repo.MergeBase(ctx, tip, head)
	s := span{owners: tip, fork: fork, head: head, before: fork, after: head}
	if err != nil || fork == tip {
		return s, err
	}
	merged, err := g.Repo.Merge(ctx, tip, head)
	if errors.Is(err, gitrepo.ErrConflict) {
		f.Notes = append(f.Notes, "the change conflicts with its target, so it was compared with the commit that it started from")
		return s, nil
	}
	s.before, s.after = tip, merged
	return s, err
}

// readChange takes from git all that the forge does not have to assert.
func (g *Gate) readChange(ctx context.Context, s span, pull forge.Pull, f *Facts) error {
	owners, err := codeowners.AtCommit(ctx, codeowners.Dialect(g.Client.Config().Kind), g.Repo, s.owners)
	if err != nil {
		return err
	}
	if err := g.readFiles(ctx, s, owners, f); err != nil {
		return err
	}
	if err := g.readClaims(ctx, s, pull, f); err != nil {
		return err
	}
	settings := g.Policy.Cluster.Settings()
	opts := render.Options{Settings: settings, URLs: []string{g.Client.Config().CloneURL()}, Branch: pull.Target, CacheDir: g.CacheDir}
	opts.Origin = gitrepo.Remote{URL: g.Client.Config().CloneURL(), Token: g.Client.Config().Token}
	renderings, err := g.readObjects(ctx, s, opts, f)
	if err != nil {
		return err
	}
	f.addObjectOwners(owners, renderings.Before)
	return f.addUnjudged(ctx, g.Policy.Cluster)
}

// readObjects renders both sides of a change whose files are known, and compares them.
func (g *Gate) readObjects(ctx context.Context, s span, opts render.Options, f *Facts) (*render.Comparison, error) {
	before, err := g.render(ctx, s.before, opts)
	if err != nil {
		return nil, err
	}
	opts.Previous, opts.Proposed = before, true
	after, err := g.render(ctx, s.after, opts)
	if err != nil {
		return nil, err
	}
	var changed []string
	for _, change := range f.Changes {
		changed = append(changed, change.Path, cmp.Or(change.OldPath, change.Path))
	}
	renderings := render.Compare(before, after, changed)
	f.addObjects(renderings)
	return renderings, nil
}

func (g *Gate) readFiles(ctx context.Context, s span, owners *codeowners.File, f *Facts) error {
	for _, skipped := range owners.Skipped {
		f.Notes = append(f.Notes, fmt.Sprintf("%s:%d has no effect: %s", owners.Path, skipped.Line, skipped.Reason))
	}
	// Where the target has renamed a file, the merge changes a path that the author never touched.
	seen := map[gitrepo.Change]bool{}
	for _, ends := range slices.Compact([][2]string{{s.fork, s.head}, {s.before, s.after}}) {
		changes, err := g.Repo.Diff(ctx, ends[0], ends[1])
		if err != nil {
			return err
		}
		for _, change := range changes {
			if !seen[change] {
				seen[change], f.Changes = true, append(f.Changes, owned(change, owners))
			}
		}
	}
	return nil
}

func owned(change gitrepo.Change, file *codeowners.File) bundles.Change {
	c := bundles.Change{Path: change.Path, OldPath: change.OldPath, Status: change.Status, Owners: []string{}}
	for _, path := range slices.Compact([]string{change.Path, cmp.Or(change.OldPath, change.Path)}) {
		for _, group := range ownerGroups(file, path) {
			c.OwnerGroups = append(c.OwnerGroups, group)
			for _, owner := range group.Owners {
				if !slices.Contains(c.Owners, owner) {
					c.Owners = append(c.Owners, owner)
				}
			}
		}
	}
	return c
}

func (g *Gate) readClaims(ctx context.Context, s span, pull forge.Pull, f *Facts) error {
	commits, err := g.Repo.Claims(ctx, s.fork, s.head)
	f.Claimed = bundles.Claimed{Title: pull.Title, Body: pull.Body, Labels: pull.Labels, Trailers: map[string][]string{}}
	for _, commit := range commits {
		if author := (bundles.CommitAuthor{Name: commit.AuthorName, Email: commit.AuthorEmail}); !slices.Contains(f.Claimed.CommitAuthors, author) {
			f.Claimed.CommitAuthors = append(f.Claimed.CommitAuthors, author)
		}
		for _, trailer := range commit.Trailers {
			f.Claimed.Trailers[trailer[0]] = append(f.Claimed.Trailers[trailer[0]], trailer[1])
		}
	}
	return err
}
