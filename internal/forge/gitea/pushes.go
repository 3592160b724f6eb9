package gitea

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"regexp"
	"slices"
	"time"

	"github.com/remit/remit/internal/forge"
)

// activity is an entry of a repository's feed.
type activity struct {
	ID      int64
	Op      string  `json:"op_type"`
	By      account `json:"act_user"`
	Ref     string  `json:"ref_name"`
	Content string
	Created time.Time
}

var comparedFrom = regexp.MustCompile(`/compare/([0-9a-f]{40,64})\.\.\.[0-9a-f]+$`)

// Pushes implements [forge.Client]. It reads the repository's feed, because a
// pull request's timeline credits early commits to whoever opened it and
// forgets earlier pushes at a force push.
func (c *Client) Pushes(ctx context.Context, branch forge.Branch) iter.Seq2[forge.Push, error] {
	return c.pushes(ctx, branch, forge.Bounded)
}

// RecentPushes implements [forge.Client].
func (c *Client) RecentPushes(ctx context.Context, branch forge.Branch) iter.Seq2[forge.Push, error] {
	return c.pushes(ctx, branch, forge.Newest)
}

func (c *Client) pushes(ctx context.Context, branch forge.Branch, limit forge.Limit[activity]) iter.Seq2[forge.Push, error] {
	repo, permission := c.repo, readRepo
	if branch.Repo != "" {
		repo, permission = "/repos/"+forge.EscapePath(branch.Repo), "read access to the fork "+branch.Repo
	}
	feed := newestFirst(limit(pages[activity](ctx, c.api, repo+"/activities/feeds")))
	reached := ""
	return forge.ConvertPushes(branch, feed, permission, func(a activity) (forge.Push, bool) {
		if a.Op != "commit_repo" || a.Ref != "refs/heads/"+branch.Name && a.Ref != branch.Name {
			return forge.Push{}, false
		}
		push := forge.Push{By: a.By.user(), At: a.Created}
		var content struct {
			HeadCommit struct{ Sha1 string }
			CompareURL string
		}
		// A new branch makes two entries: an empty one, then one that looks like a
		// push from some earlier commit. The empty one takes the chain from there.
		if a.Content == "" {
			push.After = reached
		} else if json.Unmarshal([]byte(a.Content), &content) == nil {
			push.After = content.HeadCommit.Sha1
			if from := comparedFrom.FindStringSubmatch(content.CompareURL); from != nil {
				push.Before = forge.CommitID(from[1])
			}
		}
		reached = push.Before
		return push, true
	})
}

// newestFirst orders the entries within each second, which Gitea leaves in no
// order, and drops those that come twice because the feed grew between pages.
func newestFirst(feed iter.Seq2[activity, error]) iter.Seq2[activity, error] {
	return func(yield func(activity, error) bool) {
		var second []activity
		flush := func() bool {
			slices.SortFunc(second, func(a, b activity) int { return cmp.Compare(b.ID, a.ID) })
			for _, a := range second {
				if !yield(a, nil) {
					return false
				}
			}
			second = nil
			return true
		}
		seen := map[int64]bool{}
		for a, err := range feed {
			if err != nil {
				yield(a, err)
				return
			}
			if seen[a.ID] {
				continue
			}
			if len(second) > 0 && !a.Created.Equal(second[0].Created) && !flush() {
				return
			}
			seen[a.ID], second = true, append(second, a)
		}
		flush()
	}
}
