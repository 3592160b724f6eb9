package pr

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/forgetest"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/rego"
	"github.com/remit/remit/test/pullcases"
)

var released = sync.OnceValue(func() Policy { return compile(os.DirFS("../../test/compat/testdata/policy")) })

// shippedWith gives the shipped policy with more lines in its remit.yaml.
func shippedWith(t *testing.T, settings string) Policy {
	policy := fstest.MapFS{}
	err := fs.WalkDir(rego.Policy, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			policy[name] = &fstest.MapFile{}
			policy[name].Data, err = fs.ReadFile(rego.Policy, name)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	policy["remit.yaml"].Data = []byte(settings)
	return compile(policy)
}

// difference gives the change that turns one whole tree into another.
func difference(before, after files) files {
	change := maps.Clone(after)
	for name := range before {
		change[name] = after[name]
	}
	return change
}

func exitCode(o *Outcome) int {
	return map[forge.State]int{forge.Success: 0, forge.Failure: 1, forge.Error: 2}[o.State()]
}

// approveAsAsked has a member of each team that the outcome names approve, and decides again.
func (p *proposal) approveAsAsked(t *testing.T, refused *Outcome) *Outcome {
	t.Helper()
	for team, member := range map[string]string{"platform": "pete", "networking": "nora"} {
		if strings.Contains(refused.Verdict(), team) {
			p.Review(member, p.number, forgetest.Approve)
		}
	}
	_, outcome := p.decide(t)
	return outcome
}

func TestEachCaseGetsItsVerdict(t *testing.T) {
	cases, err := pullcases.All()
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range cases {
		t.Run(tc.Name, func(t *testing.T) {
			t.Parallel()
			p := propose(t, forge.GitHub, tc.Before, difference(tc.Before, tc.After))
			_, outcome := p.decide(t)
			if !slices.Contains(tc.Exits, exitCode(outcome)) {
				t.Fatalf("want exit %v, got:\n%s", tc.Exits, text(outcome, report.Text))
			}
			if exitCode(outcome) == 1 {
				if approved := p.approveAsAsked(t, outcome); exitCode(approved) != 0 {
					t.Errorf("it does not pass once approved:\n%s", text(approved, report.Text))
				}
			}
		})
	}
}

const (
	deployURL  = "https://git.example.test/acme/deploy.git"
	remoteBase = "https://git.example.test/vendor/bases//shop"
	shopSpace  = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n"
	closedShop = "---\n{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed, namespace: shop}, spec: {podSelector: {}}}\n"
)

func fluxObject(kind, name, spec string) string {
	group := map[string]string{"Kustomization": "kustomize", "HelmRelease": "helm"}[kind]
	if group == "" {
		group = "source"
	}
	return fmt.Sprintf("---\n{apiVersion: %s.toolkit.fluxcd.io/v1, kind: %s, metadata: {name: %s, namespace: shop}, spec: {%s}}\n", group, kind, name, spec)
}

func bootstrap(ref string) string {
	return fluxObject("GitRepository", "flux-system", "url: '"+deployURL+"', "+ref) + applies("flux-system", "clusters/one", "")
}

func applies(name, path, more string) string {
	return fluxObject("Kustomization", name, "prune: true, path: "+path+", sourceRef: {kind: GitRepository, name: flux-system}, "+more)
}

func release(more string) string {
	return fluxObject("HelmRepository", "charts", "url: 'https://charts.example.test'") +
		fluxObject("HelmRelease", "web", "chart: {spec: {chart: web, sourceRef: {kind: HelmRepository, name: charts}}}, "+more)
}

// cluster gives a bootstrapped cluster whose Kustomization applies the folder shop, with some more files.
func cluster(more files) files {
	all := files{"clusters/one/sync.yaml": bootstrap("ref: {branch: main}"), "clusters/one/shop.yaml": applies("shop", "shop", ""), "shop/space.yaml": shopSpace + closedShop}
	maps.Copy(all, more)
	return all
}

func configMap(name, data string) string { return object("ConfigMap", name, "data: {"+data+"}") }

func encrypted(name, key, ciphertext string) string {
	return object("Secret", name, "stringData: {"+key+": 'ENC[AES256_GCM,data:"+ciphertext+",type:str]'}, sops: {mac: x}")
}

func TestAChangeToSomethingUnknownNeedsAnApproval(t *testing.T) {
	const (
		sync, unit, chart, list = "clusters/one/sync.yaml", "clusters/one/shop.yaml", "shop/web.yaml", "shop/kustomization.yaml"
		withBase                = "resources: [space.yaml, map.yaml, '" + remoteBase + "?ref=v1']\n"
		unknown                 = "unknown-change"
	)
	based := cluster(files{list: withBase + "patches: [{path: patch.yaml, target: {kind: ResourceQuota}}]", "shop/map.yaml": configMap("a", "a: b"), "shop/patch.yaml": quota("8Gi")})
	charted := cluster(files{chart: release("values: {memory: 8Gi}")})
	fromSecret := applies("shop", "shop", "postBuild: {substituteFrom: [{kind: Secret, name: vars}]}")
	external := func(key string) string {
		return "{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {name: x, namespace: shop}, spec: {target: {name: vars}, dataFrom: [{extract: {key: " + key + "}}]}}"
	}
	privileged := object("Pod", "p", "spec: {hostNetwork: '${HOST}', containers: [{name: a, resources: {limits: {cpu: 1, memory: 1Gi}, requests: {cpu: 1, memory: 1Gi}}}]}")
	application := func(source string) string {
		return "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a, namespace: argocd}, spec: {destination: {namespace: shop}, sources: [" + source + "]}}"
	}
	here := "repoURL: '" + deployURL + "'"
	argoChart := application("{repoURL: 'https://charts.example.test', chart: web, targetRevision: 1.0.0, helm: {valueFiles: [$v/values/web.yaml]}}, {" + here + ", ref: v}, {" + here + ", path: extra}")
	// Flux's bootstrap source shows which URL is this repository's.
	withArgo := func(more files) files {
		more["own.yaml"] = fluxObject("GitRepository", "flux-system", "url: '"+deployURL+"'")
		return more
	}
	instance := func(ref string) files {
		return files{"clusters/one/space.yaml": shopSpace + closedShop, sync: "{apiVersion: fluxcd.controlplane.io/v1, kind: FluxInstance, metadata: {name: flux, namespace: flux-system}, " +
			"spec: {sync: {kind: GitRepository, url: '" + deployURL + "', ref: " + ref + ", path: clusters/one}}}"}
	}
	operated := func(kind, spec string) string {
		return "{apiVersion: fluxcd.controlplane.io/v1, kind: " + kind + ", metadata: {name: pulls, namespace: shop}, spec: {" + spec + "}}"
	}
	previews := cluster(files{
		"shop/set.yaml":   operated("ResourceSet", "inputsFrom: [{name: pulls}], resources: []"),
		"shop/pulls.yaml": operated("ResourceSetInputProvider", "type: GitHubPullRequest, url: a"),
	})
	retiring := cluster(files{list: "resources: [space.yaml, q.yaml]", "shop/q.yaml": quota("64Gi")})
	for _, name := range []string{sync, unit} {
		retiring[name] = strings.ReplaceAll(retiring[name], "namespace: shop", "namespace: flux-system")
	}
	orphaning := maps.Clone(retiring)
	orphaning[unit] = strings.Replace(retiring[unit], "prune: true", "prune: true, deletionPolicy: Orphan", 1)
	broken := cluster(files{list: "resources: [space.yaml, gone.yaml]"})
	for _, tc := range []struct {
		name         string
		base, change files
		// want lists the rules that refuse it, and says lists words of the output.
		want, says string
	}{
		{"a new chart", cluster(nil), files{chart: release("")}, unknown, "it brings in the remote chart https://charts.example.test/web"},
		{"a chart's values", charted, files{chart: release("values: {memory: 500Gi}")}, unknown, "1 with an unknown effect"},
		{"a removed chart", charted, files{chart: ""}, unknown, "it removes or replaces the remote chart"},
		{"a chart's interval", charted, files{chart: release("values: {memory: 8Gi}, interval: 1h")}, "", "1 of 3 sources not fully rendered"},
		{"a chart's file moved", charted, files{chart: "", "shop/moved.yaml": release("values: {memory: 8Gi}")}, "", ""},
		{"an object beside a chart", charted, files{"shop/map.yaml": configMap("a", "a: b")}, "", "no findings in what could be rendered"},
		{"a chart's ConfigMap", cluster(files{chart: release("valuesFrom: [{kind: ConfigMap, name: v}]"), "shop/v.yaml": configMap("v", "values.yaml: 'a: 1'")}),
			files{"shop/v.yaml": configMap("v", "values.yaml: 'a: 2'")}, unknown, "1 with an unknown effect"},
		{"a chart's encrypted values", cluster(files{chart: release("valuesFrom: [{kind: Secret, name: v}]"), "shop/v.yaml": encrypted("v", "values.yaml", "a")}),
			files{"shop/v.yaml": encrypted("v", "values.yaml", "b")}, unknown, "Secret shop/v"},
		{"the ExternalSecret behind a chart's values", cluster(files{chart: release("valuesFrom: [{kind: Secret, name: vars}]"), "shop/x.yaml": external("a")}),
			files{"shop/x.yaml": external("b")}, unknown, ""},
		{"the Secret behind a chart's variable", cluster(files{unit: fromSecret, chart: release("values: {memory: '${M}'}"), "clusters/one/vars.yaml": encrypted("vars", "M", "a")}),
			files{"clusters/one/vars.yaml": encrypted("vars", "M", "b")}, unknown, ""},
		{"the Secret behind a value that a cluster rule reads", cluster(files{unit: fromSecret, "shop/p.yaml": privileged, "clusters/one/vars.yaml": encrypted("vars", "HOST", "a")}),
			files{"clusters/one/vars.yaml": encrypted("vars", "HOST", "b")}, unknown, "rule no-host-network cannot judge it"},
		{"a Secret that nothing reads", cluster(files{"shop/s.yaml": encrypted("s", "a", "a")}), files{"shop/s.yaml": encrypted("s", "a", "b")}, "", "Passed."},

		{"a base's version", based, files{list: strings.Replace(based[list], "v1", "v2", 1)}, unknown, "the remote base " + remoteBase},
		{"a patch on a base", based, files{"shop/patch.yaml": quota("500Gi")}, unknown, ""},
		{"a setting of the kustomization above a base", based, files{list: based[list] + "\nnamePrefix: x-"}, unknown, ""},
		{"a resource beside a base", based, files{"shop/map.yaml": configMap("a", "a: c")}, "", "1 judged"},
		{"a new resource beside a base", based, files{list: strings.Replace(based[list], "map.yaml", "map.yaml, b.yaml", 1), "shop/b.yaml": configMap("b", "")}, "", ""},
		{"a resource that is copied into a base",
			cluster(files{list: withBase + "replacements: [{source: {kind: ConfigMap, fieldPath: data.a}, targets: [{select: {kind: ResourceQuota}, fieldPaths: [spec.hard.memory]}]}]", "shop/map.yaml": configMap("a", "a: 8Gi")}),
			files{"shop/map.yaml": configMap("a", "a: 500Gi")}, unknown, ""},
		{"local objects replaced by a base", cluster(files{list: "resources: [space.yaml, q.yaml]", "shop/q.yaml": quota("8Gi")}),
			files{list: "resources: ['" + remoteBase + "']"}, unknown, "no longer in sight: Namespace shop, NetworkPolicy shop/closed, ResourceQuota shop/quota"},
		{"a quota removed beside a base", cluster(files{list: strings.Replace(withBase, "map", "q", 1), "shop/q.yaml": quota("8Gi")}),
			files{list: strings.Replace(withBase, " map.yaml,", "", 1), "shop/q.yaml": ""}, "memory-ceiling", ""},
		{"a Namespace whose NetworkPolicy may be in a base", based, files{"shop/map.yaml": strings.ReplaceAll(shopSpace+quota("1Gi"), "shop", "new")},
			unknown, "rule namespace-network-policy cannot judge it"},

		{"a tag named like the branch", cluster(nil), files{sync: bootstrap("ref: {tag: main}")}, unknown, "refs/tags/main"},
		{"no ref, which means master", cluster(nil), files{sync: bootstrap("")}, unknown, deployURL + "@master"},
		{"another repository for the whole cluster", cluster(nil), files{sync: strings.Replace(bootstrap("ref: {branch: main}"), "acme", "other", 1)}, unknown, "no longer in sight"},
		{"a file of a cluster that follows a tag", cluster(files{sync: bootstrap("ref: {tag: v1}")}), files{"shop/map.yaml": configMap("a", "")}, "", ""},
		{"the tag that a cluster follows", cluster(files{sync: bootstrap("ref: {tag: v1}")}), files{sync: bootstrap("ref: {tag: v2}")}, unknown, ""},
		{"the branch that a FluxInstance follows", instance("refs/heads/main"), instance("refs/heads/wip"), unknown, "wip"},
		{"the provider of a ResourceSet's inputs", previews, files{"shop/pulls.yaml": operated("ResourceSetInputProvider", "type: GitHubPullRequest, url: b")}, unknown, ""},
		{"a file that a kustomize plugin may read", cluster(files{list: "{resources: [space.yaml], generators: ['{apiVersion: viaduct.ai/v1, kind: ksops, metadata: {name: a}}']}", "shop/secret.enc.yaml": "a: 1"}),
			files{"shop/secret.enc.yaml": "a: 2"}, unknown, "the kustomize plugin ksops"},
		{"a file beside such a ResourceSet", previews, files{"shop/map.yaml": configMap("a", "")}, "", ""},
		{"a source that only something outside uses", files{"s.yaml": fluxObject("GitRepository", "apps", "url: '"+deployURL+"', ref: {branch: main}")},
			files{"s.yaml": fluxObject("GitRepository", "apps", "url: '"+deployURL+"', ref: {branch: wip}")}, unknown, "does not show what applies that"},

		{"an Application's values file", withArgo(files{"a.yaml": argoChart, "values/web.yaml": "a: 1", "extra/m.yaml": configMap("a", "")}), files{"values/web.yaml": "a: 2"}, unknown, ""},
		{"a values file, with this repository under another name", files{"a.yaml": argoChart, "values/web.yaml": "a: 1"}, files{"values/web.yaml": "a: 2"}, unknown, "another repository"},
		{"YAML that holds no object", cluster(files{"docs/a.yaml": "a: 1"}), files{"docs/a.yaml": "a: 2"}, "", "1 used by nothing"},
		{"an Application's other source", withArgo(files{"a.yaml": argoChart, "values/web.yaml": "a: 1", "extra/m.yaml": configMap("a", "")}), files{"extra/m.yaml": configMap("a", "a: b")}, "", ""},
		{"a library that Jsonnet may import", withArgo(files{"a.yaml": application("{" + here + ", path: app}"), "app/main.jsonnet": "{}", "lib/x.libsonnet": "1"}), files{"lib/x.libsonnet": "2"}, unknown, ""},

		{"a data file that Jsonnet may import", withArgo(files{"a.yaml": application("{" + here + ", path: app}"), "app/main.jsonnet": "{}", "cfg/a.json": "{}"}), files{"cfg/a.json": `{"a": 1}`}, unknown, ""},
		{"a file that a plugin may read", withArgo(files{"a.yaml": application("{" + here + ", path: app, plugin: {}}"), "app/x": "1", "envs/a.yaml": "a: 1"}), files{"envs/a.yaml": "a: 2"}, unknown, ""},
		{"a dot folder beside a plugin", withArgo(files{"a.yaml": application("{" + here + ", path: app, plugin: {}}"), "app/x": "1"}), files{".ci/a.yaml": "a: 2"}, "", ""},
		{"an Application's retries", withArgo(files{"a.yaml": argoChart, "values/web.yaml": "a: 1", "extra/m.yaml": configMap("a", "")}),
			files{"a.yaml": strings.Replace(argoChart, "spec: {", "spec: {revisionHistoryLimit: 3, syncPolicy: {retry: {limit: 2}}, ", 1)}, "", ""},
		{"the values of Applications that a forge generates", withArgo(files{"envs/eu/values.yaml": "a: 1", "a.yaml": "{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, " +
			"metadata: {name: a, namespace: argocd}, spec: {generators: [{pullRequest: {}}], template: {spec: {sources: [{chart: web, helm: {valueFiles: ['$v/envs/{{name}}/values.yaml']}}]}}}}"}),
			files{"envs/eu/values.yaml": "a: 2"}, unknown, "pullRequest generator"},
		{"values that only something outside uses", files{"lib/Chart.yaml": "{name: lib, type: library}", "lib/values-prod.yaml": "a: 1", "m.yaml": configMap("a", "")},
			files{"lib/values-prod.yaml": "a: 2"}, unknown, "no HelmRelease or Application in this repository uses"},
		{"the Secret behind a variable for another cluster",
			cluster(files{unit: strings.Replace(fromSecret, "prune", "kubeConfig: {secretRef: {name: far}}, prune", 1), "shop/p.yaml": privileged, "clusters/one/vars.yaml": encrypted("vars", "HOST", "a")}),
			files{"clusters/one/vars.yaml": encrypted("vars", "HOST", "b")}, unknown, ""},
		{"the Secret behind a variable that a ConfigMap passes on", cluster(files{
			unit:               applies("shop", "shop", "postBuild: {substituteFrom: [{kind: ConfigMap, name: passed}]}") + strings.ReplaceAll(strings.Replace(fromSecret, "name: shop,", "name: passing,", 1), "path: shop", "path: passing"),
			"passing/map.yaml": configMap("passed", "HOST: '${OUTER}'"), "shop/p.yaml": privileged, "clusters/one/vars.yaml": encrypted("vars", "OUTER", "a"),
		}), files{"clusters/one/vars.yaml": encrypted("vars", "OUTER", "b")}, unknown, ""},

		{"a file in a root that still does not build", broken, files{"shop/space.yaml": shopSpace}, "undecided", "gone.yaml"},
		{"a file that a broken kustomization never came to", cluster(files{list: "resources: [", "shop/q.yaml": quota("8Gi")}), files{"shop/q.yaml": quota("500Gi")}, "undecided", ""},
		{"a file outside a broken root", broken, files{"README.md": "x"}, "", "broken before this change"},
		{"a root that builds again", broken, files{list: "resources: [space.yaml]", "shop/space.yaml": configMap("a", "")}, unknown, "it did not build before this change"},

		{"a template that nothing applies", cluster(nil), files{"docs/app/kustomization.yaml": "resources: [a.yaml]", "docs/app/a.yaml": "apiVersion: v1\nkind: {{ kind }}x"}, "", "nothing applies docs/app/a.yaml"},
		{"a retired Kustomization and its kustomization", retiring, files{unit: ""}, "", ""},
		{"an object that a variable renames, from untouched files", files{
			"top/sync.yaml": strings.Replace(bootstrap("ref: {branch: main}"), "clusters/one", "top", 1) + applies("vars", "vars", "") +
				applies("shop", "shop", "postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}"),
			"vars/vars.yaml": configMap("vars", "KIND: ConfigMap"), "shop/q.yaml": strings.Replace(quota("64Gi"), "ResourceQuota", "'${KIND}'", 1),
		}, files{"vars/vars.yaml": configMap("vars", "KIND: ResourceQuota")}, "memory-ceiling", ""},
		{"a retired Kustomization that orphans", orphaning, files{unit: ""},
			"memory-ceiling permissive-network-policy", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			p := propose(t, forge.GitHub, tc.base, tc.change)
			facts, outcome := p.decide(t)
			output := text(outcome, report.Text) + outcome.Markdown(p.Config())
			if brief(outcome) != tc.want || !strings.Contains(output, tc.says) {
				t.Fatalf("want %q and the words %q, got %q:\n%s", tc.want, tc.says, brief(outcome), output)
			}
			if diff := cmp.Diff(text(outcome, report.SARIF), text(replay(t, p.gate.Policy, facts), report.SARIF)); diff != "" {
				t.Errorf("the replay differs:\n%s", diff)
			}
			if tc.want != unknown {
				return
			}
			if old := replay(t, released(), facts); old.Verdict() != "Refused: it needs an approval from platform." {
				t.Errorf("under the released policy:\n%s", text(old, report.Text))
			}
			approved := p.approveAsAsked(t, outcome)
			if output := text(approved, report.Text); exitCode(approved) != 0 || !strings.Contains(approved.Verdict(), "taken on trust") || !strings.Contains(output, "approved: pete") {
				t.Errorf("once approved:\n%s", output)
			}
		})
	}
}

