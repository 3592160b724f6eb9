package origin

import (
	"context"
	"fmt"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/gitrepo"
)

// Pushed returns the recorded push that brought a commit onto a branch. Repo must hold the branch's history.
func Pushed(ctx context.Context, client forge.Client, repo *gitrepo.Repo, branch, commit string) (forge.Push, error) {
	cause := forge.ErrNotYet
	for push, err := range client.Pushes(ctx, forge.Branch{Name: branch}) {
		if err != nil {
			return forge.Push{}, err
		}
		if _, err := repo.Resolve(ctx, push.After); err != nil {
			continue // It is newer than the repository's copy.
		}
		if !repo.Contains(ctx, push.After, commit) {
			break
		}
		if err := fetchIfMissing(ctx, client.Config(), repo, push.Before); err != nil {
			return forge.Push{}, fmt.Errorf("a force push replaced commit %s, which may have held %s already: %w", forge.Short(push.Before), forge.Short(commit), err)
		}
		if push.By.ID != 0 && (push.Before == "" || !repo.Contains(ctx, push.Before, commit)) {
			return push, nil
		}
		cause = fmt.Errorf("the forge has no record of who pushed %s", forge.Short(commit))
	}
	return forge.Push{}, diag.WithHint(cause, "look in the forge's audit log")
}

// fetchIfMissing fetches a commit that no branch leads to.
func fetchIfMissing(ctx context.Context, config forge.Config, repo *gitrepo.Repo, commit string) error {
	if commit == "" {
		return nil
	}
	if _, err := repo.Resolve(ctx, commit); err == nil {
		return nil
	}
	return repo.FetchFrom(ctx, gitrepo.Remote{URL: config.CloneURL(), Token: config.Token}, 0, commit)
}
