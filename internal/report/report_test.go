package report

import (
	"encoding/json"
	"encoding/xml"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
)

func hostNetwork() Finding {
	return From(bundles.Finding{
		Rule: "no-host-network", Enforcement: bundles.Deny, Message: "hostNetwork is true", Fix: "Remove hostNetwork.",
		Field: "spec.hostNetwork", Object: bundles.ObjectRef{Kind: "Pod", Namespace: "shop", Name: "api"}, File: "my apps/a,b.yaml", Line: 21,
	})
}

func written(t *testing.T, r *Result, format string) string {
	t.Helper()
	var b strings.Builder
	if err := r.Write(&b, format); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestText(t *testing.T) {
	staging, production, audit, exempt := hostNetwork(), hostNetwork(), hostNetwork(), hostNetwork()
	staging.Cluster, production.Cluster = "staging", "production"
	exempt.Exemption = &Exemption{Reason: "migration", Expires: time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)}
	audit.Level, audit.Enforcement, audit.Exemption, audit.Fix = diag.Warning, bundles.Audit, exempt.Exemption, "Write:\n  hostNetwork: false"
	r := &Result{
		Checked: 4, Skipped: 2, Findings: []Finding{staging, audit, production}, Exempted: []Finding{exempt, exempt},
		Unchecked: []Finding{{Level: diag.Warning, Message: "chart x is not listed", Fix: "List it."}},
	}
	equal(t, written(t, r, Text), `my apps/a,b.yaml:21: error: Pod shop/api breaks rule no-host-network
  field:   spec.hostNetwork
  problem: hostNetwork is true
  fix:     Remove hostNetwork.
  cluster: staging, production

my apps/a,b.yaml:21: warning: Pod shop/api breaks rule no-host-network (audit only)
  field:   spec.hostNetwork
  problem: hostNetwork is true
  fix:     Write:
             hostNetwork: false
  note:    its exemption expired at 2030-01-02 00:00 UTC (migration)

not checked: chart x is not listed
  fix: List it.

my apps/a,b.yaml:21: exempt: Pod shop/api from rule no-host-network until 2030-01-02 00:00 UTC (migration)

Checked 4 objects: 2 errors, 1 warning, 2 exempted, 1 not checked. Skipped 2 documents that are not Kubernetes objects.
`)
	if !r.Refused() || r.Undecided() {
		t.Errorf("Refused = %v, Undecided = %v", r.Refused(), r.Undecided())
	}
}

