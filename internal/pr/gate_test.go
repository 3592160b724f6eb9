package pr

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/forgetest"
	"github.com/remit/remit/internal/report"
)

func onEachFake(t *testing.T, test func(*testing.T, forge.Kind)) {
	for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

func proposeRaise(t *testing.T, kind forge.Kind) *proposal {
	return propose(t, kind, files{"q.yaml": quota("8Gi"), "README": "one\n"}, files{"q.yaml": quota("64Gi")})
}

// expect decides the pull request, and wants a state and some words in the output.
func (p *proposal) expect(t *testing.T, state forge.State, words ...string) *Outcome {
	t.Helper()
	_, outcome := p.decide(t)
	expectOutcome(t, outcome, state, words...)
	return outcome
}

func expectOutcome(t *testing.T, outcome *Outcome, state forge.State, words ...string) {
	t.Helper()
	out := text(outcome, report.Text)
	if outcome.State() != state || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(out, word) }) {
		t.Errorf("want %s and %q, got %s:\n%s", state, words, outcome.State(), out)
	}
}

func (p *proposal) post(t *testing.T, outcome *Outcome, job Job) string {
	t.Helper()
	if err := outcome.Post(t.Context(), p.gate.Client, job); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(p.Statuses(outcome.Subject.Head))
}

func TestAPassForAnotherTargetIsNotBorrowed(t *testing.T) {
	onEachFake(t, func(t *testing.T, kind forge.Kind) {
		p := proposeRaise(t, kind)
		p.PushCommit("paula", "harmless", p.repo.Git(t, "rev-parse", "HEAD"))
		p.push(t, "paula", "topic", files{"README": "two\n"})
		p.post(t, p.expect(t, forge.Failure), Job{})

		p.number = p.OpenPull("paula", "topic")
		p.Retarget(p.number, "harmless")
		if got := p.post(t, p.expect(t, forge.Success), Job{}); got != "map[remit:failure remit/harmless:success remit/main:failure]" {
			t.Errorf("the statuses are %s", got)
		}
	})
}

func TestPullRequestsThatShareAStatusMustAllPass(t *testing.T) {
	onEachFake(t, func(t *testing.T, kind forge.Kind) {
		p := proposeRaise(t, kind)
		refused := p.number
		p.PushCommit("pete", "copy", p.repo.Git(t, "rev-parse", "HEAD"))
		p.number = p.OpenPull("pete", "copy")
		p.expect(t, forge.Failure, "pull request 1 has the same head and target", "needs an approval from platform")
		p.Close(refused)
		p.expect(t, forge.Success)
	})
}

func TestALongTargetStillHasAStatusOfItsOwn(t *testing.T) {
	long := strings.Repeat("é", 200)
	a, b := Subject{Target: long + "a"}.StatusNames(), Subject{Target: long + "b"}.StatusNames()
	if len(a) != 1 || len(a[0]) > 255 || a[0] == b[0] {
		t.Errorf("the names are %q and %q", a, b)
	}
}

func TestAMergedResultPipelineMakesNoPipelineOfItsOwn(t *testing.T) {
	p := proposeRaise(t, forge.GitLab)
	if got := p.post(t, p.expect(t, forge.Failure), Job{MergedResult: true}); got != "map[]" || len(p.Comments(p.number)) != 1 {
		t.Errorf("the statuses are %s, and the comments %q", got, p.Comments(p.number))
	}
}

func TestAnEventThatNamesOnlyAHeadStandsForEachPullRequest(t *testing.T) {
	p := proposeRaise(t, forge.GitHub)
	p.Push("paula", "other")
	p.OpenPull("paula", "other")
	p.OpenPull("paula", "topic")
	jobs, err := Job{Head: p.repo.Git(t, "rev-parse", "HEAD")}.Split(t.Context(), p.gate.Client)
	if err != nil || len(jobs) != 2 || jobs[0].Number != 1 || jobs[1].Number != 3 {
		t.Errorf("got %+v, %v", jobs, err)
	}
	if _, err := (Job{Head: "gone"}).Split(t.Context(), p.gate.Client); err == nil || !strings.Contains(err.Error(), "no open pull request") {
		t.Errorf("a head that no pull request has gave %v", err)
	}
}

