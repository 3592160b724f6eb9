package pr

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/connect"
	"github.com/remit/remit/internal/forge/forgetest"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/rego"
	"github.com/remit/remit/test/harness"
)

func compile(policy fs.FS) Policy {
	compiled, lint := bundles.Compile(policy)
	if compiled == nil {
		panic(report.Problems("", lint.Problems))
	}
	return Policy{Cluster: compiled.Bundle(bundles.GateCluster), Forge: compiled.Bundle(bundles.GateForge)}
}

var shipped = sync.OnceValue(func() Policy { return compile(rego.Policy) })

type files map[string]string

// proposal is a pull request by paula on a stand-in forge. An empty text deletes a file.
type proposal struct {
	*forgetest.Fake
	gate   *Gate
	repo   *harness.Repo
	number int
}

func propose(t *testing.T, kind forge.Kind, base, change files) *proposal {
	p := &proposal{Fake: forgetest.NewFake(t, kind), repo: harness.NewRepo(t)}
	p.AddTeam("platform", "pete")
	p.AddTeam("networking", "nora")
	p.push(t, "pete", "main", base)
	p.repo.Git(t, "switch", "-c", "topic")
	p.push(t, "paula", "topic", change)
	p.number = p.OpenPull("paula", "topic")
	client, err := connect.Open(p.Config())
	if err != nil {
		t.Fatal(err)
	}
	p.gate = &Gate{Client: client, Repo: gitrepo.Open(p.repo.Dir), Policy: shipped()}
	return p
}

func (p *proposal) push(t *testing.T, login, branch string, change files) {
	for name, text := range change {
		if text == "" {
			p.repo.Git(t, "rm", "-q", name)
		} else {
			p.repo.Write(t, name, text)
		}
	}
	p.PushCommit(login, branch, p.repo.Commit(t, "Change"))
}

func (p *proposal) decide(t *testing.T) (*Facts, *Outcome) {
	t.Helper()
	facts, err := p.gate.Pull(t.Context(), p.number)
	if err != nil {
		t.Fatal(err)
	}
	outcome, err := Decide(t.Context(), p.gate.Policy, facts, time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	return facts, outcome
}

// brief names each finding's rule, and marks what was not decided.
func brief(o *Outcome) string {
	var rules []string
	for _, f := range o.Findings {
		rules = append(rules, f.Rule)
	}
	if o.Undecided() {
		rules = append(rules, "undecided")
	}
	return strings.Join(slices.Compact(rules), " ")
}

func object(kind, name, rest string) string {
	version := map[string]string{"Deployment": "apps/", "NetworkPolicy": "networking.k8s.io/", "Kustomization": "kustomize.toolkit.fluxcd.io/"}[kind] + "v1"
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: shop}, %s}\n", version, kind, name, rest)
}

func quota(memory string) string {
	return object("ResourceQuota", "quota", "spec: {hard: {limits.memory: '"+memory+"'}}")
}

func deployment(replicas int, image string) string {
	return object("Deployment", "api", fmt.Sprintf("spec: {replicas: %d, template: {spec: {containers: [{name: api, image: %s}]}}}", replicas, image))
}

