// Package doctor says whether a repository's protection makes the gate hold.
//
// [Examine] reads the forge's settings and returns a [Check] for each thing that
// the gate depends on, with how to set what is missing. It only reads. What a
// token may not read is [Unknown], and never taken to be in order.
package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/github"
)

// State is how a check came out.
type State string

// Unknown means that the forge would not say.
const (
	OK      State = "ok"
	Missing State = "missing"
	Unknown State = "unknown"
)

// The names of the checks.
const (
	requiredStatus = "required status"
	statusSource   = "who may post it"
	directPushes   = "who may push"
	bypass         = "who may bypass"
	upToDate       = "up-to-date branches"
	forks          = "forks"
	tagProtection  = "protection"
	permissions    = "permissions"
	ownAccount     = "own account"
	existence      = "existence"
)

// Check is one thing that the gate depends on.
type Check struct {
	// Of is what was looked at, such as "branch main".
	Of    string `json:"of"`
	Name  string `json:"name"`
	State State  `json:"state"`
	// Found says what the forge showed. Fix is empty for a check that is in order.
	Found string `json:"found"`
	Fix   string `json:"fix,omitempty"`
}

// Branch is a gated branch.
type Branch struct {
	Name string
	// Statuses are the names under which the gate posts for it. Requiring any of them will do.
	Statuses []string
}

// Gate is what a repository's gate needs.
type Gate struct {
	Branches []Branch
	// Tag is empty if there is no signed tag.
	Tag string
	// Teams are those that must exist. It is nil if no policy was at hand.
	Teams []string
	// AppID and AppPermissions are set for a GitHub App. The permissions are "read" or "write", by GitHub's names.
	AppID          int64
	AppPermissions map[string]string
	// AdminToken, if set, reads the protection, which most forges show in full only to an administrator.
	AdminToken string
}

// examination is one run of [Examine].
type examination struct {
	Gate
	client forge.Client
	config forge.Config
	own    []forge.User
	checks []Check
}

// examiner is what differs between the forges.
type examiner interface {
	branch(ctx context.Context, b Branch)
	tag(ctx context.Context)
	token(ctx context.Context)
}

// Examine checks a repository. The client must hold the gate's own tokens.
func Examine(ctx context.Context, client forge.Client, gate Gate) []Check {
	e := &examination{Gate: gate, client: client, config: client.Config()}
	own, ownErr := client.OwnAccounts(ctx)
	e.own = own
	var at examiner
	switch e.config.Kind {
	case forge.GitHub:
		at = onGitHub{e}
	case forge.GitLab:
		at = onGitLab{e}
	default:
		at = onGitea{e}
	}
	for _, branch := range gate.Branches {
		at.branch(ctx, branch)
	}
	if gate.Tag != "" {
		at.tag(ctx)
	}
	at.token(ctx)
	e.needs("token", ownAccount, "the forge says whose it is", ownErr)
	e.teams(ctx)
	return e.checks
}

func (e *examination) teams(ctx context.Context) {
	if e.Teams == nil {
		e.checks = append(e.checks, Check{"teams", existence, Unknown, "no policy was given, so the teams that its rules name are unknown", "pass --policy, --bundles or --server"})
	}
	for _, team := range e.Teams {
		members, err := e.client.Members(ctx, team)
		members = slices.DeleteFunc(members, func(member forge.User) bool { return slices.ContainsFunc(e.own, member.Is) })
		switch {
		case errors.Is(err, forge.ErrNoTeam):
			e.judge("team "+team, existence, "", "the forge has no such team, so nobody can approve for it", "create it, or correct its name in the policy")
		case forge.IsStatus(err, http.StatusNotFound):
			e.judge("team "+team, existence, "", "there is no such team, or the token cannot see it", diag.Hint(err))
		case err != nil:
			e.needs("team "+team, existence, "", err)
		case len(members) == 0:
			e.judge("team "+team, existence, "", "it has no member who could approve", "add somebody to it")
		default:
			e.judge("team "+team, existence, "it has a member who can approve", "", "")
		}
	}
}

