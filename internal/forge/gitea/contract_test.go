//go:build e2e

package gitea_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/connect"
	"github.com/remit/remit/internal/forge/forgetest"
	"github.com/remit/remit/test/harness"
)

// site is one Gitea, on which each test has an organisation.
type site struct {
	*harness.Gitea
	users map[string]harness.GiteaUser
	orgs  atomic.Int64
	setUp sync.Mutex
}

func startSite(t *testing.T) *site {
	s := &site{Gitea: harness.StartGitea(t), users: map[string]harness.GiteaUser{}}
	for _, login := range []string{"Alice", "Bob", "carol", "dave", "erin", "frank", forgetest.Bot} {
		s.users[login] = s.AddUser(t, login)
	}
	s.users[forgetest.Bot] = s.WithScopes(t, s.users[forgetest.Bot], harness.GiteaGateScopes(t)...)
	return s
}

type world struct {
	*site
	t        *testing.T
	org      string
	repo     *harness.GiteaRepo
	checkout *harness.Repo
	leaver   harness.GiteaUser
	pulls    map[string]int
	reviews  map[string]int64
}

func (s *site) newWorld(t *testing.T) *world {
	s.setUp.Lock()
	defer s.setUp.Unlock()
	w := &world{site: s, t: t, org: fmt.Sprint("org", s.orgs.Add(1)), pulls: map[string]int{}, reviews: map[string]int64{}}
	w.leaver = s.AddUser(t, w.org+"-leaver")
	everyone := []harness.GiteaUser{w.leaver}
	for _, user := range s.users {
		everyone = append(everyone, user)
	}
	s.AddOrg(t, w.org)
	s.AddTeam(t, w.org, "everyone", everyone...)
	w.repo = s.AddRepo(t, w.org, "gitops")
	w.checkout = w.repo.Clone(t, s.Admin)
	return w
}

func (w *world) user(login string) harness.GiteaUser {
	if login == "leaver" {
		return w.leaver
	}
	return w.users[login]
}

func (w *world) Config() forge.Config {
	return forge.Config{Kind: forge.Gitea, URL: w.URL, Repo: w.repo.Path, Token: w.user(forgetest.Bot).Token}
}

func (w *world) NarrowToken() string {
	return w.WithScopes(w.t, w.user(forgetest.Bot), "write:repository", "write:issue").Token
}

// AddTeam puts the bot in the team, which is how it may read one without owning the organisation.
func (w *world) AddTeam(team string, logins ...string) {
	members := []harness.GiteaUser{w.user(forgetest.Bot)}
	for _, login := range logins {
		members = append(members, w.user(login))
	}
	w.Gitea.AddTeam(w.t, w.org, team, members...)
}

func (w *world) DeleteUser(login string) {
	w.Call(w.t, w.Admin, http.MethodDelete, "/orgs/"+w.org+"/members/"+w.user(login).Login, nil, nil)
	w.Call(w.t, w.Admin, http.MethodDelete, "/admin/users/"+w.user(login).Login, nil, nil)
}

func (w *world) Push(login, branch string) string {
	w.checkout.Git(w.t, "fetch", "--quiet")
	start := "origin/main"
	if w.checkout.Git(w.t, "branch", "--remotes", "--list", "origin/"+branch) != "" {
		start = "origin/" + branch
	}
	w.checkout.Git(w.t, "checkout", "--quiet", "--detach", start)
	w.checkout.Write(w.t, branch+".txt", w.checkout.Git(w.t, "rev-parse", "HEAD"))
	commit := w.checkout.Commit(w.t, "Change "+branch)
	w.checkout.Git(w.t, "push", "--quiet", w.repo.CloneURL(w.user(login)), "HEAD:refs/heads/"+branch)
	if number, open := w.pulls[branch]; open {
		w.repo.AwaitPull(w.t, number, commit)
	}
	return commit
}

func (w *world) OpenPull(login, branch string) int {
	w.pulls[branch] = w.repo.OpenPull(w.t, w.user(login), branch, "main", forgetest.PullTitle)
	return w.pulls[branch]
}

func (w *world) Review(login string, number int, verdict forgetest.Verdict) {
	if verdict == forgetest.Dismiss {
		path := fmt.Sprintf("/pulls/%d/reviews/%d/dismissals", number, w.reviews[login])
		w.repo.Call(w.t, w.Admin, http.MethodPost, path, harness.Fields{"message": "No."}, nil)
		return
	}
	events := map[forgetest.Verdict]string{forgetest.Approve: "APPROVED", forgetest.RequestChanges: "REQUEST_CHANGES", forgetest.OnlyComment: "COMMENT"}
	w.reviews[login] = w.repo.Review(w.t, w.user(login), number, events[verdict])
}

func (w *world) Retarget(number int, target string) {
	w.repo.Call(w.t, w.Admin, http.MethodPatch, fmt.Sprint("/pulls/", number), harness.Fields{"base": target}, nil)
}

func (w *world) Close(number int) {
	w.repo.Call(w.t, w.Admin, http.MethodPatch, fmt.Sprint("/pulls/", number), harness.Fields{"state": "closed"}, nil)
}

func (w *world) Merge(number int) string {
	clear(w.pulls)
	return w.repo.Merge(w.t, w.Admin, number, "merge")
}

func (w *world) Comment(login string, number int, body string) {
	w.repo.Call(w.t, w.user(login), http.MethodPost, fmt.Sprintf("/issues/%d/comments", number), harness.Fields{"body": body}, nil)
}

func (w *world) PostStatus(login, commit, name, state string) {
	w.repo.Call(w.t, w.user(login), http.MethodPost, "/statuses/"+commit, harness.Fields{"context": name, "state": state}, nil)
}

func (w *world) Comments(number int) []string             { return w.repo.Comments(w.t, number) }
func (w *world) Statuses(commit string) map[string]string { return w.repo.Statuses(w.t, commit) }

func TestContract(t *testing.T) {
	site := startSite(t)
	forgetest.Contract(t, func(t *testing.T) forgetest.World { return site.newWorld(t) })

	t.Run("a pusher who hides their activity leaves a gap", func(t *testing.T) {
		w := site.newWorld(t)
		w.Call(t, w.leaver, http.MethodPatch, "/user/settings", harness.Fields{"hide_activity": true}, nil)
		w.Push("Alice", "topic")
		hidden := w.Push("leaver", "topic")
		w.Push("Alice", "topic")
		client, err := connect.Open(w.Config())
		if err != nil {
			t.Fatal(err)
		}
		pull, err := client.Pull(t.Context(), w.OpenPull("Alice", "topic"))
		if err != nil {
			t.Fatal(err)
		}
		harness.Eventually(t, "the gap to be found", func() error {
			pushes, err := forge.Pushers(pull, client.Pushes(t.Context(), pull.Source), func(string) bool { return false })
			if err == nil {
				t.Fatalf("the pushers are given as %v", pushes)
			}
			if strings.Contains(err.Error(), "no record of who pushed "+forge.Short(hidden)) {
				return nil
			}
			return err
		})
	})
}