func TestTheGatesOwnAccountHasNoAuthority(t *testing.T) {
	onEachFake(t, func(t *testing.T, kind forge.Kind) {
		p := proposeRaise(t, kind)
		p.AddTeam("platform", "pete", forgetest.Bot)
		p.Review(forgetest.Bot, p.number, forgetest.Approve)
		p.expect(t, forge.Failure, "the account whose token this check uses")

		p.Close(p.number)
		p.PushCommit(forgetest.Bot, "own", p.repo.Git(t, "rev-parse", "HEAD"))
		p.number = p.OpenPull(forgetest.Bot, "own")
		p.expect(t, forge.Failure, "needs an approval from platform")
	})
}

func TestUnknownPushersLeaveAnApprovalUndecided(t *testing.T) {
	onEachFake(t, func(t *testing.T, kind forge.Kind) {
		p := proposeRaise(t, kind)
		p.ForgetPushes("topic")
		p.expect(t, forge.Failure, "no approval can count while the pushers are unknown")
		p.Review("pete", p.number, forgetest.Approve)
		p.expect(t, forge.Error, "it needs the approvals: the forge has no record yet of the latest push")
	})
}

func TestATeamIsUnknownWhileItsPeopleAre(t *testing.T) {
	p := proposeRaise(t, forge.GitHub)
	p.gate.Policy = compile(fstest.MapFS{"forge/r/r.rego": {Data: []byte(`# METADATA
# title: Contractors take no part
# custom: {id: no-contractors, fix: Hand the change to an employee.}
package remit.forge.r

violation contains {"msg": "a contractor took part"} if count(input.pr.teams.contractors) > 0
`)}})
	p.AddTeam("contractors", "carl")
	p.push(t, "carl", "topic", files{"README": "two\n"})
	p.expect(t, forge.Failure, "a contractor took part")
	p.ForgetPushes("topic")
	p.expect(t, forge.Error, "the pushers are unknown")
}

func TestAMissingPushRecordIsLookedForOnce(t *testing.T) {
	p := proposeRaise(t, forge.GitLab)
	p.ForgetPushes("topic")
	const others = 200
	for range others {
		p.Push("nora", "busy")
	}
	p.gate.Patience = 2 * time.Second
	p.expect(t, forge.Failure)
	// The stand-in puts two events on a page.
	pages := strings.Count(strings.Join(p.Requests(), "\n"), "/events")
	if whole, polls := others/2+1, 2*(forge.RecentActivity/2+1); pages > whole+polls {
		t.Errorf("it read %d pages of events, and there are %d", pages, whole)
	}
}

func TestAnApprovalSurvivesOnlyAnUpdateFromTheTarget(t *testing.T) {
	run := func(commands ...string) func(*testing.T, *proposal) {
		return func(t *testing.T, p *proposal) {
			for _, command := range commands {
				if file, isEdit := strings.CutPrefix(command, "edit "); isEdit {
					p.repo.Write(t, file, quota("640Gi"))
					p.repo.Git(t, "add", ".")
				} else {
					p.repo.Git(t, strings.Fields(command)...)
				}
			}
		}
	}
	harmless, conflicting := files{"README": "two\n"}, files{"q.yaml": quota("9Gi")}
	for _, tc := range []struct {
		name     string
		onTarget files
		update   func(*testing.T, *proposal)
		survives bool
	}{
		{"a merge", harmless, run("merge --no-edit main"), true},
		{"a rebase", harmless, run("rebase main"), true},
		{"a merge with an edit in it", harmless, run("merge --no-commit main", "edit q.yaml", "commit --no-edit"), false},
		{"a rebase with an edit in it", harmless, run("rebase main", "edit q.yaml", "commit --amend --no-edit"), false},
		{"a merge that undoes the target", harmless, run("merge --no-edit --strategy=ours main"), false},
		{"a resolved conflict", conflicting, run("merge --no-edit --strategy-option=ours main"), false},
		{"a merge that also brings commits", harmless, run("edit x.yaml", "commit -m x", "revert --no-edit HEAD", "merge --no-edit main"), false},
		{"a reworded commit", harmless, run("commit --amend -m Other"), false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			onEachFake(t, func(t *testing.T, kind forge.Kind) {
				p := proposeRaise(t, kind)
				p.Review("pete", p.number, forgetest.Approve)
				p.repo.Git(t, "switch", "main")
				p.push(t, "nora", "main", tc.onTarget)
				p.repo.Git(t, "switch", "topic")
				tc.update(t, p)
				p.PushCommit("nora", "topic", p.repo.Git(t, "rev-parse", "HEAD"))
				want, people := forge.Failure, "[paula nora] []"
				if tc.survives {
					want, people = forge.Success, "[paula] [pete]"
				}
				outcome := p.expect(t, want)
				if got := fmt.Sprint(outcome.People.Pushers, outcome.People.Approvals); got != people {
					t.Errorf("pushers and approvals are %s, want %s", got, people)
				}
			})
		})
	}
}

