package spec

import (
	"slices"
	"strings"
)

// UnknownChange is the id of the built-in check that demands an approval for a change to an unknown source.
const UnknownChange = "unknown-change"

// Unknown says who answers for the sources that cannot be rendered.
type Unknown struct {
	// Team approves a change to one. If it is empty, the rules' own teams do.
	Team string `json:"team,omitempty"`
	// Accept lists the sources that need neither rendering nor approval.
	Accept []Acceptance `json:"accept,omitempty"`
}

// Acceptance takes a source on trust.
type Acceptance struct {
	// Source is a source's name, or the start of names up to a slash or an at sign.
	Source string `json:"source"`
	Reason string `json:"reason"`
}

// Accepts reports whether the policy takes a source on trust, and why.
func (u Unknown) Accepts(source string) (reason string, ok bool) {
	// A server may resolve these, and land outside the prefix.
	if source == "" || strings.ContainsAny(source, `\%;`) || slices.Contains(strings.Split(source, "/"), "..") {
		return "", false
	}
	for _, a := range u.Accept {
		rest, found := strings.CutPrefix(source, strings.TrimRight(a.Source, "/"))
		// In a URL with no path, an at sign would turn the accepted host into a user name.
		namesRef := strings.HasPrefix(rest, "@") && strings.Count(strings.TrimRight(a.Source, "/"), "/") > 2
		if found && (rest == "" || rest[0] == '/' || namesRef) {
			return a.Reason, true
		}
	}
	return "", false
}
