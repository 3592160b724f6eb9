// Package render turns a GitOps repository into the objects that its reconcilers would apply.
//
// [OpenDir] or [OpenCommit] gives a [Source], and [Render] its objects by
// cluster, each with its origin. The repository is not trusted: nothing in it is
// executed, no path leaves it, and only what the policy lists is fetched. What
// cannot be followed is in the result as a gap or a failure, and never dropped.
package render

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/remit/remit/internal/cachedir"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/render/helm"
	"github.com/remit/remit/internal/render/kustomize"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/render/unit"
)

// Source is a repository's files at one moment. It must be closed.
type Source struct {
	tree tree.FS
	io.Closer
	// gitDir is where to ask for the repository's remotes. It is empty if there is none.
	gitDir string
	// dir is the folder whose files the repository controls, and onDisk says that they are what is rendered.
	dir    string
	onDisk bool
}

// OpenDir opens a folder. No path may lead out of it.
func OpenDir(dir string) (*Source, error) {
	disk, err := tree.OpenDir(dir)
	if err != nil {
		return nil, err
	}
	source := &Source{tree: disk, Closer: disk, dir: dir, onDisk: true}
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
		source.gitDir = dir
	}
	return source, nil
}

// OpenCommit opens a revision of the git repository at dir, which may be bare. Nothing is checked out.
func OpenCommit(ctx context.Context, dir, revision string) (*Source, error) {
	commit, err := tree.OpenCommit(ctx, dir, revision)
	if err != nil {
		return nil, err
	}
	return &Source{tree: commit, Closer: commit, gitDir: dir, dir: checkoutOf(dir)}, nil
}

func (s *Source) remotes(ctx context.Context) (urls []string) {
	if s.gitDir == "" {
		return nil
	}
	out, _ := gitrepo.Open(s.gitDir).Run(ctx, "config", "--local", "--get-regexp", `^remote\..*\.url$`) // It fails if there is none.
	for line := range strings.Lines(string(out)) {
		_, url, _ := strings.Cut(strings.TrimSpace(line), " ")
		urls = append(urls, url)
	}
	return urls
}

// DefaultCacheDir gives the usual place for fetched charts, or "" if the user has no cache folder.
func DefaultCacheDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "remit", "charts")
}

// renderer is one call of [Render].
type renderer struct {
	Options
	env      unit.Env
	files    *inventory
	identity *identity
	// branches gives the branches that a checkout stands for when none is named.
	branches   func() []string
	followsTag atomic.Bool
	// builtAhead holds the Kustomizations that have been built ahead of their turn, in any pass.
	builtAhead map[string]bool
}

// Render renders a source. What is wrong with the repository is in the result.
// The error is that of ctx, or says that a build or the repository passed a limit.
func Render(ctx context.Context, source *Source, opts Options) (*Result, error) {
	fetcher := newFetcher(source, opts)
	defer fetcher.Close()
	source = source.edited(opts.Edited)
	if len(opts.Within) == 0 {
		opts.Within = []string{"."}
	}
	if opts.Previous == nil {
		opts.Previous, opts.Proposed = &Result{}, false
	}
	fsys := source.tree
	var blobs *tree.Blobs
	if commit, ok := fsys.(*tree.Commit); ok {
		blobs = commit.Inherit(opts.Previous.blobs)
	} else {
		fsys = tree.Remember(fsys)
	}
	files, err := survey(ctx, fsys, opts)
	if err != nil {
		return nil, err
	}
	// Under a lower memory limit, the headroom would count as a large part of what a build may take.
	if len(files.kustomizations) > 0 && opts.Limits.Memory == 0 {
		headroom()
	}
	r := &renderer{Options: opts, files: files, builtAhead: map[string]bool{}, branches: sync.OnceValue(func() []string { return source.branches(ctx) })}
	runner := helm.Runner{Program: opts.Helm, Fetcher: fetcher, Limits: opts.Limits}
	r.env = unit.Env{
		Tree: fsys, Top: r.top(fsys), Memo: unit.NewMemo(opts.Previous.builds), Tracks: r.tracks,
		Sources: r.sources(fetcher, source),
		Helm:    runner, Clusters: opts.Settings.Clusters,
		Kustomize: kustomize.Builder{Fetcher: fetcher, Cache: cachedir.Open(opts.CacheDir, source.dir)},
	}
	defer r.env.Memo.Finish()
	r.identity = r.newIdentity(func() []string { return source.remotes(ctx) })
	r.env.Own = r.identity.owns

	entries, err := r.entries(ctx)
	if err != nil {
		return nil, err
	}
	x, err := r.expand(ctx, entries)
	if err != nil {
		return nil, err
	}
	result := r.result(entries, x)
	if blobs != nil {
		result.blobs, result.parsed = blobs, parsedFiles{files.byName, files.texts}
	}
	if opts.Suggest {
		result.Name = source.name(source.remotes(ctx))
		result.Lookalikes = r.lookalikes(result.Gaps, result.Name)
	}
	return result, nil
}

