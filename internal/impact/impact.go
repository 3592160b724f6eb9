// Package impact shows what a candidate policy would change, before it is published.
//
// Cluster rules cannot depend on who writes, so they can be replayed on the
// objects of a repository or a live cluster, with the current release beside them.
package impact

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/workload"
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
	*rendered.Cluster
	// Pods holds a running Pod for some workloads. It shows what is injected, which a template does not.
	Pods map[bundles.ObjectRef]bundles.Object
}

// Comparison holds the two policies.
type Comparison struct {
	Current, Candidate *bundles.Bundle
	Now                time.Time
	// Teams gives the owners of a change. Progress is told how many of all objects are done.
	Teams    func(Change) []string
	Progress func(done, total int)
}

// Run judges every object under both policies.
func (c Comparison) Run(ctx context.Context, clusters []Subjects) (*Result, error) {
	result := &Result{Current: c.Current.Info(), Candidate: c.Candidate.Info(), Changes: []Change{}, Unchecked: []string{}}
	var telling sync.Mutex
	done, total := 0, 0
	for _, s := range clusters {
		total += len(s.Objects)
	}
	for _, s := range clusters {
		current, candidate := decide.NewPreview(c.Current, s.Cluster, c.Now), decide.NewPreview(c.Candidate, s.Cluster, c.Now)
		verdicts, err := decide.Each(ctx, s.Objects, func(o *rendered.Object) [2]decide.Verdict {
			pod := s.Pods[o.Value.Ref()]
			both := [2]decide.Verdict{current.Stored(ctx, o, pod, c.Current), candidate.Stored(ctx, o, pod, c.Current)}
			telling.Lock()
			defer telling.Unlock()
			done++
			c.Progress(done, total)
			return both
		})
		if err != nil {
			return nil, err
		}
		for n, o := range s.Objects {
			result.Objects++
			for _, change := range compare(o, verdicts[n][0].Findings, verdicts[n][1].Findings) {
				change.Cluster = s.Name
				change.Teams = c.Teams(change)
				result.Changes = append(result.Changes, change)
			}
			for _, f := range verdicts[n][1].Unchecked {
				result.Unchecked = append(result.Unchecked, o.Value.Ref().String()+", rule "+f.Rule+": "+f.Message)
			}
		}
	}
	slices.SortStableFunc(result.Changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(slices.Index(effects, a.Effect), slices.Index(effects, b.Effect)), cmp.Compare(a.Rule, b.Rule),
			cmp.Compare(a.Namespace(), b.Namespace()), cmp.Compare(a.Object.String(), b.Object.String()))
	})
	return result, nil
}

func compare(o *rendered.Object, before, after []decide.Finding) (changes []Change) {
	add := func(effect Effect, f decide.Finding) {
		c := Change{Effect: effect, Rule: f.Rule, Object: o.Value.Ref(), Field: f.Field, Message: report.Clip(f.Message, maxMessageBytes)}
		c.StopsPods = effect == Denied && f.StopsPods
		if o.Locate != nil {
			at := o.Locate(f.Path...)
			c.File, c.Line = at.File, at.Line
		}
		changes = append(changes, c)
	}
	for _, now := range after {
		var was decide.Finding
		if i := slices.IndexFunc(before, now.SameUnderAnyPolicy); i >= 0 {
			was = before[i]
			before = slices.Delete(before, i, i+1)
		}
		switch {
		case now.Denies() && (!was.Denies() || now.StopsPods && !was.StopsPods):
			add(Denied, now)
		case !now.Denies() && was.Denies():
			add(Allowed, now)
		case !now.Denies() && was.Rule == "":
			add(Warned, now)
		}
	}
	for _, was := range before {
		if was.Denies() {
			add(Allowed, was)
		}
	}
	return changes
}

const maxMessageBytes = 500
