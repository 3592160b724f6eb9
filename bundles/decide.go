package bundles

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/remit/remit/bundles/internal/engine"
	"github.com/remit/remit/bundles/internal/spec"
)

// Decide judges a change by the forge bundle. A rule runs once for each setting
// that remit.yaml gives the changed objects, and sees only the objects that
// have that setting. It always runs with its own, for what it says of files and people.
// Now decides which exemptions hold, and rules read it as input.now.
func (b *Bundle) Decide(ctx context.Context, in ForgeInput, now time.Time) Verdict {
	if b.info.Gate != GateForge {
		return misuse("a pull request was given to the cluster bundle", "Decide pull requests with the forge bundle.")
	}
	d := decision{Bundle: b, in: in, now: now}
	if err := engine.Roundtrip(in, &d.fields); err != nil {
		return misuse("the facts are not JSON: "+err.Error(), "Give objects as they were decoded.")
	}
	delete(d.fields, "unknown")
	if !now.IsZero() {
		d.fields["now"] = now.UTC().Format(time.RFC3339)
	}
	d.objects, _ = d.fields["objects"].([]any)
	for _, key := range []string{"pr", "changes", "claimed", "unknown_sources"} {
		d.fields[key] = withoutNulls(key, d.fields[key])
	}
	var verdict Verdict
	for _, r := range b.rules {
		d.decide(ctx, r, &verdict)
	}
	d.vouch(&verdict)
	var objects []Object
	for _, change := range in.Objects {
		objects = append(objects, change.Before, change.After)
	}
	verdict.hideSecrets(objects...)
	verdict.sort()
	return verdict
}

// withoutNulls turns what Go left nil into the empty list or mapping that the input's schema promises.
func withoutNulls(key string, value any) any {
	switch v := value.(type) {
	case nil:
		if key == "teams" || key == "trailers" {
			return map[string]any{}
		}
		return []any{}
	case map[string]any:
		for name, child := range v {
			if key == "teams" || key == "trailers" {
				v[name] = withoutNulls("", child)
			} else {
				v[name] = withoutNulls(name, child)
			}
		}
	case []any:
		for i, item := range v {
			v[i] = withoutNulls("", item)
		}
	}
	return value
}

type decision struct {
	*Bundle
	in      ForgeInput
	now     time.Time
	fields  map[string]any
	objects []any
}

// share is the changed objects to which a rule applies in one way.
type share struct {
	setting
	exemption *Exemption // Set if it holds.
	indexes   []int
}

func (c *ObjectChange) ref() ObjectRef {
	if c.After != nil {
		return c.After.Ref()
	}
	return c.Before.Ref()
}

func (d *decision) place(c *ObjectChange) spec.Place {
	return spec.Place{Cluster: d.settings.Cluster(c.Cluster), Namespace: c.ref().home()}
}

func (d *decision) shares(r *rule) []share {
	shares := []share{{setting: setting{Enforcement(r.Enforcement), r.parameters}}}
	for i := range d.in.Objects {
		change := &d.in.Objects[i]
		s := share{setting: r.settingAt(StageCheck, d.place(change))}
		if s.enforcement == Off {
			continue
		}
		if exemption, holds := r.exemption(d.place(change), d.now, change.ref()); holds {
			s.exemption = exemption
		}
		n := slices.IndexFunc(shares, func(o share) bool {
			return o.enforcement == s.enforcement && o.exemption == s.exemption && o.parameters.Equal(s.parameters)
		})
		if n < 0 {
			n, shares = len(shares), append(shares, s)
		}
		shares[n].indexes = append(shares[n].indexes, i)
	}
	return slices.DeleteFunc(shares, func(s share) bool { return s.enforcement == Off })
}

func (d *decision) decide(ctx context.Context, r *rule, verdict *Verdict) {
	var found, exempted, unchecked []Finding
	shares := d.shares(r)
	if len(shares) == 0 {
		d.debug.note(r, thePullRequest, "it is off")
	}
	for _, s := range shares {
		switch findings, needs := d.run(ctx, r, s); {
		case s.exemption != nil:
			exempted = append(exempted, findings...)
		case len(needs) > 0:
			unchecked = append(unchecked, findings...)
		default:
			found = append(found, findings...)
		}
	}
	found = distinct(found)
	verdict.Findings = append(verdict.Findings, found...)
	verdict.Unchecked = append(verdict.Unchecked, distinct(unchecked)...)
	for _, f := range exempted {
		if !slices.ContainsFunc(found, func(other Finding) bool { return sameFinding(f, other) }) {
			verdict.Exempted = append(verdict.Exempted, f)
		}
	}
}

func sameFinding(a, b Finding) bool {
	return compareFindings(a, b) == 0 && slices.Equal(a.Needs, b.Needs)
}

// distinct keeps the strongest of equal findings: what a rule says of files and people, it says in every share.
func distinct(findings []Finding) []Finding {
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Or(compareFindings(a, b), cmp.Compare(a.strength(), b.strength())) })
	return slices.CompactFunc(findings, sameFinding)
}

func (f *Finding) strength() int { return slices.Index(spec.Enforcements, string(f.Enforcement)) }

func (d *decision) run(ctx context.Context, r *rule, s share) (findings []Finding, needs []Fact) {
	objects := make([]any, len(s.indexes))
	for i, index := range s.indexes {
		objects[i] = d.objects[index]
	}
	d.fields["objects"] = objects
	e := d.evaluate(ctx, r, s, engine.Call{
		Query: r.query, Input: engine.NewInput(d.fields, r.query.Input), Parameters: s.parameters,
		Budget: forgeBudget, NoCache: true, Tracer: d.tracer,
	})
	d.debug.decided(ctx, r, d.fields, s)
	base := Finding{Rule: r.ID, Enforcement: s.enforcement, Fix: r.Fix, Exemption: s.exemption, Needs: e.needs}
	findings = base.each(e.violations, e.err, nil, nil)
	if len(findings) == 0 && len(e.needs) > 0 && s.exemption == nil {
		findings = append(findings, base)
	}
	for i, v := range e.violations {
		f := &findings[i]
		f.File, f.Line, f.Approvers = v.File, v.Line, v.Approvers
		if v.Object < 0 || v.Object >= len(s.indexes) {
			continue
		}
		f.Change = &d.in.Objects[s.indexes[v.Object]]
		f.Object, f.Cluster = f.Change.ref(), f.Change.Cluster
		f.File, f.Line = cmp.Or(f.File, f.Change.File), cmp.Or(f.Line, f.Change.Line)
		f.Exemption, _ = r.exemption(d.place(f.Change), d.now, f.Object)
	}
	return findings, e.needs
}

// forgeBudget is generous, since one evaluation takes in a whole pull request.
const forgeBudget = time.Minute