func replay(t *testing.T, policy Policy, facts *Facts) *Outcome {
	t.Helper()
	saved, err := facts.Save(policy.Cluster)
	if err == nil {
		facts, err = ReadFacts(saved)
	}
	if err != nil {
		t.Fatal(err)
	}
	outcome, err := Decide(t.Context(), policy, facts, time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

func TestAMovedSubmoduleNeedsAnApproval(t *testing.T) {
	p := propose(t, forge.GitHub, cluster(nil), files{"README.md": "x"})
	for i, branch := range []string{"main", "topic"} {
		p.repo.Git(t, "switch", "-C", branch, "main")
		p.repo.Git(t, "update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat(fmt.Sprint(i+1), 40)+",shop/vendor")
		p.repo.Git(t, "commit", "--message", "Move the submodule")
		p.PushCommit("paula", branch, p.repo.Git(t, "rev-parse", "HEAD"))
	}
	if _, outcome := p.decide(t); brief(outcome) != "unknown-change" || !strings.Contains(text(outcome, report.Text), "it affects the git submodule shop/vendor") {
		t.Error(text(outcome, report.Text))
	}
}

func TestThePolicySaysWhoVouchesAndWhatIsAccepted(t *testing.T) {
	const accepting = "unknown: {accept: [{source: 'https://charts.example.test', reason: Reviewed each quarter.}, {source: '" + remoteBase + "', reason: Ours.}]}"
	newChart := files{"shop/web.yaml": release("")}
	for _, tc := range []struct {
		name, settings string
		change         files
		says           string
	}{
		{"a named team", "unknown: {team: networking}", newChart, "Refused: it needs an approval from networking."},
		{"the team that guards the policy", "rules: {protected-paths: {parameters: {team: sre}}}", newChart, "Refused: it needs an approval from sre."},
		{"the rules' teams", "rules: {protected-paths: {enforcement: 'off'}}", newChart, "Refused: it needs an approval from networking or platform."},
		{"an accepted source", accepting, newChart, "accepted: Reviewed each quarter."},
		{"a host that only starts alike", accepting, files{"shop/web.yaml": strings.Replace(release(""), ".test", ".test.example.com", 1)}, "Refused"},
		{"an accepted source in place of what was judged", accepting, files{"shop/kustomization.yaml": "resources: ['" + remoteBase + "']"}, "Refused"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			p := propose(t, forge.GitHub, cluster(nil), tc.change)
			p.AddTeam("sre", "sam")
			p.gate.Policy = shippedWith(t, tc.settings)
			_, outcome := p.decide(t)
			if output := text(outcome, report.Text); !strings.Contains(output, tc.says) || outcome.Refused() != strings.HasPrefix(tc.says, "Refused") {
				t.Errorf("want %q in:\n%s", tc.says, output)
			}
		})
	}
}

func TestAnotherTeamsApprovalDoesNotVouch(t *testing.T) {
	p := propose(t, forge.GitHub, cluster(nil), files{"shop/web.yaml": release("")})
	p.Review("nora", p.number, forgetest.Approve)
	if _, outcome := p.decide(t); brief(outcome) != "unknown-change" {
		t.Error(text(outcome, report.Text))
	}
}

func TestForgeRulesSeeWhatWasUnknown(t *testing.T) {
	p := propose(t, forge.GitHub, cluster(nil), files{"shop/web.yaml": release(""), "README.md": "x"})
	p.gate.Policy = compile(fstest.MapFS{"forge/r/r.rego": {Data: []byte(`# METADATA
# title: Echoes
# custom: {id: echo, fix: None.}
package remit.forge.r

violation contains {"msg": sprintf("%s %s", [source.status, source.source])} if some source in input.unknown_sources

violation contains {"msg": sprintf("%s is %s", [file.path, file.coverage])} if some file in input.changes
`)}})
	// No rule names a team, so anybody's approval vouches.
	p.Review("nora", p.number, forgetest.Approve)
	_, outcome := p.decide(t)
	var got []string
	for _, f := range outcome.Findings {
		got = append(got, f.Message)
	}
	if diff := cmp.Diff([]string{"README.md is unused", "added https://charts.example.test/web", "shop/web.yaml is unknown"}, got); diff != "" || len(outcome.Trusted) != 1 {
		t.Errorf("%s\n%s", diff, text(outcome, report.Text))
	}
}
