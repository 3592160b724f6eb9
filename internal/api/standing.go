package api

import (
	"cmp"
	"slices"

	"github.com/remit/remit/bundles"
)

// DenialStanding is one word for where a denial stands: one of the two below, its
// [Severity] while it is otherwise open, or its [Outcome] once it is resolved.
type DenialStanding string

// The standings of an open refusal about which there is more to say.
const (
	// StandingGone says that the reconciler deleted an object, and may not replace it.
	StandingGone DenialStanding = "gone"
	// StandingUnenforced says that the refused object was applied after all, and still breaks the rule.
	StandingUnenforced = DenialStanding(OutcomeUnenforced)
)

// Standing says where the denial stands. A change of it is news.
func (d Denial) Standing() DenialStanding {
	switch {
	case d.Resolution != nil:
		return DenialStanding(d.Resolution.Outcome)
	case len(d.Gone()) > 0:
		return StandingGone
	case d.Unenforced() != nil:
		return StandingUnenforced
	}
	return DenialStanding(d.Severity)
}

// Gone lists the objects that are missing from a cluster which still refuses the write.
func (d Denial) Gone() (gone []bundles.ObjectRef) {
	for _, s := range d.Sightings {
		for _, ref := range s.Gone {
			if s.Ended == nil && !slices.Contains(gone, ref) {
				gone = append(gone, ref)
			}
		}
	}
	return gone
}

// Unenforced tells of a cluster that holds the refused object with its violation. It is nil if none does.
func (d Denial) Unenforced() *Unenforced {
	for _, s := range d.Sightings {
		if s.Unenforced != nil && s.Ended == nil {
			return s.Unenforced
		}
	}
	return nil
}

// UnitCluster is the cluster whose agent reports the sighting's unit.
func (s Sighting) UnitCluster() string { return cmp.Or(s.Hub, s.Cluster) }
