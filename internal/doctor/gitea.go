package doctor

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/remit/remit/internal/forge"
)

type onGitea struct{ *examination }

type giteaRule struct {
	Name        string   `json:"rule_name"`
	Push        bool     `json:"enable_push"`
	PushLimited bool     `json:"enable_push_whitelist"`
	Users       []string `json:"push_whitelist_usernames"`
	Teams       []string `json:"push_whitelist_teams"`
	DeployKeys  bool     `json:"push_whitelist_deploy_keys"`
	Unprotected string   `json:"unprotected_file_patterns"`
	UpToDate    bool     `json:"block_on_outdated_branch"`
	// Gitea has the first, and Forgejo the second.
	BlocksAdmins    bool `json:"block_admin_merge_override"`
	AppliesToAdmins bool `json:"apply_to_admins"`
}

func (r giteaRule) pushers() string {
	allowed := slices.Concat(r.Users, r.Teams)
	if r.DeployKeys {
		allowed = append(allowed, "deploy keys")
	}
	switch {
	case r.Push && !r.PushLimited:
		return "every writer can push without a pull request"
	case r.Push && len(allowed) > 0:
		return "these can push without a pull request: " + strings.Join(allowed, ", ")
	}
	return when(r.Unprotected != "", "every writer can push changes to "+r.Unprotected)
}

func (e onGitea) branch(ctx context.Context, b Branch) {
	const where = "under Settings > Branches, in the branch's rule, "
	of, repo := "branch "+b.Name, "/repos/"+e.config.Repo
	var branch struct {
		Protected bool
		Checks    bool     `json:"enable_status_check"`
		Required  []string `json:"status_check_contexts"`
		Rule      string   `json:"effective_branch_protection_name"`
	}
	if err := e.read(ctx, repo+"/branches/"+forge.EscapePath(b.Name), &branch); err != nil {
		e.needs(of, existence, "", err)
		return
	}
	// A pattern such as * is met by any status, so it does not make this one necessary.
	required := branch.Checks && slices.ContainsFunc(b.Statuses, func(name string) bool { return slices.Contains(branch.Required, name) })
	e.judge(of, requiredStatus, b.Statuses[0]+" is required", when(!required, b.Statuses[0]+" is not required, so a refused pull request can merge"),
		where+`turn on "Enable Status Check" with the pattern `+b.Statuses[0])
	rule := giteaRule{Push: true}
	if branch.Protected {
		var rules []giteaRule
		err := e.read(ctx, repo+"/branch_protections", &rules)
		at := slices.IndexFunc(rules, func(r giteaRule) bool { return r.Name == branch.Rule })
		if at < 0 {
			e.unknown(of, cmp.Or(err, errHidden), directPushes, bypass, upToDate)
			return
		}
		rule = rules[at]
	}
	e.judge(of, directPushes, "nobody can push without a pull request", rule.pushers(), where+`choose "Disable Push", and name no unprotected files`)
	e.judge(of, bypass, "administrators must follow the rule", when(!rule.BlocksAdmins && !rule.AppliesToAdmins, "an administrator can merge without the status"),
		where+`turn on "Administrators must follow branch protection rules"`)
	e.judge(of, upToDate, "a pull request must be up to date", when(!rule.UpToDate, mayBeBehind), where+`turn on "Block merge if pull request is outdated"`)
}

const mayBeBehind = "a pull request can merge on a status from before the branch last moved"

func (e onGitea) tag(ctx context.Context) {
	var rules []struct {
		Pattern string   `json:"name_pattern"`
		Users   []string `json:"whitelist_usernames"`
		Teams   []string `json:"whitelist_teams"`
	}
	if err := e.read(ctx, "/repos/"+e.config.Repo+"/tag_protections", &rules); err != nil || len(e.own) == 0 {
		e.unknown("tag "+e.Tag, cmp.Or(err, errors.New("the gate's own account is unknown")), tagProtection)
		return
	}
	self, protected := e.own[0].Login, false
	var allowed []string
	for _, rule := range rules {
		if giteaMatches(rule.Pattern, e.Tag) { // Whoever any matching rule allows may push.
			protected, allowed = true, slices.Concat(allowed, rule.Users, rule.Teams)
		}
	}
	others := slices.DeleteFunc(slices.Clone(allowed), func(name string) bool { return strings.EqualFold(name, self) })
	problem := cmp.Or(
		when(!protected, anybodyMovesTag),
		when(len(others) > 0, "these can push an earlier signed tag back: "+strings.Join(others, ", ")),
		when(len(allowed) == 0, "the gate's account may not push it"))
	e.judge("tag "+e.Tag, tagProtection, "only the gate can push it", problem, "under Settings > Tags, protect "+e.Tag+" and allow only the user "+self)
}

const anybodyMovesTag = "every writer can push an earlier signed tag back, and Flux would apply it"

// giteaMatches takes a glob, or a regular expression between slashes.
func giteaMatches(pattern, name string) bool {
	if len(pattern) > 1 && pattern[0] == '/' && strings.HasSuffix(pattern, "/") {
		matched, _ := regexp.MatchString(pattern[1:len(pattern)-1], name) // Gitea stores none that is invalid.
		return matched
	}
	return crossesSlashes(pattern, name)
}

// crossesSlashes matches a glob in which * also stands for a slash.
func crossesSlashes(glob, name string) bool {
	flat := strings.NewReplacer("/", "\x00")
	return doublestar.MatchUnvalidated(flat.Replace(glob), flat.Replace(name))
}

var giteaScopes = regexp.MustCompile(`token scope=([a-z:,-]+)`)

func (e onGitea) token(ctx context.Context) {
	var repo struct{ Permissions struct{ Push bool } }
	if err := e.get(ctx, e.config.Token, "/repos/"+e.config.Repo, &repo); err != nil {
		e.needs("token", permissions, "", err)
		return
	}
	// Gitea names a token's scopes only when it refuses it one, and the gate has no use for notifications.
	var lacking []string
	fine := "its account can write to the repository; Gitea did not name its scopes"
	if err := e.get(ctx, e.config.Token, "/notifications/new", new(struct{})); err != nil {
		if match := giteaScopes.FindStringSubmatch(err.Error()); match != nil {
			held := strings.Split(match[1], ",")
			lacking = slices.DeleteFunc([]string{"write:repository", "write:issue"}, func(scope string) bool { return slices.Contains(held, scope) })
			fine = "it can set statuses and write comments"
		}
	}
	problem := cmp.Or(when(!repo.Permissions.Push, "its account may not write to the repository"), when(len(lacking) > 0, "it lacks "+strings.Join(lacking, " and ")))
	e.judge("token", permissions, fine, problem, "give its account write access, and the token the scopes write:repository and write:issue")
}
