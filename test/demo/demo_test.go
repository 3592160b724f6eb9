//go:build e2e

package demo

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"testing"

	"golang.org/x/term"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/stage"
)

func say(format string, args ...any) { fmt.Fprintf(os.Stdout, "\n"+format+"\n", args...) }

func quote(text string) {
	for line := range strings.Lines(strings.TrimSpace(text) + "\n") {
		if !strings.HasPrefix(line, "<!--") && !strings.HasPrefix(line, "```") {
			fmt.Fprint(os.Stdout, "    │ ", line)
		}
	}
}

func TestDemo(t *testing.T) {
	const object = "Deployment shop/api"
	// Ctrl-C reaches only this process, which must stop the servers that it started.
	interrupted, stop := signal.NotifyContext(t.Context(), os.Interrupt)
	defer stop()
	step := func(format string, args ...any) {
		if interrupted.Err() != nil {
			t.Fatal("interrupted")
		}
		say(format, args...)
	}

	step("1. Starting Gitea, a Kubernetes API server, Flux's controllers, remit serve and remit agent, all on loopback.")
	s := stage.Start(t, stage.Shop())
	s.AddCluster(t)
	s.Flux.AddKustomization(t, "apps", "flux-system", "./clusters/prod")
	reconcile := func(wantReady bool) { quote(s.Sync(t, "apps", wantReady).Message) }
	step("2. Flux applies main:")
	reconcile(true)

	step("3. Three pull requests merge. Nobody ran remit pr, and Alice's, in the middle, breaks a rule.")
	innocent := s.Merge(t, s.Bob, "squash", "Give the index time to stop", stage.Files{"apps/search/index.yaml": stage.Deployment("search", "index", "terminationGracePeriodSeconds: 60")})
	faulty := s.Merge(t, s.Alice, "squash", "Reach the node's DNS cache", stage.Files{"apps/shop/api.yaml": stage.Deployment("shop", "api", "hostNetwork: true")})
	s.Merge(t, s.Bob, "squash", "Describe the index", stage.Files{"apps/search/README.md": "The search index.\n"})

	step("4. The cluster refuses the tip of main, which is Bob's. It knows only that the reconciler asked:")
	reconcile(false)
	denial := s.Await(t, object, api.DenialOpen, api.SeverityRefused)

	step("5. Remit finds the commit, and blames pull request #%d alone:", faulty.Number)
	quote(strings.Join(s.Repo.Comments(t, faulty.Number), "\n"))
	shop, search := len(s.Chat.Messages("shop", "")), len(s.Chat.Messages("search", ""))
	if say("   Messages to the team shop: %d. To the team search: %d.", shop, search); shop != 1 || search != 0 {
		t.Fatal("the wrong team was told")
	}

	say("   Bob's pull request #%d is held back with it, and he is told whom it waits for:", innocent.Number)
	s.Server.Await(t, "the comment on Bob's pull request", func() error {
		if len(s.Repo.Comments(t, innocent.Number)) == 0 {
			return errors.New("there is none")
		}
		return nil
	})
	quote(s.Repo.Comments(t, innocent.Number)[0])

	step("6. Alice runs the command from the comment, and merges the revert.")
	s.Work.Git(t, append(strings.Fields(denial.Attribution.Revert)[1:], "--no-edit")...)
	s.Merge(t, s.Alice, "squash", "Revert the DNS change")
	reconcile(true)
	s.Await(t, object, api.DenialResolved, api.SeverityRefused)

	step("7. The reconciler's status proves the fix. The comment is updated and the team is told:")
	say("    $ remit denials list --state all --author alice")
	quote(harness.Remit(t, "denials", "list", "--state", "all", "--author", "alice", "--server", s.Server.URL).Expect(t, 0).Stdout)

	if term.IsTerminal(int(os.Stdout.Fd())) {
		say("The denial:        %s/denials/%s\nThe pull request:  %s   (sign in as alice, password %s)\n\nCtrl-C stops everything.",
			s.Server.URL, denial.ID, denial.Attribution.Commit.Pull.URL, harness.GiteaPassword)
		<-interrupted.Done()
	}
}
