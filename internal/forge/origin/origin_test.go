//go:build e2e

package origin_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/connect"
	"github.com/remit/remit/internal/forge/origin"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/test/harness"
)

// story is a repository whose main has had a direct push since pull request 1, of two commits, was branched off.
type story struct {
	repo     *harness.GiteaRepo
	checkout *harness.Repo
	direct   string
}

func newStory(t *testing.T, gitea *harness.Gitea, name string, rebased bool) story {
	s := story{repo: gitea.AddRepo(t, "acme", name)}
	s.checkout = s.repo.Clone(t, gitea.Admin)
	s.checkout.Write(t, "direct", "1\n")
	s.direct = s.checkout.Push(t, "Push directly")
	if rebased {
		s.checkout.Git(t, "switch", "--quiet", "--create", "topic")
	} else {
		s.checkout.Git(t, "switch", "--quiet", "--create", "topic", "HEAD^")
	}
	s.checkout.Write(t, "quota", "32Gi\n")
	s.checkout.Commit(t, "First")
	s.checkout.Write(t, "quota", "64Gi\n")
	s.checkout.Push(t, "Second")
	s.repo.OpenPull(t, gitea.Admin, "topic", "main", "Raise")
	return s
}

// find asks from a new mirror, which has no pull request's head yet.
func (s story) find(t *testing.T, since string) map[string]origin.Origin {
	t.Helper()
	gitea := s.repo.Gitea
	s.repo.Call(t, gitea.Admin, http.MethodDelete, "/branches/topic", nil, nil)
	client, err := connect.Open(forge.Config{Kind: forge.Gitea, URL: gitea.URL, Repo: s.repo.Path, Token: gitea.Admin.Token})
	if err != nil {
		t.Fatal(err)
	}
	mirror, err := gitrepo.Mirror(t.Context(), t.TempDir(), gitrepo.Remote{URL: client.Config().CloneURL(), Token: gitea.Admin.Token})
	if err != nil {
		t.Fatal(err)
	}
	tip, err := mirror.FetchRef(t.Context(), "main")
	if err != nil {
		t.Fatal(err)
	}
	commits, err := mirror.Commits(t.Context(), since+".."+tip)
	if err != nil {
		t.Fatal(err)
	}
	found := map[string]origin.Origin{}
	for _, commit := range commits {
		if found[commit], err = origin.Find(t.Context(), client, mirror, "main", tip, commit); err != nil {
			t.Fatal(err)
		}
	}
	return found
}

func TestFind(t *testing.T) {
	gitea := harness.StartGitea(t)
	gitea.AddOrg(t, "acme")

	for style, commits := range map[string]int{"merge": 3, "squash": 1, "rebase": 2, "rebase-merge": 3, "fast-forward-only": 2} {
		t.Run(style, func(t *testing.T) {
			s := newStory(t, gitea, style, style == "fast-forward-only")
			merged := s.repo.Merge(t, gitea.Admin, 1, style)
			found := s.find(t, s.direct+"^")
			if got := found[s.direct]; got != (origin.Origin{}) {
				t.Errorf("the direct push has the origin %+v", got)
			}
			delete(found, s.direct)
			for commit, got := range found {
				if got.Pull == nil || got.Pull.Number != 1 {
					t.Errorf("%s has the origin %+v, want pull request 1", commit, got)
				}
			}
			if len(found) != commits || found[merged].Start != s.direct {
				t.Errorf("%d commits that start at %s, want %d at %s", len(found), found[merged].Start, commits, s.direct)
			}
		})
	}

	t.Run("marked as merged by another commit", func(t *testing.T) {
		s := newStory(t, gitea, "manual", false)
		s.repo.Call(t, gitea.Admin, http.MethodPatch, "", harness.Fields{"has_pull_requests": true, "allow_manual_merge": true}, nil)
		harness.Eventually(t, "the mark", func() error {
			return gitea.Try(gitea.Admin, http.MethodPost, fmt.Sprintf("/repos/%s/pulls/1/merge", s.repo.Path),
				harness.Fields{"Do": "manually-merged", "MergeCommitID": s.direct}, nil)
		})
		if got := s.find(t, s.direct+"^")[s.direct]; got.Pull != nil || got.Disputed == nil {
			t.Errorf("origin = %+v, want it disputed", got)
		}
	})
}
