package api

import "time"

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
