package bundles

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

// wantProblems checks that the problems match the patterns, one each and in order.
func wantProblems(t *testing.T, policy string, want ...string) {
	t.Helper()
	compiled, report := Compile(txtarFS(policy))
	got := problemLines(report.Problems)
	matches := func(line, pattern string) bool { return regexp.MustCompile(pattern).MatchString(line) }
	if !slices.EqualFunc(got, want, matches) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	if refused := strings.Contains(strings.Join(got, "\n"), " error "); refused != (compiled == nil) {
		t.Errorf("errors reported: %v, but policy returned: %v", refused, compiled != nil)
	}
}

func TestCompileLocatesFaultsInRules(t *testing.T) {
	const fires = `violation contains {"msg": "x"} if `
	for name, tc := range map[string]struct {
		policy string
		want   []string
	}{
		"no policy":          {"-- README.md --\n", []string{`^\. error compile: this is not a policy directory`}},
		"no rules":           {"-- remit.yaml --\n", []string{`warning metadata: this policy has no rules`}},
		"remit.yml":          {hostNetworkRule + "-- remit.yml --\n", []string{`^remit.yml error .*rename it`}},
		"misnamed folder":    {hostNetworkRule + "-- clusters/a/a.rego --\n", []string{`^clusters error .*did you mean cluster\?`}},
		"no metadata":        {"-- cluster/a/a.rego --\npackage remit.cluster.a\n" + fires + "true", []string{`^cluster/a/a.rego:1:1 error metadata: .* has no METADATA`}},
		"no fix":             {strings.Replace(hostNetworkRule, "fix:", "fixes:", 1), []string{`:1:1 error metadata: METADATA has no custom.fix`, `:6:5 warning .*did you mean fix\?`}},
		"broken metadata":    {strings.Replace(hostNetworkRule, "Fix it.", "a: b: c", 1), []string{`error metadata: METADATA cannot be read`}},
		"versioned kind":     {clusterRule("a", "apps/v1/Deployment", fires+"true"), []string{`:5:5 error metadata: "apps/v1/Deployment" is not a kind`}},
		"misspelt kind":      {clusterRule("a", "Deploymnet", fires+"true"), []string{`:5:5 warning .*did you mean Deployment\?`}},
		"duplicate id":       {hostNetworkRule + strings.ReplaceAll(hostNetworkRule, "no_host", "other"), []string{`^cluster/other_network/rule.rego:4:5 error metadata: the id no-host-network is also used`}},
		"wrong package":      {"-- cluster/a/a.rego --\npackage main\n", []string{`:1:1 error metadata: package main does not belong under cluster/`}},
		"deny for violation": {clusterRule("a", "Pod", `deny contains "x" if true`), []string{`error compile: .* defines no violation`}},
		"not a set":          {clusterRule("a", "Pod", `violation := true`), []string{`:8:1 error compile: violation must be a set`}},
		"nested violation":   {"-- cluster/a/a.rego --\npackage remit.cluster.a.b\n" + fires + "true", []string{`:2:1 error metadata: this violation rule would never run`}},
		"rego v0":            {clusterRule("a", "Pod", `violation[{"msg": "x"}] { true }`), []string{`:8:1 error compile: .*opa fmt`, `:8:1 error compile`}},
		"misspelt built-in":  {clusterRule("a", "Pod", fires+`startwith("a", "b")`), []string{`:8:36 error compile: undefined function startwith \[did you mean startswith\?`}},
		"misspelt helper": {
			clusterRule("a", "Pod", fires+`data.remit.lib.k8s.isbad`) + "-- lib/k8s.rego --\npackage remit.lib.k8s\nis_bad := true",
			[]string{`:8:36 error compile: nothing defines data.remit.lib.k8s.isbad \[did you mean data.remit.lib.k8s.is_bad\?`},
		},
		"wide import":         {clusterRule("a", "Pod", "import data.remit\n"+fires+"true"), []string{`:8:1 error compile: import data.remit is too wide`}},
		"misspelt input":      {clusterRule("a", "Pod", fires+`input.review.objet.x`), []string{`:8:36 warning compile: input.review.objet is never set \[did you mean object\?`}},
		"delete not sent":     {clusterRule("a", "Pod", fires+`input.review.operation == "DELETE"`), []string{`:8:36 warning metadata: a is not sent DELETE`}},
		"misspelt forge fact": {forgeRule("a", fires+`count(input.pr.aprovals) == 0`), []string{`:7:\d+ error compile: there is no field "aprovals" \[did you mean approvals\?`}},
		"any team":            {forgeRule("a", fires+`not input.pr.author in input.pr.teams.sre`), nil},
		"broken test":         {hostNetworkRule + "-- cluster/no_host_network/a_test.rego --\npackage t\ntest_a if nope(1)", []string{`a_test.rego:2:11 error compile: undefined function nope`}},
		"schema from a file":  {withCustom(hostNetworkRule, `parameters: {type: object, $ref: "file:///schema.json"}`), []string{`error metadata: parameters is not a valid JSON Schema`}},
		"all at once": {
			clusterRule("a", "Pod", fires+")") + clusterRule("b", "Pod", fires+"unbound") + clusterRule("c", "Pod", fires+`input.review.userInfo.username == "x"`) +
				clusterRule("d", "Pod", fires+"data.remit.lib.bad.f(1)") + "-- lib/bad.rego --\npackage remit.lib.bad\nf(x) if {\n" + "-- remit.yaml --\nrules: {a: {enforcement: warn}}\nrule: 1",
			[]string{`^cluster/a/.*:8:36 error compile`, `^cluster/b/.*:8:36 error compile`, `^cluster/c/.* error requester-identity`, `^lib/bad.rego:\d.* error compile`, `^remit.yaml:2:1 error`},
		},
	} {
		t.Run(name, func(t *testing.T) { wantProblems(t, tc.policy, tc.want...) })
	}
}

