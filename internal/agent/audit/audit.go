// Package audit judges what is already stored in a cluster.
//
// [Auditor.Run] reads each kind that a rule matches a page at a time, and keeps
// only the findings, one result for each workload. A [Report] says whether it
// is complete, because only a complete one shows that something is clean or gone.
package audit

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/agent/denial"
	"github.com/remit/remit/internal/agent/units"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/kube"
	"github.com/remit/remit/internal/workload"
)

const (
	maxResults     = 20_000
	maxPerWorkload = 50
	maxProblems    = 20
	batchSize      = 250
	maxPageBytes   = 512 << 10
	// lookupAge is for how long one read of an owner or a unit serves all that it owns.
	lookupAge = time.Minute
)

// Auditor audits one cluster.
type Auditor struct {
	Client             *kube.Client
	Directory          units.Directory
	ExcludedNamespaces []string
}

// Report is the outcome of one audit.
type Report struct {
	Started time.Time
	Results []api.AuditResult // Sorted by namespace, kind and name.
	Summary api.AuditSummary
	// Err says why the audit is not complete.
	Err error
}

type run struct {
	judge     *decide.Judge
	directory units.Directory
	now       time.Time
	results   map[bundles.ObjectRef]*api.AuditResult
	// fedBySecrets holds the workloads whose results must not carry a rule's own words.
	fedBySecrets map[bundles.ObjectRef]bool
	problems     []error
	batch        []bundles.Object
	podRules     []string // Those that can refuse a Pod.
}

// Run audits the cluster once.
func (a *Auditor) Run(ctx context.Context, j *decide.Judge) Report {
	r := &run{judge: j, directory: a.Directory, now: time.Now(), results: map[bundles.ObjectRef]*api.AuditResult{}, fedBySecrets: map[bundles.ObjectRef]bool{}}
	r.directory.Get = a.Client.Recent(lookupAge).Get
	report := Report{Started: r.now}
	rules := decide.Running(j.Bundle)
	for _, rule := range rules {
		report.Summary.Rules = append(report.Summary.Rules, rule.ID)
		if rule.Judges(bundles.StageAdmission, "", "Pod") {
			r.podRules = append(r.podRules, rule.ID)
		}
	}
	for _, resource := range r.resources(rules) {
		err := a.Client.Each(ctx, resource.GroupVersionResource, func(object bundles.Object) {
			if ctx.Err() == nil && !a.skips(object) {
				report.Summary.Objects++
				if r.batch = append(r.batch, object); len(r.batch) == batchSize {
					r.flush(ctx)
				}
			}
		})
		r.flush(ctx)
		if err != nil {
			r.note(fmt.Errorf("read %s: %w", resource.GroupResource(), err))
		}
	}
	a.findRefusedPods(ctx, r)
	for _, result := range r.results {
		if r.fedBySecrets[result.Workload] {
			withhold(result)
		}
		report.Results = append(report.Results, *result)
	}
	slices.SortFunc(report.Results, func(a, b api.AuditResult) int {
		return cmp.Or(cmp.Compare(a.Workload.Namespace, b.Workload.Namespace), cmp.Compare(a.Workload.String(), b.Workload.String()))
	})
	for _, problem := range r.problems {
		report.Summary.Problems = append(report.Summary.Problems, problem.Error())
	}
	report.Err = errors.Join(r.problems...)
	report.Summary.Complete = report.Err == nil
	return report
}

func (r *run) note(problem error) {
	known := func(p error) bool { return p.Error() == problem.Error() }
	if problem != nil && len(r.problems) < maxProblems && !slices.ContainsFunc(r.problems, known) {
		r.problems = append(r.problems, problem)
	}
}

func (r *run) resources(rules []bundles.Rule) []kube.Resource {
	catalog := r.directory.Catalog()
	found := map[string]kube.Resource{}
	for _, rule := range rules {
		for _, kind := range rule.AuditKinds {
			pattern := kube.ParseKind(kind)
			if slices.Contains(catalog.Unavailable, pattern.Group) {
				r.note(fmt.Errorf("the API group %s does not answer", pattern.Group))
			}
			for _, resource := range catalog.Matching(pattern) {
				found[resource.GroupResource().String()] = resource
			}
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b kube.Resource) int { return cmp.Compare(a.String(), b.String()) })
}

