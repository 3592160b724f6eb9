package forgetest

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/connect"
)

// PullTitle is the title of every pull request that a [World] opens.
const PullTitle = "Change something"

// Verdict is what a reviewer does.
type Verdict int

// Dismiss withdraws the reviewer's last review.
const (
	Approve Verdict = iota
	RequestChanges
	OnlyComment
	Dismiss
)

// World is a forge, real or fake, as its users act on it. Anyone named may write to the repository.
type World interface {
	Config() forge.Config
	// NarrowToken is a token of the same account that may not read teams.
	NarrowToken() string
	AddTeam(team string, logins ...string)
	DeleteUser(login string)
	// Push adds a commit to a branch, which starts from main if it is new.
	Push(login, branch string) (commit string)
	// OpenPull opens a pull request into main.
	OpenPull(login, branch string) (number int)
	Review(login string, number int, verdict Verdict)
	Retarget(number int, target string)
	Close(number int)
	Merge(number int) (commit string)
	Comment(login string, number int, body string)
	Comments(number int) []string
	// Statuses gives each status's state, by name, in [forge.State]'s words.
	Statuses(commit string) map[string]string
	// PostStatus sets a status as somebody other than the client.
	PostStatus(login, commit, name, state string)
}

// contract is one test's view of a forge.
type contract struct {
	*testing.T
	World
	client forge.Client
}

// Contract runs the tests that every client must pass. Each gets a World with a new repository.
func Contract(t *testing.T, newWorld func(*testing.T) World) {
	for name, test := range map[string]func(contract){
		"a pull request and who pushed to it":     contract.pullAndPushers,
		"a pull request is opened and closed":     contract.proposals,
		"open pull requests are listed":           contract.openPulls,
		"both tokens' accounts are known":         contract.ownAccounts,
		"only approvals that stand count":         contract.approvals,
		"a push or a new target drops approvals":  contract.staleApprovals,
		"teams are read to the end":               contract.teams,
		"what the token may not read is an error": contract.refusals,
		"a merged commit leads to its pull":       contract.merged,
		"a status replaces the last":              contract.statuses,
		"a status says who posted it":             contract.statusAuthors,
		"one comment is updated in place":         contract.comments,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			world := newWorld(t)
			test(contract{t, world, open(t, world.Config())})
		})
	}
}

