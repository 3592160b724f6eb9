package denials

import (
	"context"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/store"
)

// A hub's unit applies to another cluster. The hub's agent reports the unit and its revision, and
// the destination's agent reports the refused write. The two make one sighting, in the destination.

// atDestination moves the sighting of a hub's unit to the cluster that refused the write.
func (in *intake) atDestination(ctx context.Context, seen *api.Sighting) (err error) {
	if seen.Unit.Destination != "" {
		seen.Hub, seen.Cluster = in.Cluster, seen.Unit.Destination
		seen.Policy, _, err = in.policyOf(ctx, seen.Cluster)
	}
	return err
}

// policyOf gives the release that a cluster's agents last reported, and whether any agent reports under that name.
func (in *intake) policyOf(ctx context.Context, cluster string) (policy api.ActivePolicy, reports bool, err error) {
	members, err := in.tx.MembersOf(ctx, cluster)
	var newest time.Time
	for _, m := range members {
		if m.Kind == api.MemberAgent && m.LastSeen.After(newest) {
			policy, newest = api.ActivePolicy{Revision: m.Revision, Channel: m.Channel, Sequence: m.Sequence, KeyID: m.KeyID}, m.LastSeen
		}
	}
	return policy, !newest.IsZero(), err
}

// pair serves a hub that calls its destination something else than that cluster's agent does, such as by its
// address. It gives both reports of one violation the agent's name, changing the new or the stored one.
func (in *intake) pair(ctx context.Context, records []store.Record, deniedBy string, seen api.Sighting, v api.Violation) (api.Sighting, error) {
	if seen.Kind != api.SightingApply {
		return seen, nil
	}
	var open []*api.Sighting
	for _, r := range records {
		for i := range r.Sightings {
			if s := &r.Sightings[i]; r.DeniedBy == deniedBy && s.Kind == api.SightingApply && s.Ended == nil && hasFault(*s, v) {
				open = append(open, s)
			}
		}
	}
	for _, s := range open {
		if seen.Hub != "" && sameUnit(*s, seen) || samePlace(*s, seen) {
			seen.Cluster = s.Cluster
			return seen, nil
		}
	}
	for _, s := range open {
		hub, destination := &seen, s
		if s.Hub != "" {
			hub, destination = s, &seen
		}
		unclaimed := destination.Unit == nil && destination.Cluster != hub.Hub
		if hub.Hub == "" || destination.Hub != "" || !unclaimed && !sameUnit(*hub, *destination) {
			continue
		}
		_, named, err := in.policyOf(ctx, hub.Cluster)
		if err != nil {
			return seen, err
		}
		if !named {
			hub.Cluster, hub.Policy = destination.Cluster, destination.Policy
			break
		}
	}
	return seen, nil
}

func sameUnit(a, b api.Sighting) bool {
	return a.Unit != nil && b.Unit != nil && a.UnitCluster() == b.UnitCluster() && a.Unit.String() == b.Unit.String()
}
