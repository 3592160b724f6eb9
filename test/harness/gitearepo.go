package harness

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

// GiteaRepo is a repository on a [Gitea].
type GiteaRepo struct {
	Gitea *Gitea
	// Path is OWNER/NAME.
	Path string
}

// AddRepo makes a private repository in an organisation, with one commit on main.
func (g *Gitea) AddRepo(t testing.TB, org, name string) *GiteaRepo {
	t.Helper()
	g.Call(t, g.Admin, http.MethodPost, "/orgs/"+org+"/repos",
		Fields{"name": name, "private": true, "auto_init": true, "default_branch": "main"}, nil)
	return &GiteaRepo{Gitea: g, Path: org + "/" + name}
}

// Call calls the API below the repository's own path.
func (r *GiteaRepo) Call(t testing.TB, as GiteaUser, method, path string, body Fields, out any) {
	t.Helper()
	r.Gitea.Call(t, as, method, "/repos/"+r.Path+path, body, out)
}

// CloneURL returns the repository's address, with the user's token in it.
func (r *GiteaRepo) CloneURL(as GiteaUser) string {
	return strings.Replace(r.Gitea.URL, "://", "://"+as.Login+":"+as.Token+"@", 1) + "/" + r.Path + ".git"
}

// Clone returns a checkout that pushes as the user. Flags go to git clone.
func (r *GiteaRepo) Clone(t testing.TB, as GiteaUser, flags ...string) *Repo {
	t.Helper()
	checkout := &Repo{Dir: t.TempDir(), URL: r.CloneURL(as)}
	checkout.Git(t, append([]string{"clone", "--quiet", checkout.URL, "."}, flags...)...)
	return checkout
}

// OpenPull opens a pull request and returns its number. For a fork, source is USER:BRANCH.
func (r *GiteaRepo) OpenPull(t testing.TB, as GiteaUser, source, target, title string) int {
	t.Helper()
	var pull struct{ Number int }
	r.Call(t, as, http.MethodPost, "/pulls", Fields{"head": source, "base": target, "title": title}, &pull)
	return pull.Number
}

// AwaitPull waits until the pull request has caught up with a push, which takes Gitea a few seconds.
func (r *GiteaRepo) AwaitPull(t testing.TB, number int, head string) {
	t.Helper()
	Eventually(t, "the pull request to reach "+head, func() error {
		var refs []struct{ Object struct{ SHA string } }
		err := r.Gitea.Try(r.Gitea.Admin, http.MethodGet, fmt.Sprintf("/repos/%s/git/refs/pull/%d/head", r.Path, number), nil, &refs)
		if err == nil && (len(refs) == 0 || refs[0].Object.SHA != head) {
			return fmt.Errorf("it is at %v", refs)
		}
		return err
	})
}

// Review submits a review of the current head: APPROVED, REQUEST_CHANGES or COMMENT. It returns the review's id.
func (r *GiteaRepo) Review(t testing.TB, as GiteaUser, number int, event string) int64 {
	t.Helper()
	var pull struct{ Head struct{ SHA string } }
	r.Call(t, as, http.MethodGet, fmt.Sprint("/pulls/", number), nil, &pull)
	var review struct{ ID int64 }
	r.Call(t, as, http.MethodPost, fmt.Sprintf("/pulls/%d/reviews", number),
		Fields{"event": event, "body": "Reviewed.", "commit_id": pull.Head.SHA}, &review)
	return review.ID
}

// Merge merges a pull request in a style: merge, squash, rebase, rebase-merge or
// fast-forward-only. It returns the target's new tip.
func (r *GiteaRepo) Merge(t testing.TB, as GiteaUser, number int, style string) string {
	t.Helper()
	path := fmt.Sprintf("/repos/%s/pulls/%d", r.Path, number)
	var pull struct {
		Commit string `json:"merge_commit_sha"`
	}
	Eventually(t, "the merge", func() error { // Gitea refuses while it is looking for conflicts.
		refused := r.Gitea.Try(as, http.MethodPost, path+"/merge", Fields{"Do": style}, nil)
		if err := r.Gitea.Try(as, http.MethodGet, path, nil, &pull); err != nil || pull.Commit == "" {
			return errors.Join(refused, err, errors.New("it is not merged"))
		}
		return nil
	})
	return pull.Commit
}

// Comments returns the text of a pull request's comments, oldest first.
func (r *GiteaRepo) Comments(t testing.TB, number int) []string {
	t.Helper()
	var comments []struct{ Body string }
	r.Call(t, r.Gitea.Admin, http.MethodGet, fmt.Sprintf("/issues/%d/comments", number), nil, &comments)
	bodies := make([]string, len(comments))
	for i, comment := range comments {
		bodies[i] = comment.Body
	}
	return bodies
}

// Statuses returns the latest state of each of a commit's statuses, by name.
func (r *GiteaRepo) Statuses(t testing.TB, commit string) map[string]string {
	t.Helper()
	var combined struct {
		Statuses []struct{ Context, Status string }
	}
	r.Call(t, r.Gitea.Admin, http.MethodGet, "/commits/"+commit+"/status", nil, &combined)
	states := map[string]string{}
	for _, status := range combined.Statuses {
		states[status.Context] = status.Status
	}
	return states
}
