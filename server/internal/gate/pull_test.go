package gate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/forgetest"
	"github.com/remit/remit/server/internal/store"
	"github.com/remit/remit/test/harness"
)

func (w *world) page(p proposal) Page {
	known, err := w.db.GatePull(w.t.Context(), w.repository().id, p.number)
	check(w.t, err)
	page, err := ReadPage(w.t.Context(), w.db, basisOf(known).Thread, 0)
	check(w.t, err)
	return page
}

func (w *world) writes() (count int) {
	for _, request := range w.Requests() {
		if !strings.HasPrefix(request, "GET ") && !strings.Contains(request, ".git/") {
			count++
		}
	}
	return count
}

func TestTheSweepAloneKeepsAStatusRight(t *testing.T) {
	t.Parallel()
	for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, kind)
			p := w.propose(raise)
			w.sweep()
			w.history(p, "failure")
			page := w.page(p)
			if got := fmt.Sprintf("%s %s %v", page.Rules[0].ID, page.Rules[0].Result, page.Approvers); got != "memory-ceiling refused [{platform [pete pia]}]" ||
				page.Rules[0].Findings[0].Place != "quota.yaml:6" {
				t.Errorf("the page has %s and %q", got, page.Rules[0].Findings)
			}

			w.Review("pete", p.number, forgetest.Approve)
			w.sweep()
			w.history(p, "failure success")

			w.AddTeam("platform", "pia")
			w.sweep()
			w.history(p, "failure success failure")

			w.PostStatus("paula", p.head, "remit", "success")
			w.sweep()
			w.history(p, "failure success failure success failure")
			w.reported("status-corrected", 1, "paula set the status remit")

			writes := w.writes()
			w.start("token: {file: token}")
			w.sweep()
			if w.writes() != writes || len(w.Comments(p.number)) != 1 || len(w.page(p).History) != 3 {
				t.Errorf("with nothing new it wrote %d times; the comments are %q, and the history %+v", w.writes()-writes, w.Comments(p.number), w.page(p).History)
			}
		})
	}
}

func TestAPullRequestIsJudgedAgainWhenItsTargetMoves(t *testing.T) {
	t.Parallel()
	w := newWorld(t, forge.GitHub)
	p := w.propose(files{"README": "two\n"})
	w.sweep()
	w.push("pete", "main", files{"CODEOWNERS": "README @pete\n"})
	w.sweep()
	w.history(p, "success failure")
}

func TestAPullRequestIsJudgedAgainUnderANewPolicyAndAtAnotherTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t, forge.GitHub)
	p := w.propose(raise)
	w.sweep()
	// On a slow machine the window may open before the first verdict, so a later one is tried.
	for lead := 4 * time.Second; ; lead *= 2 {
		opens := time.Now().Add(lead).Truncate(time.Second)
		w.publish(oneRule(fmt.Sprintf("time.parse_rfc3339_ns(input.now) >= %d", opens.UnixNano())))
		w.sweep()
		if w.Statuses(p.head)["remit"] == "success" {
			time.Sleep(time.Until(opens))
			break
		}
		if time.Now().Before(opens) {
			t.Fatalf("the new policy was not applied: %q", w.Comments(p.number))
		}
	}
	w.sweep()
	if got := w.Statuses(p.head)["remit"]; got != "failure" {
		t.Errorf("inside the window the status is %s", got)
	}
}

func TestClosingARefusedPullRequestFreesTheOneThatSharesItsHead(t *testing.T) {
	t.Parallel()
	w := newWorld(t, forge.GitHub)
	p := w.propose(raise)
	w.PushCommit("pete", "copy", p.head)
	w.OpenPull("pete", "copy")
	w.sweep()
	if history := w.StatusHistory(p.head, "remit"); len(history) == 0 || slices.Contains(history, "success") {
		t.Fatalf("the status has been %q", history)
	}
	w.Close(p.number)
	w.sweep()
	if got := w.Statuses(p.head)["remit"]; got != "success" {
		t.Errorf("the status is %s", got)
	}
}