// Commit renders a revision of the git repository at dir.
func Commit(ctx context.Context, dir, revision string, opts Options) (*Result, error) {
	source, err := OpenCommit(ctx, dir, revision)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return Render(ctx, source, opts)
}

func (r *renderer) tracks(ref string) bool {
	if ref == "" || ref == "HEAD" {
		return true
	}
	if r.Tag != "" && (ref == r.Tag || ref == "refs/tags/"+r.Tag) {
		return true
	}
	// Anybody could push a tag of that name where there is no gate, so a change cannot be the first to rely on it.
	if branch, named := strings.CutPrefix(ref, "refs/tags/remit/"); named && (!r.Proposed || r.Previous.followsTag) && r.tracks("refs/heads/"+branch) {
		r.followsTag.Store(true)
		return true
	}
	branch := strings.TrimPrefix(ref, "refs/heads/")
	return branch == r.Branch || r.Branch == "" && (branch == "main" || branch == "master" || slices.Contains(r.branches(), branch))
}

func (r *renderer) result(entries []*entry, x *expansion) *Result {
	result := &Result{
		Clusters: r.clusters(entries, x), Unknown: append(x.surveyed(), x.unknown...), Unreadable: x.unreadable,
		Assumed: r.identity.assumed, builds: r.env.Memo, entries: entries, own: r.identity.own, parts: map[string]bool{}, referred: map[placedKey]bool{},
	}
	result.Own, result.top = slices.Sorted(maps.Keys(r.identity.named)), r.env.Top
	result.followsTag = r.followsTag.Load()
	plain := map[string]bool{}
	for _, e := range entries {
		for _, name := range e.files {
			plain[name] = true
		}
	}
	for _, f := range r.files.list {
		if plain[f.name] {
			result.Skipped += len(f.Skipped)
			if len(f.Items) == 0 {
				result.objectless = append(result.objectless, f.name)
			}
			continue
		}
		if result.parts[f.name] = true; !x.read[f.name] && len(f.Items) > 0 {
			result.Unused = append(result.Unused, f.name)
		}
	}
	result.otherValues = r.files.otherValues()
	for at := range x.index.answers {
		result.referred[at], result.referred[placedKey{Key: at.Key}] = true, true
	}
	for _, cluster := range result.Clusters {
		cluster.Incomplete = incomplete(cluster.Name, result.Unknown)
	}
	result.listUnknown()
	return result
}

// listUnknown fills in the gaps and the failures, each once however many clusters and units share it.
func (r *Result) listUnknown() {
	r.Gaps, r.Failures = nil, nil
	for _, u := range r.Unknown {
		if u.Failure != nil {
			r.Failures = append(r.Failures, *u.Failure)
		}
	}
	r.Failures = distinct(r.Failures, Failure.Error)
	gaps := slices.DeleteFunc(slices.Clone(r.Unknown), func(u *Unknown) bool { return u.Failure != nil })
	for _, u := range distinct(gaps, (*Unknown).identity) {
		r.Gaps = append(r.Gaps, u.Gap)
	}
	slices.SortStableFunc(r.Gaps, func(a, b Gap) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
}

// identity is the same for two gaps that are one to the reader. A base that
// several units build has each of its gaps once, whereas each unit has its own.
func (u *Unknown) identity() [3]string {
	if u.isElsewhere() {
		return [3]string{u.Position.String(), u.What}
	}
	return [3]string{u.Position.String(), u.What, u.Unit.String()}
}

func distinct[T any, K comparable](list []T, key func(T) K) []T {
	seen := map[K]bool{}
	return slices.DeleteFunc(list, func(item T) bool {
		repeated := seen[key(item)]
		seen[key(item)] = true
		return repeated
	})
}
