package pr

import (
	"context"
	"slices"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/agent/workload"
	"github.com/remit/remit/internal/check"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/report"
)

// foretelling works out what one cluster would say to a change.
type foretelling struct {
	bundle *bundles.Bundle
	rules  map[string]bundles.Rule
	name   string
	now    time.Time
	// judged are the entries that are no mere context.
	judged, all []*Entry
}

// judgeClusters adds the findings that the change introduces, and counts those that were there before.
func judgeClusters(ctx context.Context, bundle *bundles.Bundle, entries []*Entry, now time.Time, result *report.Result) (existing int, err error) {
	rules, byName := map[string]bundles.Rule{}, map[string]*foretelling{}
	for _, rule := range bundle.Rules() {
		rules[rule.ID] = rule
	}
	var clusters []*foretelling
	for _, e := range entries {
		c := byName[e.Cluster]
		if c == nil {
			c = &foretelling{bundle: bundle, rules: rules, name: e.Cluster, now: now}
			byName[e.Cluster], clusters = c, append(clusters, c)
		}
		if c.all = append(c.all, e); !e.Context {
			c.judged = append(c.judged, e)
		}
	}
	for _, c := range clusters {
		n, err := c.judge(ctx, result)
		if existing += n; err != nil {
			return 0, err
		}
	}
	return existing, nil
}

// verdicts puts a question about each judged entry, with one side of the change as the inventory.
// An entry whose question has no object gets an empty verdict.
func (c *foretelling) verdicts(ctx context.Context, side func(*Entry) bundles.Object, ask func(i int, e *Entry) bundles.Review) ([]bundles.Verdict, error) {
	set := check.Set{Cluster: c.name}
	var asked []int
	for i, e := range c.judged {
		if review := ask(i, e); review.Object != nil || review.OldObject != nil {
			asked, set.Items = append(asked, i), append(set.Items, check.Item{Review: review})
		}
	}
	for _, e := range c.all {
		set.Context = append(set.Context, side(e))
	}
	answers, err := check.Verdicts(ctx, c.bundle, set, c.now)
	verdicts := make([]bundles.Verdict, len(c.judged))
	for n, i := range asked {
		verdicts[i] = answers[n]
	}
	return verdicts, err
}

func (c *foretelling) judge(ctx context.Context, result *report.Result) (existing int, err error) {
	after := func(e *Entry) bundles.Object { return e.After }
	created, err := c.verdicts(ctx, after, func(_ int, e *Entry) bundles.Review { return bundles.Review{Object: e.After, Unknown: e.Unknown} })
	if err != nil {
		return 0, err
	}
	had, err := c.verdicts(ctx, (*Entry).before, func(i int, e *Entry) (review bundles.Review) {
		if len(created[i].Findings)+len(created[i].Unchecked) > 0 {
			review = bundles.Review{Object: e.before(), Unknown: e.UnknownBefore}
		}
		if e.Same {
			review.Unknown = e.Unknown
		}
		return review
	})
	if err != nil {
		return 0, err
	}
	written, err := c.verdicts(ctx, after, asWrite)
	if err != nil {
		return 0, err
	}
	for i, e := range c.judged {
		verdict := bundles.Verdict{Findings: c.introduced(e, created[i].Findings, had[i].Findings), Unchecked: c.introduced(e, created[i].Unchecked, had[i].Unchecked)}
		existing += len(created[i].Findings) - len(verdict.Findings)
		verdict.Findings = append(verdict.Findings, workload.NewViolations(e.After, written[i].Findings, e.After, created[i].Findings)...)
		if !e.Same {
			verdict.Exempted = created[i].Exempted
		}
		item := check.Item{Review: bundles.Review{Object: e.After, OldObject: e.Before}, Locate: e.locate, Scrub: (&render.Object{Value: e.After}).Scrub}
		check.Set{Name: c.name}.Record(result, item, verdict)
	}
	return existing, nil
}

// asWrite gives the UPDATE or DELETE that the reconciler would send, if there is one.
func asWrite(_ int, e *Entry) bundles.Review {
	if e.Before == nil {
		return bundles.Review{}
	}
	review := bundles.Review{Object: e.After, OldObject: e.Before, Unknown: e.Unknown, Operation: "UPDATE"}
	if e.After == nil {
		review.Operation = "DELETE"
	}
	return review
}

// introduced keeps the findings that admission would not excuse as already there.
func (c *foretelling) introduced(e *Entry, findings, had []bundles.Finding) []bundles.Finding {
	if len(findings) == 0 || !e.Same && (e.Before == nil || workload.TemplateChanged(e.Before, e.After)) {
		return findings
	}
	had = slices.DeleteFunc(had, func(f bundles.Finding) bool { return !e.Same && (f.Failed || !c.rules[f.Rule].Admission.AllowExisting) })
	return workload.NewViolations(e.After, findings, e.before(), had)
}