func TestAWebhookIsOnlyASignedHint(t *testing.T) {
	t.Parallel()
	w := newWorld(t, forge.GitHub)
	p := w.propose(raise)
	jobs := func() int {
		jobs, err := w.db.GateJobs(t.Context(), w.repository().id)
		check(t, err)
		return len(jobs)
	}
	for _, tc := range []struct {
		secret, body string
		want, jobs   int
	}{
		{"guess", pullHook(forgetest.Repo, p.number), http.StatusForbidden, 0},
		{webhookSecret, "<html>", http.StatusBadRequest, 0},
		{webhookSecret, pullHook("acme/other", p.number), http.StatusAccepted, 0},
		{webhookSecret, pullHook(forgetest.Repo, p.number), http.StatusAccepted, 1},
		{webhookSecret, pullHook(forgetest.Repo, p.number), http.StatusAccepted, 1},
		{webhookSecret, pullHook(forgetest.Repo, 404), http.StatusAccepted, 2},
	} {
		if got := w.hook(tc.secret, tc.body); got != tc.want || jobs() != tc.jobs {
			t.Errorf("%s gave %d and left %d jobs, want %d and %d", tc.body, got, jobs(), tc.want, tc.jobs)
		}
	}
	w.work()
	w.history(p, "failure")

	w.PostStatus("paula", p.head, "REMIT", "success")
	w.hook(webhookSecret, fmt.Sprintf(`{"repository": {"full_name": %q}, "sha": %q}`, forgetest.Repo, p.head))
	w.work()
	w.history(p, "failure failure")
}

func TestWhatCannotBeJudgedIsAnErrorAndIsTriedAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, forge.GitHub)
	p := w.propose(files{"quota.yaml": "apiVersion: v1\nkind: ["})
	w.sweep()
	w.history(p, "error")
	jobs, err := w.db.GateJobs(t.Context(), w.repository().id)
	if err != nil || !slices.ContainsFunc(jobs, func(j store.GateJob) bool { return j.Name == "pull 1" }) || len(w.page(p).Outcome.Faults) != 1 {
		t.Errorf("the jobs are %+v, %v, and the page %+v", jobs, err, w.page(p))
	}
}

func TestAMergeQueuesCommitGetsAStatus(t *testing.T) {
	t.Parallel()
	w := newWorld(t, forge.GitHub)
	p := w.propose(raise)
	queued := w.push("queue", fmt.Sprintf("gh-readonly-queue/main/pr-%d-%s", p.number, w.git.Git(t, "rev-parse", "main")), raise)
	w.sweep()
	w.history(proposal{p.number, queued}, "failure")
}

func TestOnGitHubItActsAsAnAppAndRenewsItsToken(t *testing.T) {
	t.Parallel()
	for life, renews := range map[time.Duration]bool{time.Hour: false, 19 * time.Minute: true} {
		w := prepare(t, forge.GitHub)
		harness.WriteFile(t, filepath.Join(w.dir, "app.pem"), w.InstallApp(t, life))
		w.start(fmt.Sprintf("app: {id: %d, key: {file: app.pem}}", forgetest.AppID))
		p := w.propose(raise)
		// The App knows its own account before it has written anything.
		w.PostStatus("paula", p.head, "remit", "success")
		w.sweep()
		w.history(p, "success failure")
		w.reported("status-corrected", 1, "paula")
		if tokens := strings.Count(strings.Join(w.Requests(), "\n"), "/access_tokens"); tokens > 1 != renews {
			t.Errorf("it asked %d times for a token that lasts %s", tokens, life)
		}
	}
}

