// Package impact shows what a candidate policy would change, before it is published.
//
// Cluster rules cannot depend on who writes, so they can be replayed on the
// objects of a repository or a live cluster, with the current release beside them.
package impact

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/agent/judge"
	"github.com/remit/remit/internal/agent/workload"
	"github.com/remit/remit/internal/check"
	"github.com/remit/remit/internal/report"
)

// Effect is what the candidate does to one violation.
type Effect string

// Allowed covers a denial that becomes a warning, an exemption or nothing.
const (
	Denied  Effect = "denied"
	Warned  Effect = "warned"
	Allowed Effect = "allowed"
)

var effects = []Effect{Denied, Warned, Allowed}

// Change is one violation that the two policies treat differently.
type Change struct {
	Effect  Effect            `json:"effect"`
	Rule    string            `json:"rule"`
	Cluster string            `json:"cluster,omitempty"`
	Object  bundles.ObjectRef `json:"object"`
	Field   string            `json:"field,omitempty"`
	Message string            `json:"message"`
	File    string            `json:"file,omitempty"`
	Line    int               `json:"line,omitempty"`
	Teams   []string          `json:"teams,omitempty"`
	// StopsPods says that the workload's next Pod would be refused, with no change to the workload.
	StopsPods bool `json:"stopsPods,omitempty"`
}

// Namespace gives the object's namespace, which for a Namespace is itself.
func (c Change) Namespace() string { return workload.Namespace(c.Object) }

// Result is the comparison of two policies.
type Result struct {
	Current   bundles.Info `json:"current"`
	Candidate bundles.Info `json:"candidate"`
	Objects   int          `json:"objects"`
	// Changes are sorted by effect, rule, namespace and object.
	Changes []Change `json:"changes"`
	// Unchecked says what could not be compared.
	Unchecked []string `json:"unchecked"`
}

// Subjects is the objects of one cluster.
type Subjects struct {
	check.Set
	// Pods holds a running Pod for some workloads. It shows what is injected, which a template does not.
	Pods map[bundles.ObjectRef]bundles.Object
}

// Comparison holds the two policies.
type Comparison struct {
	Current, Candidate *bundles.Bundle
	Now                time.Time
	// Teams gives the owners of a change. Progress is told how many of all reviews are done.
	Teams    func(Change) []string
	Progress func(done, total int)
}

// Run judges every object under both policies.
func (c Comparison) Run(ctx context.Context, clusters []Subjects) (*Result, error) {
	result := &Result{Current: c.Current.Info(), Candidate: c.Candidate.Info(), Changes: []Change{}, Unchecked: []string{}}
	asked, done, total := make([]check.Set, len(clusters)), 0, 0
	for i, s := range clusters {
		asked[i] = s.questions()
		total += 2 * len(asked[i].Items)
		asked[i].Judged = func() { done++; c.Progress(done, total) }
	}
	for i, s := range clusters {
		var sides [2]side
		for n, bundle := range []*bundles.Bundle{c.Current, c.Candidate} {
			verdicts, err := check.Verdicts(ctx, bundle, asked[i], c.Now)
			if err != nil {
				return nil, err
			}
			sides[n] = side{verdicts: verdicts, rules: rulesOf(bundle), enforced: rulesOf(c.Current)}
		}
		for n, item := range s.Items {
			result.Objects++
			for _, change := range compare(item, sides[0].of(asked[i], n), sides[1].of(asked[i], n)) {
				change.Cluster = s.Name
				change.Teams = c.Teams(change)
				result.Changes = append(result.Changes, change)
			}
			var rules []string
			for _, f := range slices.Concat(sides[1].verdicts[n].Unchecked, sides[1].verdicts[len(s.Items)+n].Unchecked) {
				if !slices.Contains(rules, f.Rule) {
					rules = append(rules, f.Rule)
					result.Unchecked = append(result.Unchecked, item.Review.Object.Ref().String()+", rule "+f.Rule+": "+f.Message)
				}
			}
		}
	}
	slices.SortStableFunc(result.Changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(slices.Index(effects, a.Effect), slices.Index(effects, b.Effect)), cmp.Compare(a.Rule, b.Rule),
			cmp.Compare(a.Namespace(), b.Namespace()), cmp.Compare(a.Object.String(), b.Object.String()))
	})
	return result, nil
}

