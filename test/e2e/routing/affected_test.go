//go:build e2e

package routing

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/stage"
)

type affected struct{ *stage.Stage }

func TestEveryoneAffectedIsToldOnce(t *testing.T) {
	files := stage.Shop()
	files["reports/search/all.yaml"] = stage.Deployment("search", "reports")
	s := affected{stage.Start(t, files)}
	s.AddCluster(t)
	s.Flux.AddKustomization(t, "apps", "flux-system", "./clusters/prod")
	s.Sync(t, "apps", true)
	s.Flux.AddKustomization(t, "reports", "flux-system", "./reports", "dependsOn: [{name: apps}]")
	s.Sync(t, "reports", true)

	t.Run("behind two refusals", s.heldBack)
	t.Run("a rule goes from warn to deny, and its exemption nears its end", s.tightening)
	t.Run("remit routing test", s.routingTest)
}

// comment waits until a pull request has one comment, which holds each text.
func (s affected) comment(t *testing.T, pull stage.Pull, texts ...string) {
	t.Helper()
	var comments []string
	s.Server.Await(t, fmt.Sprintf("the comment on #%d to say %q", pull.Number, texts), func() error {
		comments = s.Repo.Comments(t, pull.Number)
		for _, text := range texts {
			if len(comments) != 1 || !strings.Contains(comments[0], text) {
				return fmt.Errorf("its comments are %q", comments)
			}
		}
		return nil
	})
	t.Logf("on #%d:\n%s", pull.Number, comments[0])
}

// message waits until a channel has been sent one message with the text, and returns it.
func (s affected) message(t *testing.T, channel, text string) api.Notification {
	t.Helper()
	s.Server.Await(t, fmt.Sprintf("%q in %s", text, channel), func() error {
		if len(s.Chat.Messages(channel, text)) == 0 {
			return fmt.Errorf("its messages are %+v", s.Chat.Messages(channel, ""))
		}
		return nil
	})
	message := one(t, "message", s.Chat.Messages(channel, text))
	t.Logf("in %s:\n%s", channel, message.Text)
	return message
}

func (s affected) heldBack(t *testing.T) {
	const api1, index, grace = "apps/shop/api.yaml", "apps/search/index.yaml", "terminationGracePeriodSeconds: 10"
	shopFault := s.Merge(t, s.Alice, "squash", "Use the node's network", stage.Files{api1: stage.Deployment("shop", "api", "hostNetwork: true")})
	innocent := s.Merge(t, s.Bob, "merge", "Set the index's grace period", stage.Files{index: stage.Deployment("search", "index", grace)})
	dependant := s.Merge(t, s.Bob, "rebase", "Set the reports' grace period", stage.Files{"reports/search/all.yaml": stage.Deployment("search", "reports", grace)})
	unrelated := s.Merge(t, s.Bob, "squash", "Explain", stage.Files{"apps/search/README.md": "The index.\n"})
	s.Sync(t, "apps", false)
	s.Sync(t, "reports", false)
	forShop := fmt.Sprintf("team shop (pull request #%d)", shopFault.Number)
	s.comment(t, innocent, "another change holds it back", "It waits for "+forShop, "Deployment shop/api")
	s.comment(t, dependant, "It waits for "+forShop, "Kustomization flux-system/reports in prod waits", "depends on: Kustomization flux-system/apps")
	s.comment(t, shopFault, "A cluster refuses 1 object")

	t.Log("search adds a fault of its own, and shop fixes its one")
	searchFault := s.Merge(t, s.Bob, "squash", "Crawl from the node", stage.Files{index: stage.Deployment("search", "index", grace, "hostNetwork: true")})
	shopFix := s.Merge(t, s.Alice, "squash", "Leave the node's network", stage.Files{api1: stage.Deployment("shop", "api", grace)})
	s.Sync(t, "apps", false)
	forSearch := fmt.Sprintf("waits for team search (pull request #%d)", searchFault.Number)
	holds(t, "the message", s.message(t, "shop", "fixed in git").Text, "nothing more for you to do", forSearch, "Deployment search/index")
	s.comment(t, shopFault, "Fixed in git, and waiting", forSearch)
	s.comment(t, searchFault, "A cluster refuses 1 object")
	for _, pull := range []stage.Pull{shopFix, innocent, dependant} {
		s.comment(t, pull, "another change holds it back", forSearch+".")
	}

	t.Log("a retry tells nobody again, and the second fix lets everything through")
	s.Sync(t, "apps", false)
	searchFix := s.Merge(t, s.Bob, "squash", "Crawl from the Pod", stage.Files{index: stage.Deployment("search", "index", grace)})
	s.Sync(t, "apps", true)
	s.Sync(t, "reports", true)
	for _, pull := range []stage.Pull{shopFix, innocent, dependant} {
		s.comment(t, pull, "### Applied", "applied it, at commit "+searchFix.Commit[:8])
	}
	s.Await(t, "Deployment shop/api", api.DenialResolved, api.SeverityRefused)
	s.Await(t, "Deployment search/index", api.DenialResolved, api.SeverityRefused)
	s.comment(t, shopFault, "### Resolved")
	got := fmt.Sprint(len(s.Chat.Messages("shop", "")), len(s.Chat.Messages("search", "")), len(s.Chat.Messages("platform", "Deployment")),
		s.Repo.Comments(t, unrelated.Number), s.Repo.Comments(t, searchFix.Number), s.Repo.Statuses(t, innocent.Commit))
	if want := "3 2 0 [] [] map[]"; got != want {
		t.Errorf("the messages to shop, search and platform, the comments on two other pull requests and the statuses of a held one are %s, want %s", got, want)
	}
}