func TestOnGitLabUltimateItAnswersTheStatusCheck(t *testing.T) {
	t.Parallel()
	w := newWorld(t, forge.GitLab)
	w.AddStatusCheck()
	p := w.propose(raise)
	w.sweep()
	refused := w.StatusCheck(p.head)
	w.Review("pete", p.number, forgetest.Approve)
	w.sweep()
	if refused != "failed" || w.StatusCheck(p.head) != "passed" {
		t.Errorf("the check was %q, and then %q", refused, w.StatusCheck(p.head))
	}
}

func TestTheGateKeepsWithinTheRateLimit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, forge.GitHub)
	first := w.propose(raise)
	w.sweep()
	w.sweep()
	counted := w.Counted()
	w.sweep()
	if idle := w.Counted() - counted; idle != 0 {
		t.Errorf("an idle sweep made %d requests that count", idle)
	}

	// With little left, only what somebody is waiting for is done.
	w.SetRateLimit(500, 5000, time.Now().Add(time.Hour))
	w.hook(webhookSecret, pullHook(forgetest.Repo, first.number))
	w.work()
	w.Review("pete", first.number, forgetest.Approve)
	second := w.propose(files{"README": "two\n"})
	w.hook(webhookSecret, pullHook(forgetest.Repo, second.number))
	w.sweep()
	w.history(first, "failure")
	w.history(second, "success")
}

func TestAJobPassesToAnotherReplicaOnlyWhenItsClaimRunsOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t, forge.GitHub)
	ctx, job := t.Context(), w.repository().pullJob(store.PoolUrgent, 1)
	claim := func(name string, now time.Time) (claimed store.GateJob, err error) {
		err = w.db.Update(ctx, func(tx *store.Tx) error {
			claimed, err = tx.ClaimGateJob(ctx, job.Repository, job.Name, name, now, now.Add(claimTime))
			return err
		})
		return claimed, err
	}
	finish := func(j store.GateJob) int {
		j.Due = time.Time{}
		check(t, w.db.Update(ctx, func(tx *store.Tx) error { return tx.FinishGateJob(ctx, j) }))
		left, err := w.db.GateJobs(ctx, job.Repository)
		check(t, err)
		return len(left)
	}
	check(t, w.service.add(ctx, true, job))
	dead, err := claim("a", time.Now())
	check(t, err)
	if _, err := claim("b", time.Now()); !errors.Is(err, store.ErrBusy) {
		t.Fatalf("a second claim gave %v", err)
	}
	alive, err := claim("b", time.Now().Add(2*claimTime))
	check(t, err)
	stale := &run{repository: w.repository(), job: dead}
	if err := stale.update(ctx, func(*store.Tx) error { return nil }); !errors.Is(err, store.ErrBusy) || finish(dead) != 1 {
		t.Errorf("the replica that lost the job could go on: %v", err)
	}
	check(t, w.service.add(ctx, true, job))
	if finish(alive) != 1 {
		t.Fatal("news that came while the job ran was lost")
	}
	last, err := claim("c", time.Now())
	if check(t, err); finish(last) != 0 {
		t.Error("a finished job is still queued")
	}
}

// serve runs a gate's workers until the test ends.
func serve(t testing.TB, s *Service) {
	ctx, stop := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	for _, work := range s.Workers() {
		workers.Go(func() { work(ctx, s.Log) })
	}
	t.Cleanup(func() { stop(); workers.Wait() })
}

func TestTwoReplicasPostEachStatusOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, forge.GitHub)
	other, err := w.open("token: {file: token}")
	check(t, err)
	refused, passed := w.propose(raise), w.propose(files{"README": "two\n"})
	serve(t, w.service)
	serve(t, other)
	harness.Eventually(t, "the queue to empty", func() error {
		standings, err := w.service.Standings(t.Context())
		if err == nil && (standings[0].Swept.IsZero() || standings[0].Waiting > 0) {
			err = fmt.Errorf("it stands at %+v", standings[0])
		}
		return err
	})
	w.history(refused, "failure")
	w.history(passed, "success")
}
