package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/test/stockdriver"
)

func init() {
	register("review", (*bench).oneReview)
	register("stream", (*bench).replicaStream)
	register("reapply", (*bench).reapply)
}

const stockName = "stock Rego driver"

func (b *bench) oneReview(ctx context.Context) error {
	requests := slices.Repeat([]request{decodeRequest(podRequest)}, b.amount(1000))
	return b.race(ctx, race{work: "One real Pod review, cache off", warmUp: requests[:b.amount(20)], timed: requests, noCache: true, target: 5})
}

func (b *bench) replicaStream(ctx context.Context) error {
	g, workloads := b.generator(), b.amount(200)
	var requests []request
	for n := range workloads {
		workload := g.workload(n)
		for range 10 {
			requests = append(requests, g.replica(workload))
		}
	}
	g.Shuffle(len(requests), func(i, j int) { requests[i], requests[j] = requests[j], requests[i] })
	return b.race(ctx, race{work: fmt.Sprintf("Pods of %d workloads with 10 replicas each, cache starting cold", workloads), timed: requests, target: 12})
}

func (b *bench) reapply(ctx context.Context) error {
	g, objects := b.generator(), b.amount(200)
	workloads := make([]string, objects)
	for n := range workloads {
		workloads[n] = g.workload(n)
	}
	var requests []request
	for round := range 6 {
		for _, workload := range workloads {
			requests = append(requests, g.reapplied(workload, round))
		}
	}
	return b.race(ctx, race{work: fmt.Sprintf("A reconciler re-applying %d unchanged Pods", objects), warmUp: requests[:objects], timed: requests[objects:], target: 50})
}

// race is a list of requests for both evaluators, one at a time.
type race struct {
	work          string
	warmUp, timed []request
	noCache       bool
	target        float64
}

// evaluator returns a function that gives the request's findings, so that wording them is not timed.
type evaluator func(request) (findings func() []string, err error)

func (b *bench) race(ctx context.Context, r race) error {
	driver, err := stockdriver.New(ctx, b.policy.objects())
	if err != nil {
		return err
	}
	stock, want, err := r.run(func(req request) (func() []string, error) {
		found, err := driver.Review(ctx, req)
		return func() []string { return found }, err
	})
	if err != nil {
		return err
	}
	bundle, err := b.policy.bundle()
	if err != nil {
		return err
	}
	remit, got, err := r.run(func(req request) (func() []string, error) {
		verdict := bundle.Review(ctx, bundles.Review{
			Object: req.object("object"), OldObject: req.object("oldObject"), Operation: req["operation"].(string),
			Stage: bundles.StageAdmission, NoCache: r.noCache,
		})
		return func() (found []string) {
			for _, f := range verdict.Findings {
				found = append(found, f.Rule+": "+f.Message)
			}
			return found
		}, ctx.Err()
	})
	if err != nil {
		return err
	}
	if err := sameFindings(stockName, want, got); err != nil {
		return err
	}
	b.table.faster(r.work, stockName, stock, remit, r.target)
	return nil
}

// run times the requests, and returns every finding under its request's number.
func (r race) run(evaluate evaluator) (took figure, findings []string, err error) {
	requests := slices.Concat(r.warmUp, r.timed)
	samples, results := make([]time.Duration, len(requests)), make([]func() []string, len(requests))
	runtime.GC()
	for i, req := range requests {
		start := time.Now()
		if results[i], err = evaluate(req); err != nil {
			return figure{}, nil, err
		}
		samples[i] = time.Since(start)
	}
	for i, result := range results {
		for _, f := range result() {
			findings = append(findings, fmt.Sprint(i, " ", f))
		}
	}
	return latency(samples[len(r.warmUp):]), findings, nil
}

// sameFindings refuses to compare the speed of two programs that disagree, or that had nothing to find.
func sameFindings(peer string, theirs, ours []string) error {
	slices.Sort(theirs)
	slices.Sort(ours)
	for i := range min(len(theirs), len(ours)) {
		if theirs[i] != ours[i] {
			return fmt.Errorf("the findings differ:\n  %s: %s\n  remit: %s", peer, theirs[i], ours[i])
		}
	}
	if len(theirs) != len(ours) || len(ours) == 0 {
		return fmt.Errorf("%s has %d findings, and remit has %d", peer, len(theirs), len(ours))
	}
	return nil
}
