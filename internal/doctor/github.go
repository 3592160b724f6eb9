package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/remit/remit/internal/forge"
)

type onGitHub struct{ *examination }

// githubCheck is a required status. A ruleset and a branch protection rule name its source differently.
type githubCheck struct {
	Context       string
	IntegrationID int64 `json:"integration_id"`
	AppID         int64 `json:"app_id"`
}

type githubRule struct {
	Type       string
	RulesetID  int64 `json:"ruleset_id"`
	Parameters struct {
		Checks []githubCheck `json:"required_status_checks"`
		Strict bool          `json:"strict_required_status_checks_policy"`
	}
}

type githubRuleset struct {
	ID                        int64
	Name, Target, Enforcement string
	Conditions                struct {
		RefName struct{ Include, Exclude []string } `json:"ref_name"`
	}
	Rules []githubRule
	// Bypass is nil unless the token may edit the ruleset.
	Bypass *[]struct {
		ID   int64  `json:"actor_id"`
		Type string `json:"actor_type"`
	} `json:"bypass_actors"`
}

// githubProtection is what a branch's rulesets and its branch protection rule add up to.
type githubProtection struct {
	// required are the entries for the gate's status.
	required          []githubCheck
	onlyPulls, strict bool
	// bypass names who can get past each layer that requires the status. One layer that binds everybody is enough.
	bypass []string
	binds  bool
	// hidden is why a part could not be read.
	hidden error
}

func (p *githubProtection) require(b Branch, checks []githubCheck) (found bool) {
	for _, check := range checks {
		if slices.ContainsFunc(b.Statuses, func(name string) bool { return strings.EqualFold(name, check.Context) }) {
			p.required, found = append(p.required, check), true
		}
	}
	return found
}

func (e onGitHub) readRulesets(ctx context.Context, b Branch, p *githubProtection) error {
	repo := "/repos/" + e.config.Repo
	rules, err := readAll[githubRule](ctx, e.examination, repo+"/rules/branches/"+forge.EscapePath(b.Name))
	if err != nil && !forge.IsRefusal(err) { // A plan without rulesets refuses to list them.
		return err
	}
	for _, rule := range rules {
		p.onlyPulls = p.onlyPulls || rule.Type == "pull_request"
		p.strict = p.strict || rule.Type == "merge_queue" || rule.Parameters.Strict
		if !p.require(b, rule.Parameters.Checks) {
			continue
		}
		var set githubRuleset
		switch err := e.read(ctx, fmt.Sprint(repo, "/rulesets/", rule.RulesetID), &set); {
		case err != nil || set.Bypass == nil:
			p.hidden = cmp.Or(err, errHidden)
		case len(*set.Bypass) == 0:
			p.binds = true
		default:
			p.bypass = append(p.bypass, fmt.Sprintf("the bypass list of the ruleset %q", set.Name))
		}
	}
	return nil
}

func (e onGitHub) readProtection(ctx context.Context, b Branch) (p githubProtection, err error) {
	path := "/repos/" + e.config.Repo + "/branches/" + forge.EscapePath(b.Name)
	var branch struct {
		Protection struct {
			Enabled  bool
			Required struct {
				Level  string `json:"enforcement_level"`
				Checks []githubCheck
			} `json:"required_status_checks"`
		}
	}
	if err := cmp.Or(e.read(ctx, path, &branch), e.readRulesets(ctx, b, &p)); err != nil || !branch.Protection.Enabled {
		return p, err
	}
	if classic := branch.Protection.Required; classic.Level != "off" && p.require(b, classic.Checks) {
		p.binds, p.bypass = p.binds || classic.Level == "everyone", append(p.bypass, "administrators")
	}
	var rule struct {
		Required struct{ Strict bool } `json:"required_status_checks"`
		Reviews  *struct{}             `json:"required_pull_request_reviews"`
	}
	p.hidden = cmp.Or(p.hidden, e.read(ctx, path+"/protection", &rule))
	p.onlyPulls, p.strict = p.onlyPulls || rule.Reviews != nil, p.strict || rule.Required.Strict
	return p, nil
}

