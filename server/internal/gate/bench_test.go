package gate

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/forgetest"
	"github.com/remit/remit/server/internal/store"
)

// crowd opens 500 pull requests, and gives each the decision of one of three that
// were really judged: of every ten, one is refused and one passes with an approval.
func (w *world) crowd() {
	const open = 500
	ctx := w.t.Context()
	w.SetPageSize(100)
	models := []proposal{w.propose(raise), w.propose(files{"quota.yaml": quota("65Gi")}), w.propose(files{"README": "two\n"})}
	w.Review("pete", models[1].number, forgetest.Approve)
	w.sweep()
	r, err := w.repository().begin(ctx, store.GateJob{})
	check(w.t, err)
	tip := w.git.Git(w.t, "rev-parse", "main")
	for i := len(models); i < open; i++ {
		model, err := w.db.GatePull(ctx, r.id, models[min(i%10, 2)].number)
		check(w.t, err)
		b, branch := basisOf(model), fmt.Sprint("crowd-", i)
		head := w.Push("paula", branch)
		number := w.OpenPull("paula", branch)
		if b.Approved {
			w.Review("pete", number, forgetest.Approve)
		}
		for _, name := range b.Statuses {
			w.PostStatus(forgetest.Bot, head, name, string(b.State))
		}
		pull, err := r.client.Pull(ctx, number)
		check(w.t, err)
		reviews, err := r.client.Reviews(ctx, pull)
		check(w.t, err)
		b.Inputs, b.Reviews = r.inputs(pull, tip), digest(reviews)
		text, err := json.Marshal(b)
		check(w.t, err)
		check(w.t, w.db.Update(ctx, func(tx *store.Tx) error {
			check(w.t, tx.SeeGatePull(ctx, r.id, number, head, pull.Updated))
			return tx.SetGateBasis(ctx, r.id, number, string(text))
		}))
	}
}

// BenchmarkIdleSweep counts the calls of a sweep that finds nothing new among 500 open pull requests.
func BenchmarkIdleSweep(b *testing.B) {
	for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab} {
		b.Run(string(kind), func(b *testing.B) {
			w := newWorld(b, kind)
			w.crowd()
			for range 500 / turnSize { // Each pull request has had its turn once.
				w.sweep()
			}
			calls, counted, writes := len(w.Requests()), w.Counted(), w.writes()
			for b.Loop() {
				w.sweep()
			}
			if w.writes() != writes {
				b.Fatal("the sweep was not idle")
			}
			b.ReportMetric(float64(len(w.Requests())-calls)/float64(b.N), "calls/op")
			b.ReportMetric(float64(w.Counted()-counted)/float64(b.N), "rate-limited-calls/op")
		})
	}
}

// BenchmarkWebhookToStatus times a new pull request from its webhook to its status, with 500 others open.
func BenchmarkWebhookToStatus(b *testing.B) {
	w := newWorld(b, forge.GitHub)
	w.crowd()
	serve(b, w.service)
	var times []time.Duration
	for b.Loop() {
		b.StopTimer()
		p := w.propose(files{"quota.yaml": quota(fmt.Sprint(100+len(times), "Gi"))})
		b.StartTimer()
		sent := time.Now()
		w.hook(webhookSecret, pullHook(forgetest.Repo, p.number))
		for w.Statuses(p.head)["remit"] != "failure" {
			if time.Sleep(2 * time.Millisecond); time.Since(sent) > time.Minute {
				b.Fatal("no status came")
			}
		}
		times = append(times, time.Since(sent))
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2].Milliseconds()), "median-ms")
	b.ReportMetric(float64(times[len(times)-1].Milliseconds()), "slowest-ms")
}
