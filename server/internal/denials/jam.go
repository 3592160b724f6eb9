package denials

import (
	"context"
	"slices"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/attribute"
	"github.com/remit/remit/server/internal/store"
)

// jam is who holds up whom in one cluster. Units are named as [api.Unit.String] does.
type jam struct {
	cluster string
	units   map[string]api.Event
	// refusals holds the open refusals of each unit that is refused now.
	refusals map[string][]refusal
	// states holds the state of each of those, by its unit and its denial.
	states map[[2]string]attribute.GitState
}

// refusal is a denial, and how it stands at the revision that its unit tried last.
type refusal struct {
	api.Denial
	state attribute.GitState
}

func newJam(ctx context.Context, inquiry *attribute.Inquiry, cluster string, events []api.Event, records []store.Record) (*jam, error) {
	j := &jam{cluster: cluster, units: map[string]api.Event{}, refusals: map[string][]refusal{}, states: map[[2]string]attribute.GitState{}}
	for _, event := range events {
		j.units[event.Unit.Unit.String()] = event
	}
	for _, r := range records {
		for _, s := range r.Sightings {
			if !j.concerns(s) || !j.isRefused(s.Unit.String()) {
				continue
			}
			last, found := j.units[s.Unit.String()], refusal{Denial: r.Denial, state: attribute.StillViolates}
			// A Kustomization names one refused object at a time, so git must speak for the others. The one that
			// it names may be fixed too, in settings that its parent has yet to hand on.
			named := slices.ContainsFunc(last.Unit.Denials, func(d api.UnitDenial) bool { return d.Object.String() == r.Object.String() })
			if !named || movedOn(last.Unit.Unit, r.Denial) {
				s.Unit, s.Policy = &last.Unit.Unit, last.Policy
				state, err := inquiry.StateInGit(ctx, r.Denial, s)
				if err != nil {
					return nil, err
				}
				if !named || state == attribute.Fixed {
					found.state = state
				}
			}
			j.refusals[s.Unit.String()] = append(j.refusals[s.Unit.String()], found)
			j.states[[2]string{s.Unit.String(), r.ID}] = found.state
		}
	}
	return j, nil
}

// movedOn reports whether a unit that has a parent has tried another commit than the one at which a denial was located.
func movedOn(unit api.Unit, d api.Denial) bool {
	located := d.Violations[0].Location
	return unit.Parent != nil && located != nil && len(unit.Sources) > 0 && unit.Sources[0].Attempted.Commit != located.Commit
}

// concerns reports whether a sighting is an open refusal of one of this cluster's units.
func (j *jam) concerns(s api.Sighting) bool {
	return s.UnitCluster() == j.cluster && s.Ended == nil && s.Unenforced == nil && s.Kind == api.SightingApply && s.Unit != nil
}

func (j *jam) isRefused(unit string) bool {
	last, known := j.units[unit]
	return known && last.Unit.State == api.UnitDenied
}

// refusedAhead lists the refused units that stop a unit: itself, or those that it waits for, however indirectly.
func (j *jam) refusedAhead(unit string) (refused []string) {
	queue := []string{unit}
	for i := 0; i < len(queue); i++ {
		last, known := j.units[queue[i]]
		if j.isRefused(queue[i]) {
			refused = append(refused, queue[i])
		} else if known && last.Unit.State == api.UnitWaiting {
			for _, dependency := range last.Unit.DependsOn {
				if !slices.Contains(queue, dependency) {
					queue = append(queue, dependency)
				}
			}
		}
	}
	return refused
}

// blockersOf lists the refusals that are known to stand in those units. It is not settled while one of them
// lacks its cause, since nobody should be told to wait for a refusal that may turn out to be their own.
func (j *jam) blockersOf(units []string) (blockers []api.Blocker, settled bool) {
	for _, unit := range units {
		for _, r := range j.refusals[unit] {
			if r.state != attribute.StillViolates {
				continue
			}
			if r.Attribution.Cause == api.CausePending {
				return nil, false
			}
			blockers = append(blockers, r.Blocker())
		}
	}
	return blockers, true
}

// blames reports whether a pull request is the cause of a refusal in those units, and so has a comment about that.
func (j *jam) blames(units []string, hold api.Hold) bool {
	return slices.ContainsFunc(units, func(unit string) bool {
		return slices.ContainsFunc(j.refusals[unit], func(r refusal) bool {
			commit := r.Attribution.Commit
			return commit != nil && commit.Pull != nil && commit.Pull.Number == hold.Pull && r.Attribution.Repository == hold.Repository
		})
	})
}

// waitOf lists what a refusal waits for in a unit, which is nothing unless it is fixed in git. The
// answer is not known while the unit is not refused: its next report either ends the denial or refuses again.
func (j *jam) waitOf(denial string, unit api.Unit) (blockers []api.Blocker, known bool) {
	state, known := j.states[[2]string{unit.String(), denial}]
	if !known || state != attribute.Fixed {
		return nil, known
	}
	return j.blockersOf([]string{unit.String()})
}

// update brings a hold up to date. It reports false if that has to wait for more news.
func (j *jam) update(ctx context.Context, inquiry *attribute.Inquiry, hold *api.Hold) (known bool, err error) {
	name := hold.Unit.String()
	last, known := j.units[name]
	if !known {
		return false, nil
	}
	hold.UnitState, hold.Blockers, hold.Behind = last.Unit.State, nil, nil
	if hold.Applied, err = inquiry.AppliedWith(ctx, last.Unit.Unit, *hold); err != nil || hold.Ended() {
		return true, err
	}
	refused := j.refusedAhead(name)
	if !slices.Contains(refused, name) {
		hold.Behind = refused
	}
	hold.Blockers, known = j.blockersOf(refused)
	return known, nil
}