// questions lists each object and then, in the same order, the Pod that it would make next, if any.
func (s Subjects) questions() check.Set {
	set := s.Set
	set.Items = slices.Grow(slices.Clone(s.Items), len(s.Items))
	for _, item := range s.Items {
		object, next := item.Review.Object, check.Item{Hypothetical: true}
		if pod, _, ok := bundles.PodTemplate(object); ok && !workload.Dormant(object) {
			if running := s.Pods[object.Ref()]; running != nil {
				pod = running
			}
			next.Review = bundles.Review{Object: pod, Owners: []bundles.Object{object}, Stage: bundles.StageAdmission}
			for _, path := range item.Review.Unknown {
				if inPod, ok := workload.InPod(object, path); ok {
					next.Review.Unknown = append(next.Review.Unknown, inPod)
				}
			}
		}
		set.Items = append(set.Items, next)
	}
	return set
}

// side is one policy's verdicts on a cluster's questions.
type side struct {
	verdicts []bundles.Verdict
	// enforced are the rules of the current release.
	rules, enforced map[string]bundles.Rule
}

func rulesOf(bundle *bundles.Bundle) map[string]bundles.Rule {
	rules := map[string]bundles.Rule{}
	for _, rule := range bundle.Rules() {
		rules[rule.ID] = rule
	}
	return rules
}

// violation is a finding in an object, or only in its next Pod.
type violation struct {
	bundles.Finding
	key       string
	stopsPods bool
}

func (s side) of(asked check.Set, n int) (all []violation) {
	object, own := asked.Items[n].Review.Object, s.verdicts[n].Findings
	for _, f := range own {
		all = append(all, violation{Finding: f, key: identity(object, f)})
	}
	next := len(asked.Items)/2 + n
	for _, f := range s.verdicts[next].Findings {
		admission := s.rules[f.Rule].Admission
		if f.Enforcement == bundles.Deny && admission.WarnInOlderNamespaces && s.enforced[f.Rule].Enforcement != bundles.Deny {
			f.Enforcement = bundles.Warn // Every namespace that exists is older than the rule's first denial.
		}
		pod, inherited := asked.Items[next].Review.Object, false
		for i, had := range own {
			if judge.SameViolation(pod, f, object, had) {
				inherited, all[i].stopsPods = true, f.Enforcement == bundles.Deny && !admission.AllowExisting
			}
		}
		if !inherited {
			key := identity(pod, f)
			f.Path = workload.Lift(pod, object, f.Path)
			all = append(all, violation{Finding: f, key: "pod " + key, stopsPods: f.Enforcement == bundles.Deny})
		}
	}
	return all
}

// identity leaves out the message, which a candidate may only have reworded.
func identity(object bundles.Object, f bundles.Finding) string {
	f.Message = ""
	return workload.Identity(object, f)
}

func compare(item check.Item, before, after []violation) (changes []Change) {
	add := func(effect Effect, v violation) {
		c := Change{Effect: effect, Rule: v.Rule, Object: item.Review.Object.Ref(), Field: bundles.FieldName(v.Path), Message: v.Message, File: item.File}
		c.StopsPods = effect == Denied && v.stopsPods
		if item.Locate != nil {
			at := item.Locate(v.Path)
			c.File, c.Line = at.File, at.Line
		}
		if item.Scrub != nil {
			c.Message = item.Scrub(c.Message)
		}
		c.Message = report.Clip(c.Message, maxMessageBytes)
		changes = append(changes, c)
	}
	for _, now := range after {
		var was violation
		if i := slices.IndexFunc(before, func(v violation) bool { return v.key == now.key }); i >= 0 {
			was = before[i]
			before = slices.Delete(before, i, i+1)
		}
		switch denies := now.Enforcement == bundles.Deny; {
		case denies && (was.Enforcement != bundles.Deny || now.stopsPods && !was.stopsPods):
			add(Denied, now)
		case !denies && was.Enforcement == bundles.Deny:
			add(Allowed, now)
		case !denies && was.Rule == "":
			add(Warned, now)
		}
	}
	for _, was := range before {
		if was.Enforcement == bundles.Deny {
			add(Allowed, was)
		}
	}
	return changes
}

const maxMessageBytes = 500
