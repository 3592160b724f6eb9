package doctor

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/connect"
	"github.com/remit/remit/rego"
)

// replies holds a forge's answers by path, in the shapes of its documentation. Three digits are a refusal.
type replies map[string]string

func examine(t *testing.T, kind forge.Kind, answers replies) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("it sent %s %s", r.Method, r.URL)
		}
		path := regexp.MustCompile(`^/api/v\d(/repos/acme/gitops|/projects/acme/gitops)?`).ReplaceAllString(r.URL.Path, "")
		switch answer, ok := answers[path]; {
		case !ok:
			w.WriteHeader(http.StatusNotFound)
		case answer == "403":
			w.WriteHeader(http.StatusForbidden)
		default:
			fmt.Fprint(w, answer)
		}
	}))
	defer server.Close()
	client, err := connect.Open(forge.Config{Kind: kind, URL: server.URL, Repo: "acme/gitops", Token: "token"})
	if err != nil {
		t.Fatal(err)
	}
	gate := Gate{Branches: []Branch{{"main", forge.StatusNames("main", true)}}, Tag: "remit/main", Teams: []string{"platform"}}
	if kind == forge.GitHub {
		gate.AppID, gate.AppPermissions = 12, map[string]string{"contents": "write", "members": "read", "pull_requests": "write", "statuses": "write"}
	}
	var notInOrder []string
	for _, c := range Examine(t.Context(), client, gate) {
		if c.State != OK {
			notInOrder = append(notInOrder, fmt.Sprintf("%s %s", c.State, c.Name))
		}
		if (c.Fix == "") != (c.State == OK) || c.Found == "" {
			t.Errorf("a check is worded as %+v", c)
		}
	}
	return strings.Join(notInOrder, ", ")
}

type change struct {
	name    string
	replies replies
	want    string
}

func tryEach(t *testing.T, kind forge.Kind, inOrder replies, changes []change) {
	for _, tc := range changes {
		answers := maps.Clone(inOrder)
		maps.Copy(answers, tc.replies)
		if got := examine(t, kind, answers); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestGitHub(t *testing.T) {
	rules := func(check string, strict bool) string {
		return fmt.Sprintf(`[{"type": "pull_request", "ruleset_id": 1}, {"type": "required_status_checks", "ruleset_id": 1,
			"parameters": {"strict_required_status_checks_policy": %t, "required_status_checks": [%s]}}]`, strict, check)
	}
	tagRules := func(include, bypass string) string {
		return `{"name": "tag", "conditions": {"ref_name": {"include": ["` + include + `"]}}, "rules": [{"type": "update"}, {"type": "deletion"}]` + bypass + `}`
	}
	const byApp, classic = `, "bypass_actors": [{"actor_id": 12, "actor_type": "Integration"}]`, `{"protection": {"enabled": true,
		"required_status_checks": {"enforcement_level": "non_admins", "checks": [{"context": "remit", "app_id": 12}]}}}`
	tryEach(t, forge.GitHub, replies{
		"/user": "403", "/orgs/acme/teams/platform/members": `[{"id": 2, "login": "pete"}]`,
		"/branches/main": `{"protection": {"enabled": false}}`, "/rules/branches/main": rules(`{"context": "remit", "integration_id": 12}`, true),
		"/rulesets":   `[{"id": 1, "target": "branch", "enforcement": "active"}, {"id": 2, "target": "tag", "enforcement": "active"}]`,
		"/rulesets/1": `{"name": "main", "bypass_actors": []}`, "/rulesets/2": tagRules("refs/tags/remit/*", byApp),
	}, []change{
		{"all in order", nil, ""},
		{"no protection", replies{"/rules/branches/main": "[]", "/rulesets": "[]"}, "missing required status, missing who may push, missing up-to-date branches, missing protection"},
		{"any source, and behind", replies{"/rules/branches/main": rules(`{"context": "remit/main"}`, false)}, "missing who may post it, missing up-to-date branches"},
		{"a bypass", replies{"/rulesets/1": `{"bypass_actors": [{"actor_id": 5, "actor_type": "RepositoryRole"}]}`}, "missing who may bypass"},
		{"hidden bypass lists", replies{"/rulesets/1": `{}`, "/rulesets/2": tagRules("~ALL", "")}, "unknown who may bypass, unknown protection"},
		{"a star stops at a slash", replies{"/rulesets/2": tagRules("refs/tags/*", byApp)}, "missing protection"},
		{"a classic rule", replies{
			"/rules/branches/main": "[]", "/branches/main": classic,
			"/branches/main/protection": `{"required_status_checks": {"strict": true}, "required_pull_request_reviews": {}}`,
		}, "missing who may bypass"},
		{"a classic rule that is hidden", replies{"/rules/branches/main": "403", "/branches/main": classic, "/branches/main/protection": "403"},
			"unknown who may bypass, unknown who may push, unknown up-to-date branches"},
		{"an empty team", replies{"/orgs/acme/teams/platform/members": "[]"}, "missing existence"},
	})
}

func TestGitLab(t *testing.T) {
	project := func(settings string) string {
		return `{"merge_method": "ff", "forking_access_level": "disabled", "permissions": {"project_access": null, "group_access": {"access_level": 40}}, ` + settings + `}`
	}
	const pipelines = `"only_allow_merge_if_pipeline_succeeds": true`
	tryEach(t, forge.GitLab, replies{
		"": project(pipelines), "/user": `{"id": 9, "username": "bot"}`, "/personal_access_tokens/self": `{"scopes": ["api"]}`,
		"/groups/acme/platform/members": `[{"id": 2, "username": "pete", "state": "active", "access_level": 30}]`,
		"/protected_branches":           `[{"name": "main", "push_access_levels": [{"access_level": 0, "access_level_description": "No one"}]}]`,
		"/protected_tags":               `[{"name": "remit*", "create_access_levels": [{"access_level": 40, "access_level_description": "Maintainers"}]}]`,
	}, []change{
		{"all in order", nil, ""},
		{"the defaults", replies{"": project(`"merge_method": "merge", "forking_access_level": "enabled"`), "/protected_tags": "[]"},
			"missing required status, missing forks, missing up-to-date branches, missing protection"},
		{"merged results", replies{"": project(pipelines + `, "merge_pipelines_enabled": true`)}, "missing required status"},
		{"Ultimate", replies{
			"":                        project(`"only_allow_merge_if_all_status_checks_passed": true, "forking_access_level": "enabled"`),
			"/external_status_checks": `[{"name": "remit", "protected_branches": []}]`,
		}, ""},
		{"a wider rule", replies{"/protected_branches": `[{"name": "*", "push_access_levels": [{"access_level": 40, "access_level_description": "Maintainers"}]}]`}, "missing who may push"},
		{"a Developer's view", replies{"/protected_branches": "403", "/protected_tags": "403"}, "unknown who may push, unknown protection"},
		{"a token that only reads", replies{"/personal_access_tokens/self": `{"scopes": ["read_api"]}`}, "missing permissions"},
		{"a team of the gate alone", replies{"/groups/acme/platform/members": `[{"id": 9, "username": "bot", "state": "active", "access_level": 30}]`}, "missing existence"},
	})
}

func TestTheTeamsOfTheShippedPolicy(t *testing.T) {
	policy, _ := bundles.Compile(rego.Policy)
	if got := fmt.Sprint(teamsOf(policy.Bundle(bundles.GateForge), "release")); got != "[networking platform release]" {
		t.Errorf("got %s", got)
	}
}
