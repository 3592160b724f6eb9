package codeowners

import (
	"context"
	"path"
	"strings"

	"github.com/remit/remit/internal/gitrepo"
)

// AtCommit is [Load] for a commit of a repository.
func AtCommit(ctx context.Context, dialect Dialect, repo *gitrepo.Repo, commit string) (*File, error) {
	files, err := repo.Files(ctx, commit, "", func(e gitrepo.Entry) bool {
		return path.Base(e.Path) == "CODEOWNERS" && strings.Count(e.Path, "/") <= 1
	})
	if err != nil {
		return nil, err
	}
	return Load(dialect, files)
}
