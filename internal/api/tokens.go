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
}

// AuditEntry records one change to a channel or a token.
type AuditEntry struct {
	ID   int64     `json:"id"`
	Time time.Time `json:"time"`
	// Actor is "token:NAME", "server", or "local:USER@HOST" for a command run on the database itself.
	Actor   string `json:"actor"`
	Action  string `json:"action"` // An [Origin], "token-create" or "token-revoke".
	Subject string `json:"subject"`
	Detail  string `json:"detail,omitempty"`
}
