package compile

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func policyOf(files map[string]string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, text := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return fsys
}

// ruleText gives a rule whose body is on line 5.
func ruleText(gate, id, body string) string {
	kinds := map[string]string{"cluster": "kinds: [Pod], "}[gate]
	return fmt.Sprintf("# METADATA\n# title: T\n# custom: {id: %s, %sfix: Mend it.}\npackage remit.%s.%s\nviolation contains {\"msg\": \"no\"} if %s\n", id, kinds, gate, id, body)
}

func TestABundleHoldsOnlyTheHelpersThatItsRulesReach(t *testing.T) {
	result := Policy(policyOf(map[string]string{
		"cluster/a/rule.rego":      ruleText("cluster", "a", "data.remit.lib.h.used"),
		"cluster/a/rule_test.rego": "package remit.cluster.a_test\ntest_it if data.remit.lib.h.unused",
		"forge/b/rule.rego":        ruleText("forge", "b", "count(input.pr.approvals) == 0"),
		"lib/h/h.rego":             "package remit.lib.h\nunused := true\nused if input.review.object.spec.hostPID\n",
	}))
	if len(result.Problems) > 0 || result.Rules != 2 {
		t.Fatalf("%d rules, with problems %v", result.Rules, result.Problems)
	}
	cluster, forge := result.Contents["cluster"].Files, result.Contents["forge"].Files
	if got, want := string(cluster["lib/h/h.rego"]), "package remit.cluster_lib.h\n\nused if input.review.object.spec.hostPID\n"; got != want {
		t.Errorf("the helper is %q, want %q", got, want)
	}
	if got := string(cluster["cluster/a/rule.rego"]); !strings.Contains(got, "if data.remit.cluster_lib.h.used") {
		t.Errorf("the rule is %q", got)
	}
	if forge["lib/h/h.rego"] != nil || forge["cluster/a/rule.rego"] != nil || cluster["forge/b/rule.rego"] != nil || cluster["cluster/a/rule_test.rego"] != nil {
		t.Error("a bundle holds a test, or a file of the other gate")
	}
	if helper := result.Tests.Modules["lib/h/h.rego"]; helper == nil || len(helper.Rules) != 1 || helper.Rules[0].Head.Name != "unused" {
		t.Errorf("the tests' copy of the helper is %v", helper)
	}
}

// The tests and the forge rules' types are checked beside the lint, and must still be reported as if in turn.
func TestEachFaultIsReportedOnceAndHidesNoOther(t *testing.T) {
	const test, brokenTest = "package remit.cluster.a_test\ntest_it if data.remit.cluster.a.violation", "package remit.cluster.b_test\ntest_it if missing(1)"
	for _, tc := range []struct {
		name  string
		files map[string]string
		want  []string
	}{
		{"a broken rule, and not its test",
			map[string]string{"cluster/a/rule.rego": ruleText("cluster", "a", "missing(1)"), "cluster/a/a_test.rego": test},
			[]string{"cluster/a/rule.rego:5 compile"}},
		{"a broken test beside a refused rule",
			map[string]string{"cluster/a/rule.rego": ruleText("cluster", "a", "time.now_ns() > 0"), "cluster/b/b_test.rego": brokenTest},
			[]string{"cluster/a/rule.rego:5 undecidable", "cluster/b/b_test.rego:2 compile"}},
		{"a rule that needs a function of its test",
			map[string]string{"cluster/a/rule.rego": ruleText("cluster", "a", "helper(1)"), "cluster/a/a_test.rego": "package remit.cluster.a\nhelper(_) := true"},
			[]string{"cluster/a/rule.rego:5 compile"}},
		{"a misspelt field",
			map[string]string{"forge/a/rule.rego": ruleText("forge", "a", "input.pr.approvers")},
			[]string{"forge/a/rule.rego:5 compile"}},
		{"a misspelt field, but not in a rule that the lint refuses",
			map[string]string{"forge/a/rule.rego": ruleText("forge", "a", "input.pr.approvers"), "forge/b/rule.rego": ruleText("forge", "b", "time.now_ns() > input.pr.opened")},
			[]string{"forge/a/rule.rego:5 compile", "forge/b/rule.rego:5 undecidable"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			result := Policy(policyOf(tc.files))
			var got []string
			for _, p := range result.Problems {
				got = append(got, fmt.Sprintf("%s:%d %s", p.File, p.Line, p.Check))
			}
			if !slices.Equal(got, tc.want) || result.Contents != nil {
				t.Errorf("got %v and %d bundles, want %v and none", got, len(result.Contents), tc.want)
			}
		})
	}
}

func TestTheDigestCoversWhatIsReadAndNothingElse(t *testing.T) {
	digest := func(files map[string]string) string { return string(Read(policyOf(files)).Digest()) }
	plain := digest(map[string]string{"lib/a.rego": "a\nb"})
	if digest(map[string]string{"lib/a.rego": "a\nb", "README.md": "Notes.", "lib/.hidden.rego": ""}) != plain {
		t.Error("a file that is not read changes the digest")
	}
	for _, other := range []map[string]string{{"lib/a.rego": "a\nc"}, {"lib/b.rego": "a\nb"}, {"lib/a.rego": "a\nb", "remit.yml": ""}} {
		if digest(other) == plain {
			t.Errorf("%v has the same digest", other)
		}
	}
}
