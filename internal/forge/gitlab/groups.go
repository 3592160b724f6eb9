package gitlab

import (
	"context"
	"strings"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/remit/remit/internal/forge"
)

const readGroup = "the scope read_api and a role in that group (CI_JOB_TOKEN and project tokens are not enough)"

var roles = map[string]gl.AccessLevelValue{
	"@@developer": gl.DeveloperPermissions, "@@maintainer": gl.MaintainerPermissions, "@@owner": gl.OwnerPermissions,
}

// Teams implements [forge.Client]: the direct subgroups of the top-level group.
func (c *Client) Teams(ctx context.Context) ([]string, error) {
	options := &gl.ListSubGroupsOptions{ListOptions: everything, AllAvailable: new(true)}
	listed := gl.Scan2(func(p page) ([]*gl.Group, *gl.Response, error) {
		return c.teams.Groups.ListSubGroups(c.config.Org(), options, gl.WithContext(ctx), p)
	})
	names, err := forge.Collect(listed, func(g *gl.Group) (string, bool) { return strings.ToLower(g.Path), true })
	return names, forge.Explain(err, "list the subgroups of "+c.config.Org(), readGroup)
}

// Members implements [forge.Client]: direct, active members who are Developers
// or above. Inherited members are left out, or everyone in acme would be in acme/platform.
func (c *Client) Members(ctx context.Context, team string) ([]forge.User, error) {
	if level, ok := roles[team]; ok {
		return c.withRole(ctx, level)
	}
	path, err := c.config.TeamPath(team)
	if err != nil {
		return nil, err
	}
	listed := gl.Scan2(func(p page) ([]*gl.GroupMember, *gl.Response, error) {
		return c.teams.Groups.ListGroupMembers(path, &gl.ListGroupMembersOptions{ListOptions: everything}, gl.WithContext(ctx), p)
	})
	members, err := forge.Collect(listed, func(m *gl.GroupMember) (forge.User, bool) {
		return forge.NewUser(m.ID, m.Username), m.AccessLevel >= gl.DeveloperPermissions && current(m.State, m.ExpiresAt)
	})
	return members, forge.Explain(err, "list the members of "+path, readGroup)
}

// withRole lists the project's direct members who have exactly that role, as CODEOWNERS means it.
func (c *Client) withRole(ctx context.Context, level gl.AccessLevelValue) ([]forge.User, error) {
	listed := gl.Scan2(func(p page) ([]*gl.ProjectMember, *gl.Response, error) {
		return c.api.ProjectMembers.ListProjectMembers(c.config.Repo, &gl.ListProjectMembersOptions{ListOptions: everything}, gl.WithContext(ctx), p)
	})
	members, err := forge.Collect(listed, func(m *gl.ProjectMember) (forge.User, bool) {
		return forge.NewUser(m.ID, m.Username), m.AccessLevel == level && current(m.State, m.ExpiresAt)
	})
	return members, forge.Explain(err, "list the project's members", readAPI)
}

func current(state string, expires *gl.ISOTime) bool {
	return state == "active" && (expires == nil || time.Time(*expires).After(time.Now()))
}
