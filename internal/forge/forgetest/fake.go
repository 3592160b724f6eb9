// Package forgetest holds stand-ins for GitHub and GitLab, and the contract
// that every [forge.Client] must meet.
//
// A [Fake] follows the forge's published API, not a live forge. It keeps the
// habits that make a client's life hard: small pages, rate limits, deleted
// accounts, and a token that may not read everything.
package forgetest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit/remit/internal/forge"
)

// Every forge under test has this repository, and this account behind the client's token.
const (
	Org  = "acme"
	Repo = Org + "/gitops"
	Bot  = "remit-bot"
)

const (
	fullToken = "full-token"
	// narrowToken is like a CI job's own: it may read neither teams nor its own account.
	narrowToken = "narrow-token"
	// maxPage is far below any forge's, so that every list in a test has several pages.
	maxPage = 2
)

// Fake is a forge on loopback, with the repository [Repo]. Its methods are what
// people would do on the forge; an account exists once it has been named.
type Fake struct {
	kind forge.Kind
	url  string

	mu       sync.Mutex
	clock    time.Time
	accounts map[string]*account
	teams    map[string][]*account
	tips     map[string]string
	pushes   []push
	pulls    []*pull
	comments []*comment
	statuses []status
	checks   map[string]string // The answer to each external status check, by commit. It is nil below Ultimate.
	app      *app
	pageSize int
	limit    rateLimit
	requests []string
	throttle int
	gitDir   string
	hook     func(*http.Request)
}

type account struct {
	id      int
	login   string
	deleted bool
}

type push struct {
	by                    *account
	branch, before, after string
	at                    time.Time
}

type pull struct {
	number                     int
	author                     *account
	source, target             string
	title, body                string
	heads                      []push
	reviews                    []*review
	retargets                  []time.Time
	mergeCommit, mergedOntoTip string
	mergedAt, updated          time.Time
	closed                     bool
}

func (p *pull) open() bool { return !p.closed && p.mergeCommit == "" }

func (p *pull) head() string { return p.heads[len(p.heads)-1].after }

type review struct {
	by      *account
	verdict Verdict
	commit  string
	at      time.Time
}

type comment struct {
	id, pull int
	by       *account
	body     string
}

// NewFake starts a stand-in for [forge.GitHub] or [forge.GitLab].
func NewFake(t testing.TB, kind forge.Kind) *Fake {
	f := &Fake{
		kind: kind, pageSize: maxPage, clock: time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC),
		accounts: map[string]*account{}, teams: map[string][]*account{},
		tips: map[string]string{"main": strings.Repeat("a", 40)},
	}
	routes := f.githubRoutes()
	if kind == forge.GitLab {
		routes = f.gitlabRoutes()
	}
	server := httptest.NewServer(f.guard(routes))
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *Fake) lock() (unlock func()) {
	f.mu.Lock()
	return f.mu.Unlock
}

func (f *Fake) tick() time.Time {
	f.clock = f.clock.Add(time.Second)
	return f.clock
}

func (f *Fake) account(login string) *account {
	key := strings.ToLower(login)
	if f.accounts[key] == nil || f.accounts[key].deleted {
		f.accounts[key] = &account{id: int(f.tick().Unix()), login: login}
	}
	return f.accounts[key]
}

// Config implements [World].
func (f *Fake) Config() forge.Config {
	return forge.Config{Kind: f.kind, URL: f.url, Repo: Repo, Token: fullToken}
}

// NarrowToken implements [World].
func (f *Fake) NarrowToken() string { return narrowToken }

// AddTeam implements [World].
func (f *Fake) AddTeam(team string, logins ...string) {
	defer f.lock()()
	f.teams[team] = nil
	for _, login := range logins {
		f.teams[team] = append(f.teams[team], f.account(login))
	}
}

// DeleteUser implements [World].
func (f *Fake) DeleteUser(login string) {
	defer f.lock()()
	f.account(login).deleted = true
}

// Push implements [World], with a made-up commit.
func (f *Fake) Push(login, branch string) string {
	unlock := f.lock()
	commit := fmt.Sprintf("%08x", f.tick().Unix()) + strings.Repeat("b", 32)
	unlock()
	f.PushCommit(login, branch, commit)
	return commit
}

