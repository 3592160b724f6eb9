package api

import (
	"regexp"
	"time"
)

// Role is what a token may do. Every role may pull bundles.
type Role string

// A reader reads the API and pages, a publisher also changes channels, and an agent reports for one cluster.
const (
	RoleReader    Role = "reader"
	RoleAgent     Role = "agent"
	RolePublisher Role = "publisher"
)

// Roles lists the roles.
func Roles() []string { return []string{string(RoleReader), string(RoleAgent), string(RolePublisher)} }

// NameHint says what [ValidName] accepts.
const NameHint = "use up to 253 letters, digits and . _ - : @ /"

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:@/-]{0,252}$`)

// ValidName reports whether a token or a cluster may have the name.
func ValidName(name string) bool { return namePattern.MatchString(name) }

// Token describes a token. Its secret is shown once, when it is created, and is never stored.
type Token struct {
	Name    string    `json:"name"`
	Role    Role      `json:"role"`
	Cluster string    `json:"cluster,omitempty"` // The only one that an agent may report for.
	Created time.Time `json:"created"`
	// Subject is the sub claim of a caller who signed in with OIDC.
	Subject string `json:"-"`
	// Expires is zero for a token that lasts until it is revoked.
	Expires time.Time `json:"-"`
}
