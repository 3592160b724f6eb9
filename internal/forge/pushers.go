package forge

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/remit/remit/internal/diag"
)

// recordLag is how much later than a push its record may be dated.
const recordLag = time.Minute

const pushAgain = "push the commits to a new branch of the repository and open the pull request from there; " +
	"on Gitea, whoever pushes must neither hide their activity nor have a private profile"

var errNoBranch = diag.WithHint(errors.New("the forge knows no branch for this pull request, so it has no record of who pushed"), pushAgain)

// Pushers returns the pushes that made a pull request's head, newest first.
//
// Records are trusted only if they chain without a gap from the head back to
// the branch's creation, or to a commit that inTarget says the target branch
// already had. A force push does not end the chain, since a rebase keeps what
// others pushed.
func Pushers(pull Pull, records iter.Seq2[Push, error], inTarget func(commit string) bool) ([]Push, error) {
	var chain []Push
	want := pull.Head
	for push, err := range records {
		if err != nil {
			return nil, err
		}
		if len(chain) == 0 && pull.Merged() && (push.After != want || push.At.After(pull.MergedAt.Add(recordLag))) {
			continue // The branch lived on after the merge.
		}
		if push.After != want {
			break
		}
		if push.By.ID == 0 {
			return nil, diag.WithHint(fmt.Errorf("the forge does not say who pushed %s", Short(want)), pushAgain)
		}
		chain = append(chain, push)
		if want = push.Before; want == "" || inTarget(want) {
			return chain, nil
		}
	}
	if len(chain) == 0 {
		return nil, diag.WithHint(fmt.Errorf("%w, %s", ErrNotYet, Short(want)), "run the check again; if that does not help, "+pushAgain)
	}
	return nil, diag.WithHint(fmt.Errorf("the forge has no record of who pushed %s", Short(want)), pushAgain)
}

// AwaitPushes calls read, which goes through the pushes to a branch. While that
// fails with [ErrNotYet], it watches the newest records for up to patience, and
// calls read again only when one for the branch has appeared.
func AwaitPushes[T any](ctx context.Context, c Client, branch Branch, patience time.Duration, read func() (T, error)) (T, error) {
	const pause = time.Second
	answer, err := read()
	var seen Push
	for waited := time.Duration(0); errors.Is(err, ErrNotYet) && waited < patience && Sleep(ctx, pause) == nil; waited += pause {
		for newest, pollErr := range c.RecentPushes(ctx, branch) {
			if pollErr != nil {
				return answer, pollErr
			}
			if newest.After != seen.After || newest.Before != seen.Before {
				seen = newest
				answer, err = read()
			}
			break
		}
	}
	return answer, err
}