// PushCommit moves a branch to a commit.
func (f *Fake) PushCommit(login, branch, commit string) {
	defer f.lock()()
	moved := push{f.account(login), branch, f.tips[branch], commit, f.tick()}
	f.pushes, f.tips[branch] = append(f.pushes, moved), commit
	for _, p := range f.pulls {
		if p.source == branch && p.mergeCommit == "" {
			p.heads, p.updated = append(p.heads, moved), moved.at
		}
	}
}

// OpenPull implements [World].
func (f *Fake) OpenPull(login, branch string) int {
	defer f.lock()()
	f.pulls = append(f.pulls, &pull{
		number: len(f.pulls) + 1, author: f.account(login), source: branch, target: "main",
		heads: []push{{after: f.tips[branch], at: f.tick()}}, updated: f.clock,
	})
	return len(f.pulls)
}

// Close implements [World].
func (f *Fake) Close(number int) {
	defer f.lock()()
	f.pulls[number-1].closed, f.pulls[number-1].updated = true, f.tick()
}

// ForgetPushes drops the record of the pushes to a branch, as when a forge hides whoever made them.
func (f *Fake) ForgetPushes(branch string) {
	defer f.lock()()
	f.pushes = slices.DeleteFunc(f.pushes, func(p push) bool { return p.branch == branch })
}

// DeleteBranch removes a branch. The head of its pull request is then on no branch, as a fork's is.
func (f *Fake) DeleteBranch(branch string) {
	defer f.lock()()
	delete(f.tips, branch)
}

// Review implements [World].
func (f *Fake) Review(login string, number int, verdict Verdict) {
	defer f.lock()()
	p, by := f.pulls[number-1], f.account(login)
	p.updated = f.tick()
	if verdict != Dismiss {
		p.reviews = append(p.reviews, &review{by, verdict, p.head(), f.tick()})
		return
	}
	for _, r := range slices.Backward(p.reviews) {
		if r.by == by {
			r.verdict = Dismiss
			return
		}
	}
}

// Retarget implements [World].
func (f *Fake) Retarget(number int, target string) {
	defer f.lock()()
	p := f.pulls[number-1]
	p.target, p.retargets = target, append(p.retargets, f.tick())
	p.updated = f.clock
}

// Merge implements [World], with a made-up commit.
func (f *Fake) Merge(number int) string {
	commit := fmt.Sprintf("%08x", number) + strings.Repeat("c", 32)
	f.MergeAs(number, commit)
	return commit
}

// MergeAs records that a pull request was merged, and that commit ends the merge.
func (f *Fake) MergeAs(number int, commit string) {
	defer f.lock()()
	p := f.pulls[number-1]
	p.mergeCommit, p.mergedOntoTip, p.mergedAt = commit, f.tips[p.target], f.tick()
	f.pushes = append(f.pushes, push{f.account("merger"), p.target, p.mergedOntoTip, commit, p.mergedAt})
	f.tips[p.target] = commit
}

// Comment implements [World].
func (f *Fake) Comment(login string, number int, body string) {
	defer f.lock()()
	f.addComment(login, number, body)
}

func (f *Fake) addComment(login string, number int, body string) *comment {
	added := &comment{len(f.comments) + 1, number, f.account(login), body}
	f.comments = append(f.comments, added)
	return added
}

// Comments implements [World].
func (f *Fake) Comments(number int) (bodies []string) {
	defer f.lock()()
	for _, c := range f.comments {
		if c.pull == number {
			bodies = append(bodies, c.body)
		}
	}
	return bodies
}

// SetPageSize sets how many entries a page of any list has.
func (f *Fake) SetPageSize(size int) {
	defer f.lock()()
	f.pageSize = size
}

// Throttle makes the next n requests meet the forge's rate limit.
func (f *Fake) Throttle(n int) {
	defer f.lock()()
	f.throttle = n
}

// Requests returns each request so far, as "METHOD path".
func (f *Fake) Requests() []string {
	defer f.lock()()
	return slices.Clone(f.requests)
}

// ServeGit lets git fetch [Repo] from the fake, out of the repository in dir.
func (f *Fake) ServeGit(dir string) {
	defer f.lock()()
	f.gitDir = dir
}

// BeforeRequest has hook called before each request is answered. It may use the fake.
func (f *Fake) BeforeRequest(hook func(*http.Request)) {
	defer f.lock()()
	f.hook = hook
}
