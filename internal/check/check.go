// Package check judges sets of objects against the cluster bundle, before a
// cluster sees them.
//
// [Run] takes one [Set] for each cluster. A set is its own inventory, so a
// NetworkPolicy in one does nothing for a Namespace in another. The work is
// spread over all cores, and the result does not depend on how.
package check

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/report"
)

// Item is one object to judge.
type Item struct {
	// Review needs only its Object. Run sets Inventory, Cluster and Now.
	Review bundles.Review
	// File is where the object is defined.
	File string
	// Locate, if set, finds a field or its nearest parent. It is called for findings only, and never concurrently.
	Locate func(path []string) diag.Position
	// Scrub, if set, takes the object's secrets out of a rule's message and fix.
	Scrub func(text string) string
	// Hypothetical keeps the object out of the inventory. Such an item may have no object, and is then passed over.
	Hypothetical bool
}

// Set is the objects of one cluster.
type Set struct {
	// Name is shown with each finding. Cluster is the name that remit.yaml selects by. Both may be empty.
	Name, Cluster string
	Items         []Item
	// Context holds objects that rules see in the inventory, but that are not judged.
	Context []bundles.Object
	// Judged, if set, is called after each item, and never concurrently.
	Judged func()
}

// Items makes items of what was read from files.
func Items(read []manifests.Item) []Item {
	items := make([]Item, len(read))
	for i := range read {
		items[i] = Item{Review: read[i].Review(), File: read[i].File, Locate: read[i].Locate}
	}
	return items
}

// Run judges every item. Findings follow the order of the sets and their
// items, and within an item that of the lines. Exemptions are those that hold
// at now. The only error is that of ctx.
func Run(ctx context.Context, bundle *bundles.Bundle, sets []Set, now time.Time) (*report.Result, error) {
	result := &report.Result{Revision: bundle.Info().Revision}
	for _, set := range sets {
		verdicts, err := Verdicts(ctx, bundle, set, now)
		if err != nil {
			return nil, err
		}
		for i, verdict := range verdicts {
			set.Record(result, set.Items[i], verdict)
		}
	}
	return result, nil
}

// Verdicts gives the verdict on each item of the set, for a caller that sifts them before [Set.Record].
func Verdicts(ctx context.Context, bundle *bundles.Bundle, set Set, now time.Time) ([]bundles.Verdict, error) {
	inventory := set.inventory(bundle.Rules())
	verdicts := make([]bundles.Verdict, len(set.Items))
	var next atomic.Int64
	var workers sync.WaitGroup
	var telling sync.Mutex
	for range min(runtime.GOMAXPROCS(0), len(set.Items)) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(set.Items) && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				review := set.Items[i].Review
				review.Inventory, review.Cluster, review.Now = inventory, set.Cluster, now
				if review.Object != nil || !set.Items[i].Hypothetical {
					verdicts[i] = bundle.Review(ctx, review)
				}
				if set.Judged != nil {
					telling.Lock()
					set.Judged()
					telling.Unlock()
				}
			}
		})
	}
	workers.Wait()
	return verdicts, ctx.Err()
}

// Record counts one of the set's items as checked, and adds its verdict to the result.
func (s Set) Record(result *report.Result, item Item, verdict bundles.Verdict) {
	result.Checked++
	result.Findings = append(result.Findings, s.locate(item, verdict.Findings)...)
	result.Exempted = append(result.Exempted, s.locate(item, verdict.Exempted)...)
	result.Unchecked = append(result.Unchecked, s.locate(item, verdict.Unchecked)...)
	if len(verdict.Findings)+len(verdict.Exempted)+len(verdict.Unchecked) == 0 {
		ref := cmp.Or(item.Review.Object.Ref(), item.Review.OldObject.Ref())
		result.Passed = append(result.Passed, report.Subject{File: item.File, Cluster: s.Name, Object: report.Object(ref)})
	}
}

func (s Set) locate(item Item, findings []bundles.Finding) []report.Finding {
	located := make([]report.Finding, len(findings))
	for i, finding := range findings {
		f := report.From(finding)
		f.File, f.Cluster = item.File, s.Name
		if prefix := item.Review.Object.Text("metadata", "generateName"); f.Object.Name == "" && prefix != "" {
			f.Object.Name = prefix + "*"
		}
		if item.Locate != nil {
			f.Position = item.Locate(finding.Path)
		}
		if item.Scrub != nil {
			f.Message, f.Fix = item.Scrub(f.Message), item.Scrub(f.Fix)
		}
		located[i] = f
	}
	slices.SortStableFunc(located, func(a, b report.Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	return located
}

// inventory holds only the kinds that some rule can read, because the evaluator keeps its own copy of each.
func (s Set) inventory(rules []bundles.Rule) *bundles.Inventory {
	// Selectors need the labels of a Namespace even if no rule reads it.
	wanted, everything := map[string]bool{"Namespace": true}, false
	for _, rule := range rules {
		kinds, open := rule.InventoryKinds()
		everything = everything || open
		for _, kind := range kinds {
			wanted[kind.Kind] = true
		}
	}
	inventory := bundles.NewInventory()
	put := func(o bundles.Object) {
		if o != nil && (everything || wanted[o.Text("kind")]) {
			inventory.Put(o)
		}
	}
	for _, o := range s.Context {
		put(o)
	}
	for _, item := range s.Items {
		if r := item.Review; !item.Hypothetical && r.SubResource == "" && r.Operation != "CONNECT" && r.Operation != "DELETE" {
			put(r.Object)
		}
	}
	return inventory
}