func TestWhatAChangeAnswersFor(t *testing.T) {
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n"
	closed := object("NetworkPolicy", "closed", "spec: {podSelector: {}}")
	secret := func(memory, other string) string {
		return object("Secret", "vars", "stringData: {MEMORY: "+memory+", OTHER: "+other+"}")
	}
	filled := files{
		"clusters/a/unit.yaml": object("Kustomization", "app", "spec: {path: app, sourceRef: {kind: GitRepository, name: flux-system}, "+
			"postBuild: {substituteFrom: [{kind: Secret, name: vars}]}}"),
		"clusters/a/vars.yaml": secret("8Gi", "hunter22"), "app/quota.yaml": quota("${MEMORY}"),
	}
	for _, tc := range []struct {
		name         string
		base, change files
		want         string
	}{
		{"a raise", files{"q.yaml": quota("8Gi")}, files{"q.yaml": quota("64Gi")}, "memory-ceiling"},
		{"a cut", files{"q.yaml": quota("128Gi")}, files{"q.yaml": quota("64Gi")}, ""},
		{"a move", files{"q.yaml": quota("64Gi")}, files{"q.yaml": "", "new/q.yaml": quota("64Gi")}, ""},
		{"a removed limit", files{"q.yaml": quota("8Gi"), "README": "x"}, files{"q.yaml": ""}, "memory-ceiling"},
		{"a second definition", files{"q.yaml": quota("8Gi")}, files{"a.yaml": quota("64Gi")}, "memory-ceiling"},
		{"another object's fault", files{"d.yaml": deployment(1, "a")}, files{"q.yaml": quota("1Gi")}, ""},
		{"an old fault, scaled", files{"d.yaml": deployment(1, "a")}, files{"d.yaml": deployment(2, "a")}, ""},
		{"an old fault in a new template", files{"d.yaml": deployment(1, "a")}, files{"d.yaml": deployment(1, "b")}, "resources-required"},
		{"the last NetworkPolicy", files{"n.yaml": namespace, "p.yaml": closed}, files{"p.yaml": ""}, "permissive-network-policy namespace-network-policy"},
		{"a whole namespace", files{"n.yaml": namespace + closed + quota("8Gi"), "README": "x"}, files{"n.yaml": ""}, ""},
		{"owners come from the base", files{"CODEOWNERS": "/a/ @acme/platform", "a/x": "1"}, files{"a/x": "2", "CODEOWNERS": ""}, "owner-approval protected-paths"},
		{"a rename out of an owned path", files{"CODEOWNERS": "/a/ @pete", "a/x": "same"}, files{"a/x": "", "b/x": "same"}, "owner-approval"},
		{"broken YAML", files{"q.yaml": quota("8Gi")}, files{"q.yaml": "apiVersion: v1\nkind: ["}, "undecided"},
		{"YAML that was broken already", files{"b.yaml": "apiVersion: v1\nkind: ["}, files{"q.yaml": quota("1Gi")}, ""},
		{"a new variable", files{"q.yaml": quota("8Gi")}, files{"q.yaml": quota("${MEMORY}")}, "memory-ceiling unknown-change"},
		{"the secret behind a variable", filled, files{"clusters/a/vars.yaml": secret("64Gi", "hunter22")}, "memory-ceiling unknown-change"},
		{"another key of that secret", filled, files{"clusters/a/vars.yaml": secret("8Gi", "hunter23")}, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			p := propose(t, forge.GitHub, tc.base, tc.change)
			facts, outcome := p.decide(t)
			if got := brief(outcome); got != tc.want {
				t.Errorf("got %q, want %q\n%s", got, tc.want, text(outcome, report.Text))
			}
			saved, err := facts.Save(p.gate.Policy.Cluster)
			if err != nil || bytes.Contains(saved, []byte("hunter2")) {
				t.Fatalf("%v\n%s", err, saved)
			}
			if facts, err = ReadFacts(append([]byte("\ufeff"), bytes.ReplaceAll(saved, []byte("\n"), []byte("\r\n"))...)); err != nil {
				t.Fatal(err)
			}
			if facts.PR.Target != "main" || facts.At.IsZero() {
				t.Errorf("the saved facts have the target %q and the time %v", facts.PR.Target, facts.At)
			}
			replay, _ := Decide(t.Context(), p.gate.Policy, facts, time.Time{})
			if diff := cmp.Diff(text(outcome, report.SARIF), text(replay, report.SARIF)); diff != "" {
				t.Errorf("the replay differs:\n%s", diff)
			}
		})
	}
}

func text(o *Outcome, format string) string {
	var out strings.Builder
	if err := o.Write(&out, format); err != nil {
		return err.Error()
	}
	return out.String()
}

func TestAnApprovalHoldsUntilThePushAfterIt(t *testing.T) {
	for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab} {
		t.Run(string(kind), func(t *testing.T) {
			p := propose(t, kind, files{"q.yaml": quota("8Gi")}, files{"q.yaml": quota("64Gi")})
			want := func(state forge.State) {
				t.Helper()
				_, outcome := p.decide(t)
				if err := outcome.Post(t.Context(), p.gate.Client, Job{}); err != nil {
					t.Fatal(err)
				}
				if got := p.Statuses(outcome.Subject.Head)[forge.StatusName]; got != string(state) || len(p.Comments(p.number)) != 1 {
					t.Fatalf("want %s and one comment, got %s and %q", state, got, p.Comments(p.number))
				}
			}
			want(forge.Failure)
			p.Review("pete", p.number, forgetest.Approve)
			want(forge.Success)
			p.push(t, "paula", "topic", files{"q.yaml": quota("65Gi")})
			want(forge.Failure)
		})
	}
}

func TestTheChangeIsJudgedAsItWouldMerge(t *testing.T) {
	p := propose(t, forge.GitHub, files{"old/x": "1\n2\n3\n4\n5\n"}, files{"old/x": "1\n2\n3\n4\nfive\n", "q.yaml": quota("1Gi")})
	p.repo.Git(t, "switch", "main")
	p.push(t, "pete", "main", files{"old/x": "", "new/x": "1\n2\n3\n4\n5\n", "CODEOWNERS": "/new/ @pete", "d.yaml": deployment(1, "a")})
	if _, outcome := p.decide(t); brief(outcome) != "owner-approval" || outcome.Objects != 1 {
		t.Error(text(outcome, report.Text))
	}
}

func TestAPushDuringTheCheckStartsItOver(t *testing.T) {
	p := propose(t, forge.GitHub, files{"q.yaml": quota("8Gi")}, files{"q.yaml": quota("9Gi")})
	push := sync.OnceFunc(func() { p.push(t, "paula", "topic", files{"q.yaml": quota("64Gi")}) })
	p.BeforeRequest(func(r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/reviews") {
			push()
		}
	})
	if _, outcome := p.decide(t); brief(outcome) != "memory-ceiling" || outcome.Subject.Head != p.repo.Git(t, "rev-parse", "HEAD") {
		t.Error(text(outcome, report.Text))
	}
}

