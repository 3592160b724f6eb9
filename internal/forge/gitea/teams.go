package gitea

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/forge"
)

const readTeams = "the scope read:organization, and its account must own the organisation or be in each team that the rules name"

type team struct {
	ID   int64
	Name string
}

func (c *Client) listTeams(ctx context.Context, org string) ([]team, error) {
	teams, err := forge.Collect(pages[team](ctx, c.teams, "/orgs/"+org+"/teams"), func(t team) (team, bool) {
		return team{t.ID, strings.ToLower(t.Name)}, true
	})
	return teams, forge.Explain(err, "list the teams of "+org, readTeams)
}

// Teams implements [forge.Client].
func (c *Client) Teams(ctx context.Context) ([]string, error) {
	teams, err := c.listTeams(ctx, c.config.Org())
	var names []string
	for _, t := range teams {
		names = append(names, t.Name)
	}
	return names, err
}

// Members implements [forge.Client].
func (c *Client) Members(ctx context.Context, name string) ([]forge.User, error) {
	path, err := c.config.TeamPath(name)
	if err != nil {
		return nil, err
	}
	org, name, _ := strings.Cut(path, "/")
	teams, err := c.listTeams(ctx, org)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(teams, func(t team) bool { return strings.EqualFold(t.Name, name) })
	if at < 0 { // Whoever may list the teams sees them all.
		return nil, fmt.Errorf("%w: %s", forge.ErrNoTeam, path)
	}
	listed := pages[account](ctx, c.teams, fmt.Sprintf("/teams/%d/members", teams[at].ID))
	members, err := forge.Collect(listed, func(a account) (forge.User, bool) { return a.user(), true })
	return members, forge.Explain(err, "list the members of "+path, readTeams)
}