func (e onGitHub) branch(ctx context.Context, b Branch) {
	const where = "under Settings > Rules > Rulesets, in a ruleset for the branch, "
	of := "branch " + b.Name
	p, err := e.readProtection(ctx, b)
	if err != nil {
		e.needs(of, existence, "", err)
		return
	}
	required := len(p.required) > 0
	e.judge(of, requiredStatus, b.Statuses[0]+" is required", when(!required, b.Statuses[0]+" is not required, so a refused pull request can merge"),
		where+`turn on "Require status checks to pass" and add `+b.Statuses[0])
	// What one layer guarantees holds whatever another hides.
	settle := func(name string, holds bool, fine, problem, fix string) {
		if !holds && p.hidden != nil {
			e.unknown(of, p.hidden, name)
			return
		}
		e.judge(of, name, fine, when(!holds, problem), where+fix)
	}
	if required {
		fromGate := slices.ContainsFunc(p.required, func(c githubCheck) bool {
			source := max(c.IntegrationID, c.AppID)
			return source > 0 && (e.AppID == 0 || source == e.AppID)
		})
		e.judge(of, statusSource, "it counts only from an App", when(!fromGate, "it is not tied to the gate's App"), where+"choose the gate's App as the status's source")
		settle(bypass, p.binds, "nobody can merge without it", "these can merge without it: "+strings.Join(p.bypass, ", "), "leave the bypass list empty")
	}
	settle(directPushes, p.onlyPulls, "a change needs a pull request", "a writer can push without a pull request", `turn on "Require a pull request before merging"`)
	settle(upToDate, p.strict, "a pull request must be up to date, or queued", mayBeBehind, `turn on "Require branches to be up to date before merging", or a merge queue`)
}

func (set githubRuleset) guards(ref string) bool {
	matches := func(pattern string) bool { return pattern == "~ALL" || doublestar.MatchUnvalidated(pattern, ref) }
	has := func(kind string) bool {
		return slices.ContainsFunc(set.Rules, func(r githubRule) bool { return r.Type == kind })
	}
	names := set.Conditions.RefName
	return slices.ContainsFunc(names.Include, matches) && !slices.ContainsFunc(names.Exclude, matches) && has("update") && has("deletion")
}

func (e onGitHub) tag(ctx context.Context) {
	of, path := "tag "+e.Tag, "/repos/"+e.config.Repo+"/rulesets"
	sets, err := readAll[githubRuleset](ctx, e.examination, path)
	problem := anybodyMovesTag
	for _, set := range sets {
		if set.Target != "tag" || set.Enforcement != "active" || err != nil {
			continue
		}
		if err = e.read(ctx, fmt.Sprint(path, "/", set.ID), &set); err != nil || !set.guards("refs/tags/"+e.Tag) {
			continue
		}
		switch {
		case set.Bypass == nil:
			err = errHidden
		case len(*set.Bypass) == 0:
			problem = fmt.Sprintf("the ruleset %q keeps the gate from moving it too", set.Name)
		case len(*set.Bypass) > 1 || e.AppID != 0 && (*set.Bypass)[0].ID != e.AppID || (*set.Bypass)[0].Type != "Integration":
			problem = fmt.Sprintf("the bypass list of the ruleset %q is not the gate's App alone", set.Name)
		case problem == anybodyMovesTag:
			problem = ""
		}
	}
	if err != nil && !forge.IsStatus(err, http.StatusNotFound) {
		e.unknown(of, err, tagProtection)
		return
	}
	e.judge(of, tagProtection, "only the gate's App can move it", problem,
		"under Settings > Rules > Rulesets, add a tag ruleset for "+e.Tag+" that restricts creations, updates and deletions, and that only the gate's App may bypass")
}

func (e onGitHub) token(ctx context.Context) {
	if e.AppID == 0 {
		var repo struct{ Permissions struct{ Push bool } }
		if err := e.get(ctx, e.config.Token, "/repos/"+e.config.Repo, &repo); err != nil {
			e.needs("token", permissions, "", err)
			return
		}
		e.judge("token", permissions, "its account can write to the repository; GitHub does not name a token's own permissions",
			when(!repo.Permissions.Push, "GitHub does not say that it may write to the repository"), "give its account write access, or sign in as an App")
		return
	}
	wanted := map[string]string{"contents": "read", "members": "read", "pull_requests": "write", "statuses": "write"}
	if e.Tag != "" {
		wanted["contents"] = "write"
	}
	var lacking []string
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if held := e.AppPermissions[name]; held != "write" && held != wanted[name] {
			lacking = append(lacking, wanted[name]+" access to "+name)
		}
	}
	e.judge("token", permissions, "the App has all that the gate uses", when(len(lacking) > 0, "the App lacks "+strings.Join(lacking, ", ")),
		"add them under the App's Permissions, and accept the change in its installation")
}
