//go:build e2e

package gate_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/stage"
)

const routing = `url: %[1]s
forges:
  - kind: gitea
    url: %[2]s
    token: {env: FORGE_TOKEN}
    repositories:
      - name: acme/gitops
        gate:
          sweep: %[3]s
          webhookSecret: {env: WEBHOOK_SECRET}
          tag: {name: remit/main, key: {file: tag.key}}
teams:
  shop: {channels: [shop]}
routes:
  - {team: shop, namespace: shop}
channels:
  shop: {slack: {env: SHOP_URL}}
  platform: {slack: {env: PLATFORM_URL}}
fallback: [platform]
settle: 2s
`

const webhookSecret = "only-for-tests"

func quota(memory string) string {
	return "apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: quota, namespace: shop}\nspec:\n  hard:\n    limits.memory: " + memory + "\n"
}

// world is a gated repository. Paula is in shop, and Pete and Pia are in platform.
type world struct {
	*harness.GiteaRepo
	paula, pete, pia, bot harness.GiteaUser
	work                  *harness.Repo
	server                *harness.Server
	chat                  *stage.Chat
	dir                   string
	branches              int
}

func newWorld(t *testing.T, sweep string) *world {
	g := harness.StartGitea(t)
	w := &world{paula: g.AddUser(t, "paula"), pete: g.AddUser(t, "pete"), pia: g.AddUser(t, "pia"), chat: stage.NewChat(t), dir: t.TempDir()}
	bot := g.WithScopes(t, g.AddUser(t, "bot"), harness.GiteaGateScopes(t)...)
	w.bot = bot
	g.AddOrg(t, "acme")
	g.AddTeam(t, "acme", "shop", w.paula)
	g.AddTeam(t, "acme", "platform", w.pete, w.pia, bot)
	w.GiteaRepo = g.AddRepo(t, "acme", "gitops")
	w.work = w.Clone(t, w.paula)
	w.work.Write(t, "prod/namespace.yaml", stage.Namespace("shop"))
	w.work.Write(t, "prod/quota.yaml", quota("8Gi"))
	w.work.Push(t, "Start")
	w.Call(t, g.Admin, http.MethodPost, "/branch_protections", harness.Fields{"rule_name": "main", "enable_status_check": true, "status_check_contexts": []string{"remit"}}, nil)

	harness.Remit(t, "keygen", "--kind", "tag", "--out", w.dir).Expect(t, 0)
	address, file := harness.FreeAddr(t), filepath.Join(w.dir, "routing.yaml")
	harness.WriteFile(t, file, fmt.Sprintf(routing, "http://"+address, g.URL, sweep))
	env := []string{"FORGE_TOKEN=" + bot.Token, "WEBHOOK_SECRET=" + webhookSecret, "SHOP_URL=" + w.chat.URL + "/shop", "PLATFORM_URL=" + w.chat.URL + "/platform"}
	w.server = harness.StartServerWith(t, address, harness.Path(t, "rego"), env, "--routing", file, "--anonymous-read")
	w.awaitTag(t, w.work.Git(t, "rev-parse", "HEAD"))
	return w
}

type change struct {
	number int
	head   string
}

func (w *world) propose(t *testing.T, title, file, text string) change {
	w.branches++
	branch := fmt.Sprint("change-", w.branches)
	w.work.Git(t, "fetch", "--quiet", "--no-tags")
	w.work.Git(t, "switch", "--quiet", "--create", branch, "origin/main")
	w.work.Write(t, file, text)
	head := w.work.Push(t, title)
	return change{w.OpenPull(t, w.paula, branch, "main", title), head}
}

type status struct {
	ID              int
	Context, Status string
	URL             string `json:"target_url"`
}

// statuses gives each that was posted as "remit", oldest first.
func (w *world) statuses(t *testing.T, c change) (all []status) {
	w.Call(t, w.Gitea.Admin, http.MethodGet, "/commits/"+c.head+"/statuses?limit=50", nil, &all)
	slices.SortFunc(all, func(a, b status) int { return a.ID - b.ID })
	return slices.DeleteFunc(all, func(s status) bool { return s.Context != "remit" })
}

// await waits until the states that the status has had are exactly those wanted.
func (w *world) await(t *testing.T, c change, want string) {
	t.Helper()
	w.server.Await(t, fmt.Sprintf("the status of pull request %d to have been %s", c.number, want), func() error {
		var states []string
		for _, s := range w.statuses(t, c) {
			states = append(states, s.Status)
		}
		if got := strings.Join(states, " "); got != want {
			return fmt.Errorf("it has been %q; the comments are %q", got, w.Comments(t, c.number))
		}
		return nil
	})
}

func (w *world) tag(t *testing.T) string {
	commit, _, _ := strings.Cut(w.work.Git(t, "ls-remote", "origin", "refs/tags/remit/main^{}"), "\t")
	return commit
}

func (w *world) awaitTag(t *testing.T, commit string) {
	t.Helper()
	w.server.Await(t, "the tag to reach "+commit, func() error {
		if at := w.tag(t); at != commit {
			return fmt.Errorf("it is at %q", at)
		}
		return nil
	})
}

func (w *world) awaitMessage(t *testing.T, channel, words string) (text string) {
	t.Helper()
	w.server.Await(t, "a message in "+channel+" with "+words, func() error {
		messages := w.chat.Messages(channel, words)
		if len(messages) != 1 {
			return fmt.Errorf("the channel has %+v", w.chat.Messages(channel, ""))
		}
		text = messages[0].Text
		return nil
	})
	return text
}

func (w *world) get(t *testing.T, url string) string {
	t.Helper()
	body, err := harness.Request(http.MethodGet, url, "", "")
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func wantWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, want := range words {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
}