func TestCompact(t *testing.T) {
	f := hostNetwork()
	equal(t, Compact(f), "Pod shop/api breaks rule no-host-network at spec.hostNetwork: hostNetwork is true. Fix: Remove hostNetwork.")
	f.Message = "a\n\tb" + strings.Repeat("é", 9000)
	if got := Compact(f); strings.ContainsAny(got, "\n\t") || len(got) > 700 || !strings.HasSuffix(got, "é… Fix: Remove hostNetwork.") {
		t.Errorf("a long message gives %q", got)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const hostile = "::x\x1b[2J\r\u009b\u202e\x7f\xff##[group]\n ::error::y]]>"
	f := Finding{Rule: hostile, Level: diag.Error, Message: hostile, Fix: hostile, Field: hostile, Cluster: hostile, Object: Object{Kind: hostile}}
	f.File, f.Exemption = hostile, &Exemption{Reason: hostile}
	r := &Result{
		Findings: []Finding{f}, Unchecked: []Finding{f}, Exempted: []Finding{f}, Passed: []Subject{{File: hostile, Object: f.Object}},
		Faults: []diag.Fault{{Position: f.Position, Message: hostile, Hint: hostile}},
	}
	l := Lint{Problems: []diag.Problem{{
		Position: f.Position, Level: diag.Error, Rule: hostile, Message: hostile, Why: hostile, Hint: hostile, Source: hostile,
		Chain: []diag.Hop{{Position: f.Position, Note: hostile}},
	}}}
	for _, format := range []string{Text, JSON, SARIF, JUnit, GitHub} {
		var b strings.Builder
		b.WriteString(written(t, r, format))
		WriteFaults(&b, r.Faults)
		if err := l.Write(&b, format); err != nil && format != JUnit {
			t.Fatal(err)
		}
		for line := range strings.Lines(b.String()) {
			command := strings.HasPrefix(strings.TrimSpace(line), "::") && (format != GitHub || !strings.HasPrefix(line, "::error file="))
			if command || strings.ContainsAny(line, "\x1b\r\u009b\u202e\x7f") || strings.Contains(line, "##[") {
				t.Errorf("%s prints %q", format, line)
			}
		}
	}
	var back Result
	if err := json.Unmarshal([]byte(written(t, r, JSON)), &back); err != nil {
		t.Fatal(err)
	}
	equal(t, back.Findings[0].Message, strings.ToValidUTF8(hostile, "\uFFFD"))
}

func TestJSONHasNoNulls(t *testing.T) {
	equal(t, strings.Join(strings.Fields(written(t, &Result{}, JSON)), ""),
		`{"checked":0,"skipped":0,"findings":[],"exempted":[],"unchecked":[],"errors":[]}`)
	if got := written(t, &Result{}, SARIF); strings.Contains(got, "null") {
		t.Errorf("SARIF has a null:\n%s", got)
	}
}

func TestGitHub(t *testing.T) {
	f := hostNetwork()
	f.Field, f.Fix = "", "100%"
	equal(t, written(t, &Result{Checked: 1, Findings: []Finding{f}}, GitHub),
		"::error file=my apps/a%2Cb.yaml,line=21,title=no-host-network::Pod shop/api breaks rule no-host-network"+
			"%0A  problem: hostNetwork is true%0A  fix:     100%25\nChecked 1 object: 1 error.\n")
}

func TestEverySARIFResultHasALocation(t *testing.T) {
	var log sarifLog
	r := &Result{Findings: []Finding{{Rule: "two-approvals", Level: diag.Error}}, Faults: []diag.Fault{{Message: "no file"}}}
	if err := json.Unmarshal([]byte(written(t, r, SARIF)), &log); err != nil || len(log.Runs[0].Results) != 2 {
		t.Fatalf("got %+v, %v", log, err)
	}
	for _, result := range log.Runs[0].Results {
		if len(result.Locations) != 1 || result.Locations[0].Physical.Artifact.URI != "." {
			t.Errorf("%s is at %+v", result.RuleID, result.Locations)
		}
	}
}

func TestSARIF(t *testing.T) {
	var log sarifLog
	r := &Result{Findings: []Finding{hostNetwork(), hostNetwork()}, Faults: []diag.Fault{{Message: "no object"}}}
	if err := json.Unmarshal([]byte(written(t, r, SARIF)), &log); err != nil {
		t.Fatal(err)
	}
	run := log.Runs[0]
	at := run.Results[1].Locations[0].Physical
	if len(run.Tool.Driver.Rules) != 2 || run.Results[2].RuleIndex != 1 || run.Invocations[0].ExecutionSuccessful ||
		at.Artifact.URI != "my%20apps/a,b.yaml" || at.Region.StartLine != 21 {
		t.Errorf("got %+v", run)
	}
}

func TestJUnit(t *testing.T) {
	r := &Result{
		Findings: []Finding{hostNetwork(), hostNetwork()}, Exempted: []Finding{hostNetwork()},
		Faults: []diag.Fault{{Message: "broken"}}, Passed: []Subject{{File: "b.yaml", Object: Object{Kind: "Pod", Name: "b"}}},
	}
	var got junitSuites
	if err := xml.Unmarshal([]byte(written(t, r, JUnit)), &got); err != nil {
		t.Fatal(err)
	}
	if want := (junitCounts{Name: "remit", Tests: 5, Failures: 2, Errors: 1, Skipped: 1}); got.junitCounts != want {
		t.Errorf("counts = %+v, want %+v", got.junitCounts, want)
	}
	equal(t, got.Suite.Cases[1].Name, "Pod shop/api no-host-network spec.hostNetwork (2)")
}

func TestLint(t *testing.T) {
	at := diag.Position{File: "lib/who.rego", Line: 12, Column: 7}
	l := Lint{Dir: "./policy", Rules: 2, Problems: []diag.Problem{{
		Position: at, Check: diag.CheckRequesterIdentity, Level: diag.Error, Rule: "admins", Message: "reads the requester",
		Source: "\té := input.review.userInfo", Why: "it is always the reconciler", Hint: "write a forge rule",
		Chain: []diag.Hop{{Position: diag.Position{File: "cluster/a/rule.rego", Line: 3}, Note: "calls who"}, {Position: at, Note: "reads it"}},
	}, {Position: diag.Position{File: "cluster/sync.yaml"}, Check: diag.CheckCompile, Level: diag.Notice, Message: "skipped"}}}
	var text, data strings.Builder
	if err := l.Write(&text, Text); err != nil {
		t.Fatal(err)
	}
	equal(t, text.String(), `policy/lib/who.rego:12:7: error: reads the requester [requester-identity]
  12 |     é := input.review.userInfo
     |          ^
  rule:  admins
  chain: policy/cluster/a/rule.rego:3: calls who
         policy/lib/who.rego:12:7: reads it
  why:   it is always the reconciler
  hint:  write a forge rule

policy/cluster/sync.yaml: notice: skipped [compile]

Linted 2 rules: 1 error, 1 notice.
`)
	var got lintObject
	if err := l.Write(&data, JSON); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal([]byte(data.String()), &got); err != nil {
		t.Fatal(err)
	}
	if got.Checked != 2 || len(got.Findings) != 1 || got.Findings[0].Rule != "requester-identity" || got.Findings[0].File != "policy/lib/who.rego" {
		t.Errorf("got %+v", got)
	}
}