// judge adds a check, which is in order unless there is a problem.
func (e *examination) judge(of, name, fine, problem, fix string) {
	if problem == "" {
		e.checks = append(e.checks, Check{Of: of, Name: name, State: OK, Found: fine})
		return
	}
	e.checks = append(e.checks, Check{Of: of, Name: name, State: Missing, Found: problem, Fix: fix})
}

// when returns the problem if the condition holds.
func when(condition bool, problem string) string {
	if condition {
		return problem
	}
	return ""
}

// needs adds a check of something that the gate's token must be able to read.
func (e *examination) needs(of, name, fine string, err error) {
	switch {
	case err == nil:
		e.judge(of, name, fine, "", "")
	case forge.IsRefusal(err):
		e.judge(of, name, "", err.Error(), diag.Hint(err))
	default:
		e.unknown(of, err, name)
	}
}

// unknown adds checks that could not be made.
func (e *examination) unknown(of string, err error, names ...string) {
	found, fix := err.Error(), cmp.Or(diag.Hint(err), "try again")
	if forge.IsRefusal(err) || errors.Is(err, errHidden) {
		found, fix = "the token may not read this", "run remit doctor with an administrator's token in REMIT_ADMIN_TOKEN"
	}
	for _, name := range names {
		e.checks = append(e.checks, Check{Of: of, Name: name, State: Unknown, Found: found, Fix: fix})
	}
}

// errHidden is for a field that a forge leaves out of its reply unless an administrator asks.
var errHidden = errors.New("it is not shown")

// read gets a setting, with the administrator's token if there is one.
func (e *examination) read(ctx context.Context, path string, into any) error {
	return e.get(ctx, cmp.Or(e.AdminToken, e.config.Token), path, into)
}

func (e *examination) get(ctx context.Context, token, path string, into any) error {
	base := e.config.URL + "/api/v1"
	switch e.config.Kind {
	case forge.GitHub:
		base = strings.TrimSuffix(github.APIURL(e.config.URL), "/")
	case forge.GitLab:
		base = e.config.URL + "/api/v4"
	case forge.Gitea, forge.Forgejo:
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, base+path, nil)
	if err != nil {
		return err
	}
	req.Header.Set("X-GitHub-Api-Version", "2022-11-28")
	resp, err := e.config.HTTPClient(base, token).Do(req)
	if err != nil {
		return forge.Explain(err, "read the settings", "read access to the repository")
	}
	defer resp.Body.Close()
	if err := json.NewDecoder(resp.Body).Decode(into); err != nil {
		return fmt.Errorf("the reply from %s is not what the forge's API gives: %w", req.URL.Path, err)
	}
	return nil
}

// readAll reads a list of GitHub's or GitLab's to its end.
func readAll[T any](ctx context.Context, e *examination, path string) (all []T, err error) {
	const pageSize = 100
	for page := 1; len(all) < forge.MaxItems; page++ {
		var items []T
		if err := e.read(ctx, fmt.Sprintf("%s?per_page=%d&page=%d", path, pageSize, page), &items); err != nil {
			return nil, err
		}
		if all = append(all, items...); len(items) < pageSize {
			return all, nil
		}
	}
	return nil, forge.ErrTooMany
}

// teamsOf lists the teams that a policy names: in a rule's Rego, in its parameter team, and for unknown changes. It is never nil.
func teamsOf(policy *bundles.Bundle, others ...string) []string {
	teams := append([]string{policy.Settings().Unknown.Team}, others...)
	for _, rule := range policy.Rules() {
		if rule.Enforcement == bundles.Off && len(rule.Overrides) == 0 {
			continue
		}
		named, _ := rule.ReadKeys("input", "pr", "teams")
		team, _ := rule.Parameters["team"].(string)
		teams = append(append(teams, named...), team)
		for _, override := range rule.Overrides {
			team, _ := override.Parameters["team"].(string)
			teams = append(teams, team)
		}
	}
	slices.Sort(teams)
	return slices.DeleteFunc(slices.Compact(teams), func(team string) bool { return team == "" })
}
