package doctor

import (
	"context"
	"errors"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/connect"
	"github.com/remit/remit/internal/routing"
)

// GateOf says what a gate of the routing file needs. The repository must have been signed in to. Policy may be nil.
func GateOf(config *routing.Config, host forge.Config, gate *routing.Gate, defaultBranch string, policy *bundles.Bundle) Gate {
	var needs Gate
	for _, name := range gate.AllBranches(defaultBranch) {
		needs.Branches = append(needs.Branches, Branch{Name: name, Statuses: forge.StatusNames(name, name == defaultBranch)})
	}
	accepting := ""
	if gate.Tag != nil {
		needs.Tag, accepting = gate.Tag.Name, gate.Tag.Team()
	}
	if policy != nil {
		needs.Teams = teamsOf(policy, accepting)
	}
	if app := config.AppOf(host); app != nil {
		needs.AppID, needs.AppPermissions = app.ID, app.Permissions()
	}
	return needs
}

// ExamineAll examines each repository that has a gate. Policy may be nil, and adminToken empty.
func ExamineAll(ctx context.Context, config *routing.Config, policy *bundles.Bundle, adminToken string) (reports []Report, err error) {
	sites := map[string]bool{}
	for _, host := range config.Forges {
		for _, listed := range host.Repositories {
			if place, err := host.Locate(listed); err == nil && listed.Gate != nil {
				sites[place.URL] = true
			}
		}
	}
	switch {
	case len(sites) == 0:
		return nil, diag.WithHint(errors.New("no repository in the routing file has a gate"), "add gate: {} to one")
	case len(sites) > 1 && adminToken != "":
		return nil, diag.WithHint(errors.New("the gates are on several forges, and one forge's administrator token must not be sent to another"),
			"give a routing file that has only that forge")
	}
	for _, host := range config.Forges {
		for _, listed := range host.Repositories {
			if listed.Gate != nil {
				reports = append(reports, Report{Repository: listed.Name, Checks: examineListed(ctx, config, host, listed, policy, adminToken)})
			}
		}
	}
	return reports, ctx.Err()
}

func examineListed(ctx context.Context, config *routing.Config, host routing.Forge, listed routing.Repository, policy *bundles.Bundle, adminToken string) []Check {
	var client forge.Client
	var defaultBranch string
	place, err := host.Locate(listed)
	if err == nil {
		place, err = config.SignIn(ctx, host, place)
	}
	if err == nil {
		client, err = connect.Open(place)
	}
	if err == nil {
		defaultBranch, err = client.DefaultBranch(ctx)
	}
	if err != nil {
		var failed examination
		failed.needs("token", permissions, "", err)
		return failed.checks
	}
	gate := GateOf(config, place, listed.Gate, defaultBranch, policy)
	gate.AdminToken = adminToken
	return Examine(ctx, client, gate)
}