func TestCompileLocatesFaultsInSettings(t *testing.T) {
	const exemption = "exemptions:\n- {rule: max-replicas, objects: [{kind: Pod, name: a}], reason: r, expires: 2030-01-01}"
	for settings, want := range map[string]string{
		"rules:\n  max-replica: {}":                                                                   `:2:3 .*unknown rule "max-replica" \[did you mean max-replicas\?`,
		"rules:\n  max-replicas:\n    enforcment: warn":                                               `:3:5 .*unknown key "enforcment" \[did you mean enforcement\?`,
		"rules:\n  max-replicas:\n    enforcement: wran":                                              `:3:5 .*"wran" is not an enforcement \[did you mean warn\?`,
		"rules:\n  max-replicas:\n    parameters:\n      mots: 1":                                     `:4:7 .*has no parameter "mots" \[did you mean most\?`,
		"rules:\n  max-replicas:\n    parameters:\n      most: many":                                  `:4:7 .*parameter most of max-replicas: got string, want integer`,
		"rules:\n  max-replicas:\n    scope: {namespaces: shop}":                                      `:3:13 .*namespaces must be a list`,
		"rules:\n  max-replicas:\n    scope: {namespaces: []}":                                        `:3:13 .*namespaces is empty`,
		"rules:\n  max-replicas:\n    scope: {clusters: [prod]}":                                      `:3:\d+ .*unknown cluster "prod"`,
		"rules:\n  max-replicas:\n    overrides: [{enforcement: warn}]":                               `:3:\d+ .*selects nothing in particular`,
		"rules:\n  max-replicas:\n    expandWorkloads: true":                                          `:3:5 .*is for Gatekeeper Constraints`,
		"clusters: [{name: a}, {name: a}]":                                                            `:1:\d+ .*listed twice`,
		"clusters: [{name: a, roots: [../x]}]":                                                        `:1:\d+ .*outside the repository`,
		"acceptedKeys: [{key: skip}]":                                                                 `:1:\d+ .*gives no reason`,
		"acceptedKeys: [{key: 'skip-*', reason: r}]":                                                  `:1:\d+ .*does not name one key`,
		"rules: {}\nrules: {}":                                                                        `:2:1 .*rules`,
		"rules: {}\n---\nrules: {}":                                                                   `:3:1 .*second YAML document`,
		"render: {chartRepositories: [charts.example]}":                                               `:1:\d+ .*not a URL`,
		strings.Replace(exemption, "reason: r, ", "", 1):                                              `:2:\d+ .*gives no reason`,
		strings.Replace(exemption, ", expires: 2030-01-01", "", 1):                                    `:2:\d+ .*has no expiry`,
		strings.Replace(exemption, "2030-01-01", "01/02/2030", 1):                                     `:2:\d+ .*"01/02/2030" is not a date`,
		strings.Replace(exemption, "[{kind: Pod, name: a}]", "[]", 1):                                 `:2:\d+ .*names no objects`,
		strings.Replace(exemption, "rule: max-replicas", "rule: max", 1):                              `:2:4 .*unknown rule "max"`,
		strings.Replace(exemption, "kind: Pod, name: a", "kind: Pod", 1):                              `:2:\d+ .*needs a kind and a name`,
		"rules:\n  max-replicas:\n    overrides:\n    - namespaces: [a]\n      parameters: {most: x}": `:5:20 .*want integer`,
	} {
		t.Run(want, func(t *testing.T) {
			wantProblems(t, replicasRule+"-- remit.yaml --\n"+settings+"\n", "^remit.yaml"+want)
		})
	}
}

