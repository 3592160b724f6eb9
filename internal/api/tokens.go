package api

import "time"

// Role is what a token may do. Every role may pull bundles.
type Role string

// A reader reads the API and pages, a publisher also changes channels, and an agent reports for one cluster.
const (
	RoleReader    Role = "reader"
	RoleAgent     Role = "agent"
	RolePublisher Role = "publisher"
)

// Token describes a token. Its secret is shown once, when it is created, and is never stored.
type Token struct {
	Name    string    `json:"name"`
	Role    Role      `json:"role"`
	Cluster string    `json:"cluster,omitempty"` // The only one that an agent may report for.
	Created time.Time `json:"created"`
	Expires time.Time `json:"-"`
}
