package decide

import (
	"context"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/render/rendered"
)

// Change is one object before and after a commit. A side on which it is absent
// is nil. For an object that the commit leaves alone, both are the same pointer.
type Change struct{ Before, After *rendered.Object }

// Changes judges what a commit does to one cluster. A finding that the commit does
// not answer for has the allowance [api.AllowedExisting]. The only error is that of ctx.
func Changes(ctx context.Context, before, after *Preview, changes []Change) ([]Verdict, error) {
	verdicts, err := Each(ctx, changes, func(c Change) Verdict { return c.judge(ctx, before, after) })
	reported := map[[2]string]bool{}
	for _, v := range verdicts {
		for _, f := range v.Findings {
			if f.Object.Kind == "Namespace" && f.Allowance == "" {
				reported[[2]string{f.Rule, f.Object.Name}] = true
			}
		}
	}
	for i := range verdicts {
		// Where a rule reports the Namespace, saying the same of each Pod in it would only be noise.
		verdicts[i].drop(func(f Finding) bool { return f.AdmissionOnly && reported[[2]string{f.Rule, f.Object.Namespace}] })
	}
	return verdicts, err
}

func (c Change) judge(ctx context.Context, before, after *Preview) Verdict {
	if c.After == nil {
		return after.foresee(ctx, bundles.Review{OldObject: c.Before.Value, Operation: "DELETE"}, func(bundles.Rule) bool { return true })
	}
	// Of a namespace that the repository does not define, neither the age nor the contents are known.
	namespace, rules := c.After.Value.Ref().Namespace, after.judge.rules
	counts := func(r bundles.Rule) bool { return !r.Admission.WarnInOlderNamespaces || after.namespaces[namespace] }
	updates := c.Before != nil && c.Before != c.After
	ask := func(p *Preview, o *rendered.Object) Verdict {
		v := p.foresee(ctx, o.Review(), counts)
		if updates {
			v.add(p.foresee(ctx, bundles.Review{Object: o.Value, OldObject: c.Before.Value, Unknown: o.Unknown, Operation: "UPDATE"}, counts))
		}
		return v
	}
	v := ask(after, c.After)
	var had Verdict
	if c.Before != nil && len(v.Findings)+len(v.Unchecked) > 0 {
		had = ask(before, c.Before)
	}
	for _, list := range []struct{ had, has []Finding }{{had.Findings, v.Findings}, {had.Unchecked, v.Unchecked}} {
		if updates {
			after.judge.allowExisting(c.Before.Value, list.had, c.After.Value, list.has)
		} else {
			// An object that is left alone is not written, so the commit answers only for what it does to the inventory.
			allow(list.has, api.AllowedExisting, among(list.had))
		}
		// A namespace that the commit creates is newer than any rule. One that existed may be older.
		allow(list.has, api.AllowedOlderNamespace, func(f Finding) bool {
			return before.namespaces[namespace] && f.AdmissionOnly && f.Denies() && rules[f.Rule].Admission.WarnInOlderNamespaces
		})
	}
	after.addFlaw(&v, c.Before, c.After)
	if c.Before == c.After {
		v.Exempted = nil
	}
	return v
}
