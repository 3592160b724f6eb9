package denials

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/server/internal/outbox"
	"github.com/remit/remit/server/internal/store"
)

// followEnforcement notes a change in what a rule does about a stored object's violation, and tells the
// teams when it begins to deny. The cluster's own report is the evidence, so overrides and channels count.
func (in *intake) followEnforcement(ctx context.Context, r *store.Record, s *api.Sighting, v api.Violation) error {
	known := &s.Violations[slices.IndexFunc(s.Violations, func(had api.Violation) bool { return decide.SameReport(had, v) })]
	outdated := in.Time.Before(s.LastSeen)
	if s.Kind != api.SightingStored || outdated || known.Enforcement == "" || v.Enforcement == "" || known.Enforcement == v.Enforcement {
		return nil
	}
	known.Enforcement = v.Enforcement
	ofThisRuleHere := func(t api.Tightening) bool { return t.Rule == v.Rule && t.Cluster == in.Cluster }
	if v.Enforcement != bundles.Deny {
		r.Tightened = slices.DeleteFunc(r.Tightened, ofThisRuleHere)
		return nil
	}
	if slices.ContainsFunc(r.Tightened, ofThisRuleHere) {
		return nil // The rule found two faults in the object.
	}
	// A release that reaches several clusters is one piece of news. A later one that reaches another cluster is not.
	told := slices.ContainsFunc(r.Tightened, func(t api.Tightening) bool { return t.Release.Revision == in.Policy.Revision && t.Rule == v.Rule })
	r.Tightened = append(r.Tightened, api.Tightening{Rule: v.Rule, Cluster: in.Cluster, Release: in.Policy})
	r.Note(in.Time, api.TimelineTightened, in.Cluster, fmt.Sprintf("Rule %s now denies, where it only warned before.", v.Rule))
	if told {
		return nil
	}
	return outbox.Remind(ctx, in.tx, *r, outbox.DigestBatch, in.now.Add(time.Duration(in.config.Digest)), in.now)
}