func (a *Auditor) skips(object bundles.Object) bool {
	return slices.Contains(a.ExcludedNamespaces, workload.Namespace(object.Ref())) || object.Text("metadata", "deletionTimestamp") != "" || workload.Dormant(object)
}

// judged is what the judge made of one object.
type judged struct {
	outcome   decide.Outcome
	undecided []string
	err       error
}

// flush judges the batch on every core, and files the outcomes in the order in which the objects came.
func (r *run) flush(ctx context.Context) {
	all, err := decide.Each(ctx, r.batch, func(object bundles.Object) (j judged) {
		j.outcome, j.undecided, j.err = r.judge.Audit(ctx, r.directory.Get, object, r.now)
		return j
	})
	r.note(err)
	for i, object := range r.batch {
		r.note(r.file(ctx, object, all[i]))
	}
	r.batch = nil
}

func (r *run) file(ctx context.Context, object bundles.Object, j judged) error {
	outcome, undecided, err := j.outcome, j.undecided, j.err
	if workload.ShortOfPods(object) {
		// A Pod that is refused is never stored, so its workload would seem clean.
		undecided = append(undecided, r.podRules...)
	}
	if err != nil || len(outcome.Findings)+len(outcome.Exempted)+len(undecided) == 0 {
		return err
	}
	result, err := r.resultOf(ctx, outcome.Workload)
	if err != nil {
		return err
	}
	for _, f := range outcome.Findings {
		v := outcome.Violations([]decide.Finding{f})[0]
		sameRule := func(seen api.Violation) bool { return seen.Rule == v.Rule }
		same := func(seen api.Violation) bool { return decide.SameReport(seen, v) && seen.Message == v.Message }
		// Every rule that is broken stays listed, or the workload would seem clean of it.
		if !slices.ContainsFunc(result.Violations, same) && (len(result.Violations) < maxPerWorkload || !slices.ContainsFunc(result.Violations, sameRule)) {
			result.Violations = append(result.Violations, v)
		}
	}
	var exempted []string
	for _, f := range outcome.Exempted {
		exempted = append(exempted, f.Rule)
		if !slices.ContainsFunc(result.Exemptions, func(e api.ExemptionInUse) bool { return e.Rule == f.Rule }) {
			result.Exemptions = append(result.Exemptions, api.ExemptionInUse{
				Rule: f.Rule, Reason: f.Exemption.Reason, Expires: f.Exemption.Expires, Enforcement: f.Enforcement, Fix: f.Fix,
			})
		}
	}
	result.Exempted, result.Undecided = union(result.Exempted, exempted), union(result.Undecided, undecided)
	return nil
}

// resultOf returns a workload's result, which it adds if need be.
func (r *run) resultOf(ctx context.Context, top bundles.Object) (*api.AuditResult, error) {
	ref := top.Ref()
	if r.results[ref] == nil {
		if len(r.results) == maxResults {
			return nil, fmt.Errorf("more than %d objects have findings, and the rest are not listed", maxResults)
		}
		unit, _ := r.directory.Of(ctx, top) // A finding stands without its unit, and the unit watcher says what is wrong.
		r.results[ref], r.fedBySecrets[ref] = &api.AuditResult{Workload: ref, Unit: unit, Marked: units.Marked(top)}, r.directory.FedBySecrets(ctx, top)
	}
	return r.results[ref], nil
}

func withhold(result *api.AuditResult) {
	result.Violations = denial.Withhold(result.Violations)
	for i := range result.Refused {
		result.Refused[i].Violations = denial.Withhold(result.Refused[i].Violations)
	}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(a, b...))))
}

// Pages splits the report into events, of which there is at least one.
func (r Report) Pages() []*api.AuditEvent {
	page := &api.AuditEvent{Run: rand.Text(), Started: r.Started}
	pages, size := []*api.AuditEvent{page}, 0
	for _, result := range r.Results {
		raw, _ := json.Marshal(result) // Plain structs always encode.
		if size += len(raw); size > maxPageBytes && len(page.Results) > 0 {
			page, size = &api.AuditEvent{Run: page.Run, Started: r.Started, Page: len(pages)}, len(raw)
			pages = append(pages, page)
		}
		page.Results = append(page.Results, result)
	}
	page.Summary = &r.Summary
	return pages
}
