package bundles

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/remit/remit/bundles/internal/engine"
	"github.com/remit/remit/bundles/internal/readset"
	"github.com/remit/remit/bundles/internal/spec"
)

// rule is a rule ready to run, with what remit.yaml says about it.
type rule struct {
	*spec.Rule
	query      *engine.Query
	exemptions []*Exemption
	parameters *engine.Parameters
	expansions []spec.Expansion
	// workloads are the kinds that remit.yaml adds to those with a pod template.
	workloads []spec.Workload
	// overridden holds the parameters for each combination of overrides met so far.
	overridden sync.Map
}

// setting is how a rule applies in one place.
type setting struct {
	enforcement Enforcement
	parameters  *engine.Parameters
}

func (b *Bundle) newRule(s *spec.Rule) (*rule, error) {
	query, err := b.engine.Prepare(s.Package, isStrict(s))
	if err != nil {
		return nil, err
	}
	r := &rule{Rule: s, query: query, workloads: b.settings.Workloads, parameters: parametersOf(s.Parameters)}
	for i := range b.settings.Exemptions {
		if e := &b.settings.Exemptions[i]; e.Rule == s.ID {
			r.exemptions = append(r.exemptions, e)
		}
	}
	return r, nil
}

// isStrict reports whether a built-in's error fails the rule. In Gatekeeper and conftest it is undefined.
func isStrict(r *spec.Rule) bool { return r.Template == "" && !r.Conftest }

func parametersOf(values spec.Parameters) *engine.Parameters {
	p, _ := engine.NewParameters(values) // They were decoded from JSON, so they convert.
	return p
}

func (r *rule) asWritten() *rule {
	s := *r.Rule
	s.Enforcement, s.Check.Enforcement, s.Scope, s.Overrides = spec.Deny, "", spec.Selector{}, nil
	// A parameter with no default can only come from remit.yaml.
	s.Parameters = spec.Parameters{}
	maps.Copy(s.Parameters, r.Parameters)
	maps.Copy(s.Parameters, r.Defaults)
	return &rule{Rule: &s, query: r.query, workloads: r.workloads, parameters: parametersOf(s.Parameters)}
}

func (r *rule) reads() *readset.Tree {
	keys := map[string]*readset.Tree{"input": r.query.Input, "data": r.query.Data}
	maps.DeleteFunc(keys, func(_ string, t *readset.Tree) bool { return t == nil })
	return &readset.Tree{Keys: keys}
}

func (r *rule) stage(stage Stage) *spec.Stage {
	switch stage {
	case StageAdmission:
		return &r.Admission
	case StageAudit:
		return &r.Audit
	}
	return &r.Check
}

func (r *rule) enforcementAt(stage Stage) Enforcement {
	return Enforcement(cmp.Or(r.stage(stage).Enforcement, r.Enforcement))
}

// runs reports whether a rule with this enforcement has anything to say at a stage.
func (e Enforcement) runs(stage Stage) bool {
	return e != Off && (e != Audit || stage != StageAdmission)
}

func (r *rule) runsAt(stage Stage) bool {
	return r.enforcementAt(stage).runs(stage) ||
		slices.ContainsFunc(r.Overrides, func(o Override) bool { return o.Enforcement != "" && Enforcement(o.Enforcement).runs(stage) })
}

// settingAt applies the overrides that select a place, in order.
func (r *rule) settingAt(stage Stage, place spec.Place) setting {
	s := setting{r.enforcementAt(stage), r.parameters}
	byConfig := spec.Selector{ExcludedNamespaces: r.stage(stage).ExcludedNamespaces}
	if r.Scope.Excludes(place) || byConfig.Excludes(place) {
		return setting{enforcement: Off}
	}
	var applied []byte
	for i := range r.Overrides {
		if o := &r.Overrides[i]; o.Includes(place) {
			s.enforcement = cmp.Or(Enforcement(o.Enforcement), s.enforcement)
			if len(o.Parameters) > 0 {
				applied = append(applied, make([]byte, i-len(applied))...)
				applied = append(applied, 1)
			}
		}
	}
	if applied != nil {
		s.parameters = r.parametersWith(applied)
	}
	return s
}

// parametersWith lays over the rule's parameters those of each override whose byte is set.
func (r *rule) parametersWith(applied []byte) *engine.Parameters {
	known, _ := r.overridden.Load(string(applied))
	if p, ok := known.(*engine.Parameters); ok {
		return p
	}
	values := spec.Parameters{}
	maps.Copy(values, r.Parameters)
	for i, set := range applied {
		if set == 1 {
			maps.Copy(values, r.Overrides[i].Parameters)
		}
	}
	p := parametersOf(values)
	r.overridden.Store(string(applied), p)
	return p
}

// exemption finds the exemption that names one of the objects, preferring the one that holds longest.
func (r *rule) exemption(place spec.Place, now time.Time, refs ...ObjectRef) (found *Exemption, holds bool) {
	for _, e := range r.exemptions {
		if !slices.ContainsFunc(refs, func(ref ObjectRef) bool { return e.Covers(place, ref.Kind, ref.Name) }) {
			continue
		}
		if !now.IsZero() && (found == nil || e.Expires.After(found.Expires)) {
			found = e
		}
	}
	return found, found != nil && found.HoldsAt(now)
}
