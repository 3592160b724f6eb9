package follow

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"testing/fstest"
	"time"

	"github.com/remit/remit/internal/gitrepo"
)

type gitSource struct {
	repo        *gitrepo.Repo
	remote      gitrepo.Remote
	ref, subdir string
}

func (g gitSource) String() string { return g.remote.String() }

func (g gitSource) period() time.Duration {
	if !gitrepo.IsURL(g.remote.URL) || strings.HasPrefix(g.remote.URL, "file://") {
		return time.Second
	}
	return 5 * time.Second
}

func (g gitSource) look(ctx context.Context) (state, error) {
	commit, err := g.repo.FetchRef(ctx, g.ref)
	if err != nil {
		return state{}, err
	}
	return state{fingerprint: commit + ":" + g.subdir, read: func(ctx context.Context) (fstest.MapFS, string, error) {
		files, err := g.repo.Files(ctx, commit, g.subdir, belongsToPolicy)
		if err != nil {
			return nil, commit, fmt.Errorf("read %s: %w", path.Join(commit, g.subdir), err)
		}
		return files, commit, nil
	}}, nil
}

// belongsToPolicy keeps links and submodules that may hide rules, so that they fail the build rather than vanish.
func belongsToPolicy(entry gitrepo.Entry) bool {
	opaque := entry.IsSubmodule() || entry.IsSymlink()
	return !isHidden(entry.Path) && (isPolicyFile(entry.Path) || opaque && inRuleFolder(entry.Path))
}

func (g gitSource) Contains(ctx context.Context, tip, commit string) (contains, known bool) {
	return repoContains(ctx, g.repo, tip, commit)
}

func repoContains(ctx context.Context, repo *gitrepo.Repo, tip, commit string) (contains, known bool) {
	if repo.Contains(ctx, tip, commit) {
		return true, true
	}
	_, err := repo.MergeBase(ctx, tip, commit)
	return false, err == nil || errors.Is(err, gitrepo.ErrUnrelated)
}
