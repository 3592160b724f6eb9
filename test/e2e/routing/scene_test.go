//go:build e2e

package routing

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/stage"
)

// scene is one scenario on a stage that others share. Its folder, its Kustomization and its object have its name.
type scene struct {
	*stage.Stage
	t      *testing.T
	name   string
	object string
	pulls  map[string]stage.Pull // By title.
}

func newScene(t *testing.T, s *stage.Stage, name string) *scene {
	return &scene{Stage: s, t: t, name: name, object: "Deployment shop/" + name, pulls: map[string]stage.Pull{}}
}

// file is the change that writes the scene's one file, which the team shop owns.
func (s *scene) file(text string) stage.Files { return stage.Files{s.name + "/shop/all.yaml": text} }

func (s *scene) deployment(podSpec ...string) stage.Files {
	return s.file(stage.Deployment("shop", s.name, podSpec...))
}

// start pushes the files, and has a new Kustomization apply the scene's folder. It is suspended when the scene ends.
func (s *scene) start(files stage.Files, spec ...string) {
	s.t.Helper()
	s.Push(s.t, s.Carol, "Start "+s.name, files)
	s.Flux.AddKustomization(s.t, s.name, "flux-system", "./"+s.name, spec...)
	s.t.Cleanup(func() { s.suspend(s.name, true) })
	s.sync(true)
}

func (s *scene) suspend(name string, suspended bool) {
	s.kubectl("patch", "kustomization", name, "--namespace", "flux-system", "--type", "merge", "--patch", fmt.Sprintf(`{"spec": {"suspend": %t}}`, suspended))
}

func (s *scene) kubectl(args ...string) string {
	s.t.Helper()
	return s.Cluster.Kubectl(s.t, args...).Expect(s.t, 0).Stdout
}

func (s *scene) sync(wantReady bool) harness.FluxStatus {
	s.t.Helper()
	return s.Sync(s.t, s.name, wantReady)
}

func (s *scene) merge(as harness.GiteaUser, title string, files ...stage.Files) stage.Pull {
	s.t.Helper()
	s.pulls[title] = s.Merge(s.t, as, "squash", title, files...)
	return s.pulls[title]
}

// revert merges what the command in a notice makes.
func (s *scene) revert(as harness.GiteaUser, d api.Denial) stage.Pull {
	s.t.Helper()
	s.Work.Git(s.t, append(strings.Fields(d.Attribution.Revert)[1:], "--no-edit")...)
	return s.merge(as, fmt.Sprint("Revert #", d.Attribution.Commit.Pull.Number))
}

// await returns the object's newest refusal once it has that standing, and its news has been delivered.
func (s *scene) await(standing api.DenialStanding) (found api.Denial) {
	s.t.Helper()
	s.Server.Await(s.t, fmt.Sprint(s.object, " to be ", standing), func() error {
		all := s.Denials(s.t, s.object)
		busy := slices.ContainsFunc(all, func(d api.Denial) bool { return d.Attribution.Cause == api.CausePending || len(d.Undelivered) > 0 })
		i := slices.IndexFunc(all, func(d api.Denial) bool { return d.Severity == api.SeverityRefused })
		if busy || i < 0 || all[i].Standing() != standing {
			return fmt.Errorf("its records are %+v", all)
		}
		found = all[i]
		return nil
	})
	s.t.Logf("its cause: %+v", found.Attribution)
	return found
}

func (s *scene) refused() api.Denial {
	s.t.Helper()
	return s.await(api.DenialStanding(api.SeverityRefused))
}

func (s *scene) fixedBy(pull stage.Pull) {
	s.t.Helper()
	if r := s.await(api.DenialStanding(api.OutcomeFixed)).Resolution; r.Commit == nil || r.Commit.ID != pull.Commit {
		s.t.Errorf("want it fixed by %s, got %+v", pull.Commit, r)
	}
}

// says checks the pull request's one comment and the team shop's last message about the object, and returns both.
func (s *scene) says(pull stage.Pull, parts ...string) (comment, message string) {
	s.t.Helper()
	comment, message = one(s.t, "comment", s.Repo.Comments(s.t, pull.Number)), s.lastMessage()
	s.t.Logf("the comment:\n%s\nthe message:\n%s", comment, message)
	holds(s.t, "the comment", comment, parts...)
	holds(s.t, "the message", message, parts...)
	return comment, message
}

func (s *scene) lastMessage() string {
	s.t.Helper()
	messages := s.Chat.Messages("shop", s.object)
	if len(messages) == 0 {
		s.t.Fatalf("the team shop was told nothing of %s", s.object)
	}
	return messages[len(messages)-1].Text
}

func (s *scene) expectStatus(pull stage.Pull, want string) {
	s.t.Helper()
	if got := s.Repo.Statuses(s.t, pull.Commit)["remit/cluster"]; got != want {
		s.t.Errorf("the status of #%d is %q, want %q", pull.Number, got, want)
	}
}

// toldOnly checks how many messages the team shop got, that no other channel got one, and that only these pull requests have a comment.
func (s *scene) toldOnly(messages int, titles ...string) {
	s.t.Helper()
	for channel, want := range map[string]int{"shop": messages, "search": 0, "platform": 0} {
		if got := s.Chat.Messages(channel, s.object); len(got) != want {
			s.t.Errorf("want %d messages in %s, got %+v", want, channel, got)
		}
	}
	for title, pull := range s.pulls {
		if got := s.Repo.Comments(s.t, pull.Number); (len(got) > 0) != slices.Contains(titles, title) {
			s.t.Errorf("%q has the comments %q", title, got)
		}
	}
}

// runPods does the kubelet's part for a namespace's Pods, until a Deployment has rolled out.
func (s *scene) runPods(namespace, deployment string) {
	s.t.Helper()
	harness.Eventually(s.t, "the rollout", func() error {
		for _, pod := range strings.Fields(s.kubectl("get", "pods", "--namespace", namespace, "--field-selector", "status.phase=Pending", "--output", "name")) {
			s.Cluster.Kubectl(s.t, "patch", pod, "--namespace", namespace, "--subresource", "status", "--type", "merge",
				"--patch", `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`).Run(s.t) // It may have been deleted since.
		}
		if status := s.kubectl("rollout", "status", "deployment", deployment, "--namespace", namespace, "--watch=false"); !strings.Contains(status, "successfully") {
			return fmt.Errorf("it says %q", status)
		}
		return nil
	})
}

// awaitAudits waits until the agent has made two more audits, so that one began after this call.
func (s *scene) awaitAudits() {
	s.t.Helper()
	done := func() int { return strings.Count(s.Agent.Log(), "audit done") }
	want := done() + 2
	s.Agent.Await(s.t, "two audits", func() error {
		if got := done(); got < want {
			return fmt.Errorf("it has made %d of %d", got, want)
		}
		return nil
	})
}