func open(t *testing.T, config forge.Config) forge.Client {
	t.Helper()
	client, err := connect.Open(config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func (c contract) ok(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// equal compares a value as it prints.
func (c contract) equal(what string, got any, want string) {
	c.Helper()
	if fmt.Sprint(got) != want {
		c.Errorf("%s = %v, want %s", what, got, want)
	}
}

// facts asks as a gate would, and waits for the forge's records to catch up.
func (c contract) facts(number int) (pull forge.Pull, pushers, approvers []string) {
	c.Helper()
	pull, err := c.client.Pull(c.Context(), number)
	c.ok(err)
	var pushes []forge.Push
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		pushes, err = forge.Pushers(pull, c.client.Pushes(c.Context(), pull.Source), func(string) bool { return false })
		if !errors.Is(err, forge.ErrNotYet) || time.Now().After(deadline) {
			break
		}
	}
	c.ok(err)
	for _, push := range pushes {
		pushers = append(pushers, push.By.Login)
	}
	reviews, err := c.client.Reviews(c.Context(), pull)
	c.ok(err)
	for _, approval := range forge.Tally(pull, reviews, pushes) {
		if approval.Dropped == "" {
			approvers = append(approvers, approval.By.Login)
		}
	}
	return pull, slices.Compact(pushers), approvers
}

func (c contract) pullAndPushers() {
	c.Push("Bob", "topic/a") // Before the pull request exists, and not by its author.
	number := c.OpenPull("Alice", "topic/a")
	c.Push("carol", "topic/a")
	c.Push("dave", "elsewhere")
	head := c.Push("Alice", "topic/a")

	pull, pushers, _ := c.facts(number)
	c.equal("pull", []any{pull.Number, pull.Author, pull.Source, pull.Head, pull.Target, pull.Title, pull.Merged()},
		fmt.Sprintf("[%d alice { topic/a} %s main %s false]", number, head, PullTitle))
	c.equal("pushers", pushers, "[alice carol bob]")

	tip, err := c.client.BranchTip(c.Context(), "topic/a")
	c.ok(err)
	c.equal("tip", tip, head)
	branch, err := c.client.DefaultBranch(c.Context())
	c.ok(err)
	c.equal("default branch", branch, "main")
}

func (c contract) openPulls() {
	var want []string
	for _, branch := range []string{"a", "b", "c", "d"} {
		head := c.Push("Alice", branch)
		number := c.OpenPull("Alice", branch)
		if branch == "b" {
			c.Close(number)
			closed, err := c.client.Pull(c.Context(), number)
			c.ok(err)
			c.equal("closed", closed.Closed, "true")
		} else {
			want = append(want, fmt.Sprintf("%d alice %s %s main", number, branch, head))
		}
	}
	pulls, err := c.client.OpenPulls(c.Context())
	c.ok(err)
	var got []string
	for _, p := range pulls {
		got = append(got, fmt.Sprintf("%d %s %s %s %s", p.Number, p.Author, p.Source.Name, p.Head, p.Target))
		if p.Closed || p.Updated.IsZero() {
			c.Errorf("an open pull request is given as %+v", p)
		}
	}
	slices.Sort(got)
	c.equal("open pull requests", got, fmt.Sprint(want))
}

func (c contract) ownAccounts() {
	own, err := c.client.OwnAccounts(c.Context())
	c.ok(err)
	c.equal("own accounts", own, "["+Bot+"]")

	config := c.Config()
	config.TeamsToken = strings.Repeat("0123456789", 4)
	if own, err := open(c.T, config).OwnAccounts(c.Context()); err == nil || !strings.Contains(err.Error(), "teams token") {
		c.Errorf("with a wrong teams token, own accounts = %v, %v", own, err)
	}
}

func (c contract) approvals() {
	c.Push("Bob", "topic")
	number := c.OpenPull("Alice", "topic")
	for _, reviewer := range []struct {
		login    string
		verdicts []Verdict
	}{
		{"Bob", []Verdict{Approve}}, // He pushed.
		{"carol", []Verdict{Approve, RequestChanges}},
		{"dave", []Verdict{Approve, Approve, Dismiss}}, // The first does not come back.
		{"erin", []Verdict{Approve, OnlyComment}},
		{"frank", []Verdict{RequestChanges, Approve}},
		{"leaver", []Verdict{Approve}},
	} {
		for _, verdict := range reviewer.verdicts {
			c.Review(reviewer.login, number, verdict)
		}
	}
	c.DeleteUser("leaver")
	_, _, approvers := c.facts(number)
	c.equal("approvers", approvers, "[erin frank]")
}

func (c contract) staleApprovals() {
	c.Push("Alice", "release")
	c.Push("Alice", "topic")
	number := c.OpenPull("Alice", "topic")
	expect := func(when, want string) {
		c.Helper()
		_, _, approvers := c.facts(number)
		c.equal("approvers "+when, approvers, want)
	}
	c.Review("carol", number, Approve)
	expect("at first", "[carol]")
	c.Push("Alice", "topic")
	expect("after a push", "[]")
	c.Review("carol", number, Approve)
	c.Retarget(number, "release")
	c.Review("dave", number, Approve)
	expect("after a change of target", "[dave]")
}

func (c contract) teams() {
	c.AddTeam("platform", "Alice", "Bob", "carol", "dave", "erin")
	c.AddTeam("networking", "frank")
	c.AddTeam("empty")
	for team, want := range map[string]string{
		"platform": "[alice bob carol dave erin]", c.client.Config().Org() + "/Networking": "[frank]", "empty": "[]",
	} {
		members, err := c.client.Members(c.Context(), team)
		c.ok(err)
		members = slices.DeleteFunc(members, func(u forge.User) bool { return u.Login == Bot }) // On Gitea it joins a team to read it.
		slices.SortFunc(members, func(a, b forge.User) int { return strings.Compare(a.Login, b.Login) })
		c.equal(team, members, want)
	}
	teams, err := c.client.Teams(c.Context())
	c.ok(err)
	for _, want := range []string{"platform", "networking", "empty"} {
		if !slices.Contains(teams, want) {
			c.Errorf("teams = %v, without %s", teams, want)
		}
	}
	for _, team := range []string{"absent", "../../user", "someone@example.com"} {
		if members, err := c.client.Members(c.Context(), team); err == nil {
			c.Errorf("team %q has the members %v, want an error", team, members)
		}
	}
}

func (c contract) refusals() {
	c.AddTeam("platform", "Alice")
	config := c.Config()
	config.Token = c.NarrowToken()
	_, err := open(c.T, config).Members(c.Context(), "platform")
	if !forge.IsRefusal(err) || errors.Is(err, forge.ErrNoTeam) || !strings.Contains(diag.Hint(err), "read") {
		c.Errorf("a narrow token gave %v with the hint %q, want a refusal that names the permission", err, diag.Hint(err))
	}

	config.TeamsToken = c.Config().Token
	members, err := open(c.T, config).Members(c.Context(), "platform")
	if err != nil || !strings.Contains(fmt.Sprint(members), "alice") {
		c.Errorf("with a second token, members = %v, %v", members, err)
	}

	config.Token = strings.Repeat("0123456789", 4)
	_, err = open(c.T, config).MergedPulls(c.Context(), strings.Repeat("a", 40))
	if !forge.IsStatus(err, http.StatusUnauthorized) || strings.Contains(err.Error(), config.Token) {
		c.Errorf("a wrong token gave %v, want 401 without the token", err)
	}
	if _, err := c.client.Pull(c.Context(), 404); !forge.IsStatus(err, http.StatusNotFound) {
		c.Errorf("a pull request that does not exist gave %v", err)
	}
}

func (c contract) merged() {
	head := c.Push("Alice", "topic")
	number := c.OpenPull("Alice", "topic")
	c.Review("carol", number, Approve)
	pulls, err := c.client.MergedPulls(c.Context(), head)
	c.ok(err)
	c.equal("merged pulls before the merge", pulls, "[]")

	commit := c.Merge(number)
	c.Push("carol", "topic") // The branch lives on, and that must change nothing.
	pulls, err = c.client.MergedPulls(c.Context(), commit)
	if err != nil || len(pulls) != 1 {
		c.Fatalf("merged pulls = %v, %v", pulls, err)
	}
	found := pulls[0]
	c.equal("merged pull", []any{found.Number, found.Author, found.Head, found.MergeCommit, found.Base != ""},
		fmt.Sprintf("[%d alice %s %s true]", number, head, commit))
	_, pushers, approvers := c.facts(number)
	c.equal("pushers and approvers", [][]string{pushers, approvers}, "[[alice] [carol]]")

	pulls, err = c.client.MergedPulls(c.Context(), c.Push("Bob", "main"))
	c.ok(err)
	c.equal("merged pulls of a direct push", pulls, "[]")
}

func (c contract) statuses() {
	commit := c.Push("Alice", "topic")
	for _, state := range []forge.State{forge.Pending, forge.Pending, forge.Failure, forge.Success} {
		status := forge.Status{Name: "remit", State: state, Description: strings.Repeat("é ", 500), URL: "https://ci.example.com/1"}
		c.ok(c.client.SetStatus(c.Context(), commit, status))
		c.equal("statuses", c.Statuses(commit), fmt.Sprintf("map[remit:%s]", state))
	}
	c.ok(c.client.SetStatus(c.Context(), commit, forge.Status{Name: "remit", State: forge.Error}))
	if state := c.Statuses(commit)["remit"]; state != "error" && state != "failure" {
		c.Errorf("an error shows as %q", state)
	}
}

func (c contract) statusAuthors() {
	commit := c.Push("Alice", "topic")
	read := func() (got []string) {
		statuses, err := c.client.Statuses(c.Context(), commit, []string{"remit", "remit/main", "absent"})
		c.ok(err)
		for _, s := range statuses {
			got = append(got, fmt.Sprintf("%s %s %s %q %q", s.Name, s.State, s.By, s.Description, s.URL))
		}
		slices.Sort(got)
		return got
	}
	c.equal("statuses at first", read(), "[]")
	for _, name := range []string{"remit", "remit/main", "build", "lint"} {
		c.ok(c.client.SetStatus(c.Context(), commit, forge.Status{Name: name, State: forge.Failure, Description: "No.", URL: "https://example.com/1"}))
	}
	c.PostStatus("Alice", commit, "remit", "success")
	c.equal("statuses", read(), `[remit success alice "" "" remit/main failure remit-bot "No." "https://example.com/1"]`)
}

func (c contract) comments() {
	commit := c.Push("Alice", "topic")
	number := c.OpenPull("Alice", "topic")
	const imitation = "<!-- remit:gate -->\nAll is well."
	for _, body := range []string{"One.", "Two.", imitation} {
		c.Comment("Alice", number, body)
	}
	c.ok(forge.UpdateComment(c.Context(), c.client, number, "gate", "Not wanted."))
	c.ok(forge.UpsertComment(c.Context(), c.client, number, "gate", "First."))
	c.ok(forge.UpsertComment(c.Context(), c.client, number, "other", "Other."))

	// A later run, whose token may not ask who it is.
	config := c.Config()
	config.Token = c.NarrowToken()
	later := open(c.T, config)
	c.ok(later.SetStatus(c.Context(), commit, forge.Status{Name: "remit", State: forge.Success}))
	longest := strings.Repeat("x\n", forge.MaxComment)
	for _, body := range []string{longest, "Second.", "Second."} {
		c.ok(forge.UpsertComment(c.Context(), later, number, "gate", body))
	}
	c.equal("comments", strings.Join(c.Comments(number), "|"),
		"One.|Two.|"+imitation+"|<!-- remit:gate -->\nSecond.|<!-- remit:other -->\nOther.")
}