func TestATopLevelGroupOwnsFilesOnGitLab(t *testing.T) {
	p := propose(t, forge.GitLab, files{"CODEOWNERS": "/a/ @networking\n/b/ @pete", "a/x": "1", "b/x": "1"}, files{"a/x": "2", "b/x": "2"})
	p.Review("pete", p.number, forgetest.Approve)
	p.expect(t, forge.Failure, "a/x needs an approval from its owners: /networking")
	p.Review("nora", p.number, forgetest.Approve)
	p.expect(t, forge.Success)
}

// enqueue builds the merge queue's commit for a pull request from a branch, on top of base.
func (p *proposal) enqueue(t *testing.T, number int, branch, base string) QueueEntry {
	base = p.repo.Git(t, "rev-parse", base)
	p.repo.Git(t, "switch", "-c", fmt.Sprintf("gh-readonly-queue/main/pr-%d-%s", number, base), base)
	p.repo.Git(t, "merge", "--squash", branch)
	return QueueEntry{Number: number, Commit: p.repo.Commit(t, "Queued"), Base: base}
}

func (p *proposal) decideQueued(t *testing.T, entry QueueEntry) *Outcome {
	t.Helper()
	facts, err := p.gate.Queued(t.Context(), entry)
	if err != nil {
		t.Fatal(err)
	}
	outcome, err := Decide(t.Context(), p.gate.Policy, facts, time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

func (p *proposal) proposeAnother(t *testing.T, change files) int {
	p.ServeGit(p.repo.Dir + "/.git")
	p.repo.Git(t, "switch", "-c", "second", "main")
	p.push(t, "paula", "second", change)
	return p.OpenPull("paula", "second")
}

func TestAMergeQueuesCommitIsJudgedWithAllThatItHolds(t *testing.T) {
	p := proposeRaise(t, forge.GitHub)
	second := p.proposeAnother(t, files{"README": "two\n"})
	behind := p.enqueue(t, second, "second", p.enqueue(t, p.number, "topic", "main").Commit)

	outcome := p.decideQueued(t, behind)
	expectOutcome(t, outcome, forge.Failure, "pull request 1 is ahead in the merge queue")
	if got := p.post(t, outcome, Job{}); outcome.Subject.Head != behind.Commit || got != "map[remit:failure remit/main:failure]" {
		t.Errorf("%s has the statuses %s", outcome.Subject.Head, got)
	}
	p.Review("pete", p.number, forgetest.Approve)
	expectOutcome(t, p.decideQueued(t, behind), forge.Success)

	p.repo.Write(t, "q.yaml", quota("640Gi"))
	p.repo.Git(t, "commit", "--all", "--amend", "--no-edit")
	behind.Commit = p.repo.Git(t, "rev-parse", "HEAD")
	if _, err := p.gate.Queued(t.Context(), behind); err == nil || !strings.Contains(err.Error(), "is not what merging pull request 2 gives") {
		t.Errorf("a commit with more in it gave %v", err)
	}
}

func TestTwoPullRequestsThatPassAloneAreRefusedInTheQueue(t *testing.T) {
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n"
	closed := func(name string) string { return object("NetworkPolicy", name, "spec: {podSelector: {}}") }
	p := propose(t, forge.GitHub, files{"n.yaml": namespace, "a.yaml": closed("a"), "b.yaml": closed("b")}, files{"a.yaml": ""})
	first := p.number
	p.expect(t, forge.Success)
	p.number = p.proposeAnother(t, files{"b.yaml": ""})
	p.expect(t, forge.Success)
	behind := p.enqueue(t, p.number, "second", p.enqueue(t, first, "topic", "main").Commit)
	expectOutcome(t, p.decideQueued(t, behind), forge.Failure, "namespace-network-policy")
}
