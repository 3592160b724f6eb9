package attribute

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/codeowners"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/server/internal/isolate"
	"github.com/remit/remit/server/internal/store"
)

const (
	// maxCommits and maxReleases are how far back a search goes.
	maxCommits  = 5000
	maxReleases = 500
	// walkedCommits are tried one by one. Beyond them the search takes growing steps.
	walkedCommits  = 32
	walkedReleases = 4
	heldRenders    = 2 * walkedCommits
)

// Inquiry is a run of searches that share one fetch of each repository, and what they rendered
// and were told by the forge. It is not safe for concurrent use.
type Inquiry struct {
	*Finder
	mirrors  map[*repository]*mirror
	renders  *lru.Cache[renderKey, *snapshot]
	renderer *isolate.Renderer
	previous map[renderKey]*render.Result // By a key without a commit.
}

// mirror is a repository as it was just fetched.
type mirror struct {
	*gitrepo.Repo
	client   forge.Client
	err      error
	main     string // The default branch, once the forge has been asked.
	landings map[string]landing
	owners   map[string]*codeowners.File
}

type renderKey struct {
	repository             *repository
	branch, policy, commit string
}

// snapshot is a repository rendered at one commit.
type snapshot struct {
	*render.Result
	commit   string
	objects  map[string][]*placed // By kind.
	byKey    map[objectKey]*placed
	previews map[previewKey]*decide.Preview
}

// Begin starts an inquiry. The caller must call [Inquiry.End].
func (f *Finder) Begin() *Inquiry {
	renders, _ := lru.New[renderKey, *snapshot](heldRenders) // It fails for a size below 1.
	return &Inquiry{Finder: f, renderer: isolate.New(f.config.Render), mirrors: map[*repository]*mirror{}, renders: renders, previous: map[renderKey]*render.Result{}}
}

// End stops the process that rendered for the inquiry.
func (q *Inquiry) End() { q.renderer.Close() }

func (q *Inquiry) fetched(ctx context.Context, r *repository) (*mirror, error) {
	m := q.mirrors[r]
	if m == nil {
		m = &mirror{landings: map[string]landing{}, owners: map[string]*codeowners.File{}}
		if m.client, m.err = q.Forge(r.id); m.err == nil {
			m.Repo, m.err = q.mirror(ctx, r, m.client)
		}
		q.mirrors[r] = m
	}
	return m, m.err
}

// policy is the release that a cluster enforced. Its bundle is nil if this server cannot run it.
type policy struct {
	release api.Release
	bundle  *bundles.Bundle
}

func (q *Inquiry) policy(ctx context.Context, active api.ActivePolicy) (policy, error) {
	stored, err := q.db.Release(ctx, api.ReleaseID{Channel: active.Channel, Sequence: active.Sequence})
	if errors.Is(err, store.ErrNotFound) || err == nil && stored.Revisions.Cluster != active.Revision {
		return policy{}, nil
	}
	if err != nil {
		return policy{}, err
	}
	return q.open(ctx, stored)
}

func (q *Inquiry) open(ctx context.Context, stored api.Release) (policy, error) {
	pair, err := q.releases.Open(ctx, stored)
	if err != nil && !errors.Is(err, store.ErrUnavailable) && ctx.Err() == nil {
		return policy{release: stored}, nil // Its key is no longer trusted.
	}
	return policy{release: stored, bundle: pair.Cluster}, err
}

func (p policy) active() *api.ActivePolicy {
	r := p.release
	return &api.ActivePolicy{Revision: r.Revisions.Cluster, Commit: r.Commit, Channel: r.Channel, Sequence: r.Sequence, KeyID: r.KeyID}
}

// history is a branch, from the commit that a cluster tried backwards along first parents.
type history struct {
	*Inquiry
	source
	git    *mirror
	policy policy
	followed
	commits []string
	// tagged says that the source follows the branch by way of the gate's signed tag.
	tagged bool
}

// errStray marks a commit that the repository does not have on any branch.
var errStray = errors.New("is on no branch of the repository")

func (q *Inquiry) history(ctx context.Context, s source, p policy) (*history, error) {
	git, err := q.fetched(ctx, s.repository)
	if err != nil {
		return nil, err
	}
	s, tagged, err := s.throughTag(ctx, git.client)
	if err != nil {
		return nil, err
	}
	h := &history{Inquiry: q, source: s, git: git, policy: p, tagged: tagged}
	tip, err := git.Resolve(ctx, s.Attempted.Commit)
	if errors.Is(err, gitrepo.ErrNoSuchCommit) {
		return nil, fmt.Errorf("commit %s %w", forge.Short(s.Attempted.Commit), errStray)
	}
	if err != nil {
		return nil, err
	}
	if h.followed, err = git.follow(ctx, tip, s.UnitSource); err != nil {
		return nil, err
	}
	h.commits, err = git.Commits(ctx, tip, "--first-parent", fmt.Sprint("--max-count=", maxCommits))
	return h, err
}

// index gives a commit's place in the history, or -1. The id may be abbreviated.
func (h *history) index(commit string) int {
	return slices.IndexFunc(h.commits, func(c string) bool { return commit != "" && strings.HasPrefix(c, commit) })
}

// at renders the commit at a place in the history.
func (h *history) at(ctx context.Context, i int) (*snapshot, error) {
	series := renderKey{repository: h.repository, branch: h.branch, policy: h.policy.release.Revisions.Cluster}
	key := series
	key.commit = h.commits[i]
	if s, ok := h.renders.Get(key); ok {
		return s, nil
	}
	opts := h.renderOptions()
	opts.Previous = h.previous[series]
	result, err := h.renderer.Commit(ctx, h.git.Dir(), key.commit, opts)
	if err != nil {
		return nil, fmt.Errorf("render %s: %w", forge.Short(key.commit), err)
	}
	s := newSnapshot(result)
	s.commit = key.commit
	h.previous[series] = result
	h.renders.Add(key, s)
	return s, nil
}

func (h *history) renderOptions() render.Options {
	opts := render.Options{URLs: h.repository.urls, Branch: h.branch, CacheDir: filepath.Join(h.dir, "charts")}
	if h.policy.bundle != nil {
		opts.Settings = h.policy.bundle.Settings()
	}
	if h.tagged {
		opts.Tag = h.repository.gate.Tag.Name
	}
	return opts
}

// runLength counts the places from 0 on, of n, for which holds is true. It tries
// the first walked of them one by one. Further back it may jump over a break in
// the run, but the place after the run that it gives is always one that fails.
func runLength(n, walked int, holds func(i int) (bool, error)) (int, error) {
	good, bad := -1, n
	for step := 1; good+1 < bad; {
		i := (good + bad) / 2
		if bad == n {
			i = min(good+step, n-1)
		}
		ok, err := holds(i)
		switch {
		case err != nil:
			return 0, err
		case !ok:
			bad = i
		case i >= walked:
			good, step = i, 2*step
		default:
			good = i
		}
	}
	return bad, nil
}