func (s affected) tightening(t *testing.T) {
	rule := graceRule("")
	rule["remit.yaml"] = "rules: {grace: {enforcement: warn}}\n"
	s.Publish(t, "Warn about short grace periods", rule)
	for _, object := range []string{"Deployment search/index", "Deployment search/reports"} {
		s.Await(t, object, api.DenialOpen, api.SeverityWarning)
	}

	expires := time.Now().Add(73 * time.Hour).UTC().Format(time.RFC3339)
	exemption := "  - {rule: grace, objects: [{kind: Deployment, name: %s}], reason: It has no state, expires: '%s'}\n"
	s.Publish(t, "Deny them, but for the reports", stage.Files{"remit.yaml": "exemptions:\n" + fmt.Sprintf(exemption, "reports", expires) + fmt.Sprintf(exemption, "unused", expires)})
	tightened := s.message(t, "search", "now denies")
	holds(t, "the message", tightened.Text, "1 object in breach of a rule that now denies", "Deployment search/index", "grace in prod")
	expiry := s.message(t, "search", "an exemption expires in 3 days")
	holds(t, "the message", expiry.Text, "Deployment search/reports", "The rule denies", "It has no state")
	if one(t, "expiry", expiry.Expiries).Cluster != "prod" || len(s.Chat.Messages("shop", "grace"))+len(s.Chat.Messages("platform", "grace")) > 0 {
		t.Errorf("the webhook got %+v, or another team was told", expiry)
	}
}

func (s affected) routingTest(t *testing.T) {
	file := filepath.Join(t.TempDir(), "routing.yaml")
	harness.WriteFile(t, file, fmt.Sprintf(`{url: %s, forges: [{kind: gitea, url: %s, token: {env: TOKEN}, repositories: [{name: acme/gitops}]}],
  channels: {search: {webhook: %s/search, secret: {env: KEY}}}, fallback: [search]}`, s.Server.URL, s.Gitea.URL, s.Chat.URL))
	pull := s.Merge(t, s.Alice, "squash", "Explain more", stage.Files{"README.md": "Manifests.\n"})
	test := func(code int, scopes ...string) string {
		command := harness.Remit(t, "routing", "test", file, "--write-to", fmt.Sprint("acme/gitops#", pull.Number))
		out := command.With("KEY="+stage.ChatKey, "TOKEN="+s.Gitea.WithScopes(t, s.Carol, scopes...).Token).Expect(t, code).Stdout
		t.Log(out)
		return out
	}
	holds(t, "the documented scopes", test(0, "write:repository", "write:issue", "read:user"), "wrote a comment and a status", "4 ok, 0 failed, 0 not checked, 0 warnings")
	if !s.message(t, "search", "this is a test").Test {
		t.Error("the webhook cannot tell that the message is a test")
	}
	s.comment(t, pull, "This is a test")
	holds(t, "a token that only reads", test(1, "read:repository", "read:issue", "read:user"), "ok repository acme/gitops: the token reads", "failed repository acme/gitops")
	holds(t, "a token for something else", test(1, "read:package"), "failed repository acme/gitops", "ok channel search")
}
