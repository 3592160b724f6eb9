package api

import (
	"slices"
	"time"

	"github.com/remit/remit/bundles"
)

// Blocker is a refusal that keeps a unit from applying everybody else's changes.
type Blocker struct {
	Denial string            `json:"denial"` // Its id.
	Object bundles.ObjectRef `json:"object"`
	Teams  []string          `json:"teams,omitempty"`
	Cause  Cause             `json:"cause"`
	// Repository and Commit are set if a commit is blamed.
	Repository string  `json:"repository,omitempty"`
	Commit     *Commit `json:"commit,omitempty"`
}

// Blocker describes the denial for those who wait for it.
func (d Denial) Blocker() Blocker {
	return Blocker{Denial: d.ID, Object: d.Object, Teams: d.Teams, Cause: d.Attribution.Cause, Repository: d.Attribution.Repository, Commit: d.Attribution.Commit}
}

// WaitingFor lists the refusals that alone keep an open denial from ending. It is
// empty unless git has stopped asking for the violation, in every cluster that refuses it.
func (d Denial) WaitingFor() (blockers []Blocker) {
	for _, s := range d.Sightings {
		if s.Ended != nil {
			continue
		}
		if len(s.WaitingFor) == 0 {
			return nil
		}
		for _, blocker := range s.WaitingFor {
			if !slices.ContainsFunc(blockers, func(b Blocker) bool { return b.Denial == blocker.Denial }) {
				blockers = append(blockers, blocker)
			}
		}
	}
	return blockers
}

// Hold says that a unit in a cluster has not applied a merged pull request, because of a refusal.
type Hold struct {
	Repository string `json:"repository"`
	Pull       int    `json:"pull"`
	// Commit is the pull request's newest that changes what the unit applies.
	Commit  string `json:"commit"`
	Cluster string `json:"cluster"`
	Unit    Unit   `json:"unit"`
	// Behind names the refused units that Unit depends on. It is empty if Unit itself is refused.
	Behind []string `json:"behind,omitempty"`
	// Blockers is empty once no refusal is in the way, which does not mean that the change is applied.
	Blockers []Blocker `json:"blockers,omitempty"`
	// UnitState is the last that the unit reported.
	UnitState UnitState `json:"unitState"`
	// Applied is the commit with which the unit applied the change, once it has.
	Applied string `json:"applied,omitempty"`
}

// Ended reports whether there is nothing left to wait for.
func (h Hold) Ended() bool { return h.Applied != "" || h.UnitState == UnitDeleted }

// Tightening says that a rule, which had only warned about an object, began to deny in a cluster.
type Tightening struct {
	Rule    string       `json:"rule"`
	Cluster string       `json:"cluster"`
	Release ActivePolicy `json:"release"`
}

// ExemptionInUse is an exemption that lifts a violation by a live object.
type ExemptionInUse struct {
	Rule    string    `json:"rule"`
	Reason  string    `json:"reason"`
	Expires time.Time `json:"expires"`
	// Enforcement is what the rule will do once the exemption has expired, and Fix is the rule's.
	Enforcement bundles.Enforcement `json:"enforcement"`
	Fix         string              `json:"fix,omitempty"`
}

// Expiry is an object whose exemption is about to expire.
type Expiry struct {
	ExemptionInUse
	Object  bundles.ObjectRef `json:"object"`
	Cluster string            `json:"cluster"`
	Teams   []string          `json:"teams,omitempty"`
}