func TestRulesThatReadTheOldObjectSeeAnUpdate(t *testing.T) {
	p := propose(t, forge.GitHub, files{"d.yaml": deployment(3, "a")}, files{"d.yaml": deployment(1, "a")})
	p.gate.Policy = compile(fstest.MapFS{"cluster/r/r.rego": {Data: []byte(`# METADATA
# title: Nothing shrinks
# custom: {id: no-shrinking, kinds: [apps/Deployment], fix: Keep the replicas.}
package remit.cluster.r

violation contains {"msg": "fewer"} if input.review.object.spec.replicas < object.get(input.review, ["oldObject", "spec", "replicas"], 0)
`)}})
	if _, outcome := p.decide(t); brief(outcome) != "no-shrinking" {
		t.Error(text(outcome, report.Text))
	}
	if asked := strings.Join(p.Requests(), "\n"); strings.Contains(asked, "teams") || strings.Contains(asked, "reviews") {
		t.Errorf("no rule reads people, yet it asked:\n%s", asked)
	}
}

func TestTextFromTheChangeStaysText(t *testing.T) {
	const name = "a`\n```\n@all [x](y)\n::error::z\n/merge.yaml"
	p := propose(t, forge.GitHub, files{"README": "x"}, files{name: object("ResourceQuota", `"@all\n::add-mask::x"`, "spec: {hard: {memory: 2Ti}}")})
	_, outcome := p.decide(t)
	inBlock := ""
	for line := range strings.Lines(outcome.Markdown(p.Config())) {
		switch fence := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(line), "text"), "diff"); {
		case inBlock == "" && strings.HasPrefix(line, "```"):
			inBlock = fence
		case inBlock != "" && fence == inBlock:
			inBlock = ""
		case inBlock == "" && strings.Contains(line, "@all") && !strings.HasPrefix(line, "**Error** in [```` a`"), strings.HasPrefix(line, "/"):
			t.Errorf("loose text: %q", line)
		}
	}
	for line := range strings.Lines(text(outcome, report.GitHub)) {
		if strings.HasPrefix(strings.TrimSpace(line), "::") && !strings.HasPrefix(line, "::error file=") {
			t.Errorf("a command got through: %q", line)
		}
	}
	var issues []struct{ Fingerprint, Severity string }
	if err := json.Unmarshal([]byte(text(outcome, report.GitLab)), &issues); err != nil || len(issues) != 2 || issues[0] == issues[1] || issues[0].Severity != "blocker" {
		t.Errorf("the Code Quality report is %v: %v", issues, err)
	}
}

func TestDetectJob(t *testing.T) {
	const actions = "GITHUB_ACTIONS=true GITHUB_SERVER_URL=https://git.example.com GITHUB_REPOSITORY=acme/fleet "
	on := func(kind forge.Kind, number int, queued string) Job {
		return Job{Kind: kind, URL: "https://git.example.com", Repo: "acme/fleet", Number: number, Queued: queued}
	}
	for _, tc := range []struct {
		env, event string
		want       Job
	}{
		{"", "", Job{}},
		{actions, `{"pull_request": {"number": 7}}`, on(forge.GitHub, 7, "")},
		{actions, `{"workflow_run": {"pull_requests": [{"number": 7}]}}`, on(forge.GitHub, 7, "")},
		{actions, `{"merge_group": {"head_sha": "abc", "head_ref": "refs/heads/gh-readonly-queue/main/pr-7-0f3"}}`, on(forge.GitHub, 7, "abc")},
		{actions + "GITHUB_SHA=abc GITHUB_REF=refs/heads/gh-readonly-queue/release/1/pr-7-0f3", `{}`, on(forge.GitHub, 7, "abc")},
		{actions, `{"workflow_run": {"head_sha": "abc"}}`, Job{Kind: forge.GitHub, URL: "https://git.example.com", Repo: "acme/fleet", Head: "abc"}},
		{actions + "GITHUB_REF=refs/heads/pr-7-0f3", `{}`, on(forge.GitHub, 0, "")},
		{actions + "GITEA_ACTIONS=true", `{"issue": {"number": 7}}`, on(forge.Gitea, 7, "")},
		{actions + "GITEA_ACTIONS=true FORGEJO_ACTIONS=true GITHUB_REF=refs/pull/7/head", "", on(forge.Forgejo, 7, "")},
		{"GITLAB_CI=true CI_SERVER_URL=https://git.example.com CI_PROJECT_PATH=fork/fleet CI_MERGE_REQUEST_PROJECT_PATH=acme/fleet CI_MERGE_REQUEST_IID=7", "", on(forge.GitLab, 7, "")},
	} {
		env := map[string]string{"GITHUB_EVENT_PATH": filepath.Join(t.TempDir(), "event.json")}
		harness.WriteFile(t, env["GITHUB_EVENT_PATH"], tc.event)
		for setting := range strings.FieldsSeq(tc.env) {
			name, value, _ := strings.Cut(setting, "=")
			env[name] = value
		}
		if got := DetectJob(func(name string) string { return env[name] }); got != tc.want {
			t.Errorf("%s %s: got %+v", tc.env, tc.event, got)
		}
	}
}