func TestARecordNeedsAnEnforcedForgeRule(t *testing.T) {
	trusting := clusterRule("trusting", "Pod", `violation contains {"msg": "x"} if {
	input.review.object.spec.hostPID
	input.review.object.metadata.annotations["approved-by"] != "security"
}`)
	declared := withCustom(trusting, "records: [{key: approved-by, guardedBy: guard}]")
	guard := forgeRule("guard", `violation contains {"msg": "x"} if count(input.pr.approvals) == 0`)
	wantProblems(t, trusting+guard, `error self-asserted-identity`)
	wantProblems(t, declared+guard)
	wantProblems(t, declared, `:7:\d+ error self-asserted-identity: .*"guard", which is no forge rule`)
	for _, weakened := range []string{"enforcement: warn", "enforcement: off", "scope: {namespaces: [a]}", "overrides: [{namespaces: [a], enforcement: audit}]"} {
		wantProblems(t, declared+guard+"-- remit.yaml --\nrules: {guard: {"+weakened+"}}", `error self-asserted-identity: .*does not deny everywhere`)
	}
}

const sharedHelpers = `-- lib/k8s.rego --
package remit.lib.k8s

# METADATA
# title: Never called
requester(review) := review.userInfo.username

clock := time.now_ns() if {
	true
} else := 0

containers(pod) := data["remit"].lib["k8s"].spec(pod).containers

spec(pod) := pod.spec

plural(n) := n > 1
-- lib/unused.rego --
package remit.lib.unused

x := http.send({"method": "GET", "url": "https://unused.invalid"})
`

var helperUsers = clusterRule("one-container", "Pod", "import data.remit.lib\n"+`violation contains {"msg": "several"} if count(lib.k8s.containers(input.review.object)) > 1`) +
	forgeRule("one-file", "import data.remit.lib.k8s as k\n"+`violation contains {"msg": "several"} if k.plural(count(input.changes))`) + sharedHelpers

