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
		if push.By.ID != 0 && (push.Before == "" || !repo.Contains(ctx, push.Before, commit)) {
			return push, nil
		}
		cause = fmt.Errorf("the forge has no record of who pushed %s", forge.Short(commit))
	}
	return forge.Push{}, diag.WithHint(cause, "look in the forge's audit log")
}
