package routing

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Subject is what is known of an object whose team is wanted. Any part may be empty.
type Subject struct {
	// Owners are those that CODEOWNERS gives for File.
	Owners     []string
	Repository string // OWNER/NAME.
	File       string
	Namespace  string // For a Namespace, its own name.
	Cluster    string
}

// TeamsOf returns, sorted, the teams among the subject's code owners, or else
// that of the first route that matches, or else none.
func (c *Config) TeamsOf(s Subject) []string {
	var teams []string
	for name, team := range c.Teams {
		if slices.ContainsFunc(s.Owners, func(owner string) bool { return team.goesBy(name, owner) }) {
			teams = append(teams, name)
		}
	}
	if slices.Sort(teams); len(teams) > 0 {
		return teams
	}
	for _, route := range c.Routes {
		if route.matches(s) {
			return []string{route.Team}
		}
	}
	return nil
}

func (t Team) goesBy(name, owner string) bool {
	if len(t.Owners) == 0 {
		// Without a slash an owner is a person, who may happen to be called like a team.
		return strings.Contains(owner, "/") && (strings.EqualFold(path.Base(owner), name) || strings.EqualFold(owner, name))
	}
	return slices.ContainsFunc(t.Owners, func(own string) bool {
		return strings.EqualFold(strings.TrimLeft(own, "@"), strings.TrimLeft(owner, "@"))
	})
}

func (r Route) matches(s Subject) bool {
	folder := strings.Trim(strings.TrimPrefix(r.Path, "./"), "/")
	inPath := r.Path == "" || s.File != "" && (holds(folder, s.File) || holds(folder+"/**", s.File))
	return inPath && holds(strings.ToLower(r.Repository), strings.ToLower(s.Repository)) && holds(r.Namespace, s.Namespace) && holds(r.Cluster, s.Cluster)
}

func holds(glob, value string) bool {
	return glob == "" || value != "" && doublestar.MatchUnvalidated(glob, value)
}

// ChannelsOf returns, sorted, the teams' channels, or the fallback if they have none.
func (c *Config) ChannelsOf(teams []string) []string {
	var channels []string
	for _, name := range teams {
		channels = append(channels, c.Teams[name].Channels...)
	}
	if len(channels) == 0 {
		channels = slices.Clone(c.Fallback)
	}
	slices.Sort(channels)
	return slices.Compact(channels)
}