func TestABundleHoldsOnlyTheHelpersThatItUses(t *testing.T) {
	policy := compileTxtar(t, helperUsers)
	for gate, want := range map[Gate][]string{
		GateCluster: {"package remit.cluster_lib.k8s", "containers(pod) := data.remit.cluster_lib[\"k8s\"].spec(pod).containers", "spec(pod) := pod.spec"},
		GateForge:   {"package remit.forge_lib.k8s", "plural(n) := n > 1"},
	} {
		files := policy.Bundle(gate).contents.Files
		lines := strings.Split(string(files["lib/k8s.rego"]), "\n")
		if len(lines) != 16 {
			t.Errorf("%s: the helper has %d lines, so they have moved", gate, len(lines))
		}
		if diff := cmp.Diff(want, slices.DeleteFunc(lines, func(l string) bool { return l == "" })); diff != "" {
			t.Errorf("%s: %s", gate, diff)
		}
		if files["lib/unused.rego"] != nil {
			t.Errorf("%s holds a helper that it does not use", gate)
		}
	}
	pod := yamlObject(t, "{apiVersion: v1, kind: Pod, spec: {containers: [{}, {}]}}")
	if !policy.Bundle(GateCluster).Review(t.Context(), Review{Object: pod}).Denied() {
		t.Error("the moved helper did not run")
	}
}

func TestRevisionFollowsContentNotEncoding(t *testing.T) {
	source := helperUsers + alwaysTemplate + constraint("Always", "a", "{}") + "-- remit.yaml --\nrules:\n  one-container:\n    enforcement: warn\n"
	revisions := func(p *Policy) [2]string {
		return [2]string{p.Bundle(GateCluster).Info().Revision, p.Bundle(GateForge).Info().Revision}
	}
	want := revisions(compileTxtar(t, source))
	for name, resave := range map[string]func([]byte) []byte{
		"again": func(b []byte) []byte { return b },
		"crlf":  func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("\n"), []byte("\r\n")) },
		"bom":   func(b []byte) []byte { return append([]byte("\ufeff"), b...) },
		"utf-16": func(b []byte) []byte {
			wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(b)
			return wide
		},
	} {
		fsys := txtarFS(source)
		for _, f := range fsys {
			f.Data = resave(f.Data)
		}
		if policy, report := Compile(fsys); policy == nil || revisions(policy) != want {
			t.Errorf("%s: another result; problems: %v", name, problemLines(report.Problems))
		}
	}
	if changed := revisions(compileTxtar(t, strings.Replace(source, "warn", "deny", 1))); changed[0] == want[0] || changed[1] != want[1] {
		t.Errorf("a cluster rule's setting changed revisions from %v to %v", want, changed)
	}
}

func TestRegoTests(t *testing.T) {
	tests := hostNetworkRule + `-- cluster/no_host_network/rule_test.rego --
package remit.cluster.no_host_network_test

import data.remit.cluster.no_host_network as rule

test_passes if count(rule.violation) == 1 with input.review.object.spec.hostNetwork as true

test_fails if {
	print("seen")
	count(rule.violation) == 1
}

test_raises if not to_number("many")

test_runs_on if count([1 | some a in numbers.range(1, 100000); some b in numbers.range(1, 100000); a + b < 0]) == 0
`
	report := compileTxtar(t, tests).Test(t.Context(), TestOptions{Budget: time.Second, Coverage: true})
	want := []string{"", "does not hold\nseen", "to_number", "ran for longer than 1s"}
	if !slices.EqualFunc(report.Results, want, func(r TestResult, want string) bool {
		return r.Passed == (want == "") && strings.Contains(r.Message, want)
	}) {
		t.Errorf("results: %+v", report.Results)
	}
	if diff := cmp.Diff([]FileCoverage{{File: "cluster/no_host_network/rule.rego", Covered: 1, Total: 1}}, report.Coverage); diff != "" {
		t.Error(diff)
	}

	online := hostNetworkRule + "-- lib/a_test.rego --\npackage a\n" + `test_calls_out if http.send({"method": "GET", "url": "https://unused.invalid"})`
	results := compileTxtar(t, online).Test(t.Context(), TestOptions{}).Results
	if len(results) != 1 || results[0].Passed || results[0].Line != 2 || !strings.Contains(results[0].Message, "without the network") {
		t.Errorf("a test that uses the network: %+v", results)
	}
}
