package api

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// FleetPath answers with a [Fleet]. DELETE on it forgets members.
const FleetPath = "/api/v1/fleet"

// DefaultStaleAfter is how long a member may go without a report or a pull. It
// is above the two minutes that a stock OPA waits, at most, between polls.
const DefaultStaleAfter = 3 * time.Minute

// MemberKind tells Remit's agent from a stock OPA.
type MemberKind string

// The kinds of [Member].
const (
	MemberAgent MemberKind = "agent"
	MemberOPA   MemberKind = "opa"
)

// Member is the last report of one agent replica, or of one bundle in a stock OPA.
type Member struct {
	Cluster  string     `json:"cluster"`
	Instance string     `json:"instance"`
	Kind     MemberKind `json:"kind"`
	Bundle   string     `json:"bundle,omitempty"` // Its name in OPA's configuration.
	Version  string     `json:"version,omitempty"`
	Channel  string     `json:"channel"`
	Revision string     `json:"revision,omitempty"`
	// Sequence and KeyID are unknown for a stock OPA.
	Sequence  uint64    `json:"sequence,omitempty"`
	KeyID     string    `json:"keyId,omitempty"`
	Error     string    `json:"error,omitempty"`
	FirstSeen time.Time `json:"firstSeen"`
	LastSeen  time.Time `json:"lastSeen"`
	// LastPull is when it last learned that it had the newest bundle, by its own clock.
	LastPull time.Time `json:"lastPull,omitzero"`
}

// Enforces reports whether the member last said that it had that very release. A stock OPA tells only the content.
func (m Member) Enforces(r Release) bool {
	content := m.Revision != "" && (m.Revision == r.Revisions.Cluster || m.Revision == r.Revisions.Forge)
	return content && (m.Kind == MemberOPA || m.Sequence == r.Sequence)
}

// Standing says how a member compares with its channel.
type Standing string

// The standings.
const (
	// StandingCurrent enforces its channel's newest release.
	StandingCurrent Standing = "current"
	// StandingBehind enforces an earlier release, or none.
	StandingBehind Standing = "behind"
	// StandingAhead enforces a release that the database lacks, as after a restore.
	StandingAhead Standing = "ahead"
	// StandingStale has stopped reporting or pulling, so what it enforces is in doubt.
	StandingStale Standing = "stale"
)

// FleetMember is a member and its standing.
type FleetMember struct {
	Member
	Standing Standing `json:"standing"`
	// LastKnown is set for a stale member. It compares what the member last reported with its channel as that is now.
	LastKnown Standing `json:"lastKnown,omitempty"`
}

// Standings gives the standing and, after "stale", whether the member is also behind or ahead.
func (m FleetMember) Standings() []Standing {
	if m.LastKnown == "" || m.LastKnown == StandingCurrent {
		return []Standing{m.Standing}
	}
	return []Standing{m.Standing, m.LastKnown}
}

// Fleet is everything that enforces a channel.
type Fleet struct {
	Time     time.Time     `json:"time"`
	Channels []Release     `json:"channels"` // The newest release of each.
	Members  []FleetMember `json:"members"`  // By cluster, instance and bundle.
	// Unheard lists the clusters that have an agent token or a row in the sign-in file, and no member.
	Unheard []string `json:"unheard"`
}

// Forgotten answers DELETE on [FleetPath].
type Forgotten struct {
	Members int64 `json:"forgotten"`
}

// Fleet returns the fleet, in which a member is stale after that long.
func (c *Client) Fleet(ctx context.Context, staleAfter time.Duration) (Fleet, error) {
	var fleet Fleet
	err := c.Do(ctx, http.MethodGet, FleetPath+"?"+url.Values{"staleAfter": {staleAfter.String()}}.Encode(), nil, &fleet)
	return fleet, err
}

// Forget drops one instance from the fleet, or for "" all of a cluster's. One that still runs comes back with its next report.
func (c *Client) Forget(ctx context.Context, cluster, instance string) (Forgotten, error) {
	var forgotten Forgotten
	err := c.Do(ctx, http.MethodDelete, FleetPath+"?"+url.Values{"cluster": {cluster}, "instance": {instance}}.Encode(), nil, &forgotten)
	return forgotten, err
}
