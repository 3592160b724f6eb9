package doctor

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/remit/remit/internal/forge"
)

type onGitLab struct{ *examination }

// The access levels of GitLab's roles.
const (
	developer  = 30
	maintainer = 40
)

type gitlabAccess struct {
	Level       int    `json:"access_level"`
	Description string `json:"access_level_description"`
	UserID      int64  `json:"user_id"`
	GroupID     int64  `json:"group_id"`
	DeployKeyID int64  `json:"deploy_key_id"`
}

func (a gitlabAccess) isNobody() bool { return a == gitlabAccess{Description: a.Description} }

// gitlabRule protects the branches or the tags that its name matches.
type gitlabRule struct {
	Name   string
	Push   []gitlabAccess `json:"push_access_levels"`
	Create []gitlabAccess `json:"create_access_levels"`
}

type gitlabProject struct {
	PipelinesMustSucceed bool   `json:"only_allow_merge_if_pipeline_succeeds"`
	SkippedWillDo        bool   `json:"allow_merge_on_skipped_pipeline"`
	ChecksMustSucceed    bool   `json:"only_allow_merge_if_all_status_checks_passed"`
	MergedResults        bool   `json:"merge_pipelines_enabled"`
	Trains               bool   `json:"merge_trains_enabled"`
	Method               string `json:"merge_method"`
	Forking              string `json:"forking_access_level"`
	Permissions          struct {
		Project gitlabAccess `json:"project_access"`
		Group   gitlabAccess `json:"group_access"`
	}
}

func (e onGitLab) project() string { return "/projects/" + url.PathEscape(e.config.Repo) }

// allowed adds up the rules that match a name, since the most permissive holds.
func (e onGitLab) allowed(ctx context.Context, list, name string) (access []gitlabAccess, protected bool, err error) {
	rules, err := readAll[gitlabRule](ctx, e.examination, e.project()+list)
	for _, rule := range rules {
		if crossesSlashes(rule.Name, name) {
			protected, access = true, slices.Concat(access, rule.Push, rule.Create)
		}
	}
	return slices.DeleteFunc(access, gitlabAccess.isNobody), protected, err
}

func describeAccess(access []gitlabAccess) string {
	var names []string
	for _, a := range access {
		names = append(names, a.Description)
	}
	return strings.Join(names, ", ")
}

// hasStatusCheck reports whether an external status check stands for the gate on a branch.
func (e onGitLab) hasStatusCheck(ctx context.Context, b Branch) (bool, error) {
	type check struct {
		Name     string
		Branches []gitlabRule `json:"protected_branches"`
	}
	checks, err := readAll[check](ctx, e.examination, e.project()+"/external_status_checks")
	return slices.ContainsFunc(checks, func(c check) bool {
		applies := len(c.Branches) == 0 || slices.ContainsFunc(c.Branches, func(r gitlabRule) bool { return crossesSlashes(r.Name, b.Name) })
		return applies && slices.Contains(b.Statuses, c.Name)
	}), err
}

func (e onGitLab) branch(ctx context.Context, b Branch) {
	const where = "under Settings > Merge requests, "
	of := "branch " + b.Name
	var project gitlabProject
	if err := e.read(ctx, e.project(), &project); err != nil {
		e.needs(of, existence, "", err)
		return
	}
	checked, err := false, error(nil)
	if project.ChecksMustSucceed {
		checked, err = e.hasStatusCheck(ctx, b)
	}
	switch {
	case checked:
		e.judge(of, requiredStatus, "the external status check "+b.Statuses[0]+" must succeed", "", "")
	case err != nil:
		e.unknown(of, err, requiredStatus)
	default:
		problem := cmp.Or(
			when(!project.PipelinesMustSucceed, "pipelines need not succeed, so a refused merge request can merge"),
			when(project.SkippedWillDo, "a skipped pipeline counts as a success"),
			when(project.MergedResults, "merged results pipelines run on a commit that the status cannot join"))
		e.judge(of, requiredStatus, "pipelines must succeed, and the status joins them", problem,
			where+`turn on "Pipelines must succeed", and turn off skipped and merged results pipelines; on Ultimate, require the external status check `+b.Statuses[0]+" instead")
		e.judge(of, forks, "forking is off", when(project.Forking != "disabled", "a fork's own pipeline lets its merge request through"),
			"under Settings > General > Visibility, turn off Forks")
	}
	if access, protected, err := e.allowed(ctx, "/protected_branches", b.Name); err != nil {
		e.unknown(of, err, directPushes)
	} else {
		problem := cmp.Or(when(!protected, "every Developer can push without a merge request"), when(len(access) > 0, "these can push without a merge request: "+describeAccess(access)))
		e.judge(of, directPushes, "nobody can push without a merge request", problem, `under Settings > Repository, protect the branch with "Allowed to push and merge" set to "No one"`)
	}
	e.judge(of, upToDate, "a merge request must be up to date", when(project.Method == "merge" && !project.Trains, mayBeBehind), where+"choose a semi-linear history or fast-forward merges")
}

func (e onGitLab) tag(ctx context.Context) {
	access, protected, err := e.allowed(ctx, "/protected_tags", e.Tag)
	if err != nil {
		e.unknown("tag "+e.Tag, err, tagProtection)
		return
	}
	// Below Premium a tag can be limited only to a role, and the gate needs Maintainer.
	others := slices.DeleteFunc(slices.Clone(access), func(a gitlabAccess) bool {
		isGate := slices.ContainsFunc(e.own, func(u forge.User) bool { return u.ID == a.UserID })
		return isGate || a == gitlabAccess{Level: maintainer, Description: a.Description}
	})
	problem := cmp.Or(
		when(!protected, anybodyMovesTag),
		when(len(others) > 0, "these can push an earlier signed tag back: "+describeAccess(others)),
		when(len(access) == 0, "the gate's account may not push it"))
	e.judge("tag "+e.Tag, tagProtection, "only these can push it: "+describeAccess(access), problem,
		"under Settings > Repository, protect the tag "+e.Tag+" and allow only the gate's account, or below Premium only Maintainers")
}

func (e onGitLab) token(ctx context.Context) {
	var project gitlabProject
	var token struct{ Scopes []string }
	if err := cmp.Or(e.get(ctx, e.config.Token, e.project(), &project), e.get(ctx, e.config.Token, "/personal_access_tokens/self", &token)); err != nil {
		e.needs("token", permissions, "", err)
		return
	}
	least, role := developer, "Developer"
	if e.Tag != "" {
		least, role = maintainer, "Maintainer"
	}
	problem := cmp.Or(
		when(!slices.Contains(token.Scopes, "api"), "it lacks the scope api"),
		when(max(project.Permissions.Project.Level, project.Permissions.Group.Level) < least, "its account is not a "+role+" of the project"))
	e.judge("token", permissions, "it has the scope api and at least the "+role+" role", problem, "give it the scope api, and its account the "+role+" role")
}
