//go:build e2e

package agent

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
)

// reportSchema has the fields of wgpolicyk8s.io/v1alpha2 and openreports.io/v1alpha1
// that the agent writes. Server-side apply refuses any other.
const reportSchema = `{type: object, properties: {
  summary: {type: object, properties: {pass: {type: integer}, fail: {type: integer}, warn: {type: integer}, error: {type: integer}, skip: {type: integer}}},
  results: {type: array, items: {type: object, required: [policy], properties: {
    source: {type: string}, policy: {type: string}, message: {type: string},
    result: {type: string, enum: [pass, fail, warn, error, skip]},
    properties: {type: object, additionalProperties: {type: string}},
    resources: {type: array, items: {type: object, properties: {apiVersion: {type: string}, kind: {type: string}, namespace: {type: string}, name: {type: string}}}}}}}}}`

var reportPaths = []string{
	"/apis/wgpolicyk8s.io/v1alpha2/namespaces/stored/policyreports/remit",
	"/apis/openreports.io/v1alpha1/namespaces/stored/reports/remit",
}

// audited waits for a complete audit that began after now, and returns the workloads and rules that it found in a namespace.
func audited(t *testing.T, in *inbox, namespace string) string {
	t.Helper()
	now := time.Now()
	last := in.await(t, "an audit", func(e api.Event) bool { return e.Audit != nil && e.Audit.Summary != nil && e.Audit.Started.After(now) }).Audit
	if !last.Summary.Complete {
		t.Fatalf("the audit is not complete: %v", last.Summary.Problems)
	}
	var found []string
	for _, page := range in.events(func(e api.Event) bool { return e.Audit != nil && e.Audit.Run == last.Run }) {
		for _, result := range page.Audit.Results {
			if result.Workload.Namespace != namespace && result.Workload.Name != namespace {
				continue
			}
			for _, v := range result.Violations {
				found = append(found, result.Workload.String()+" "+v.Rule)
			}
			for _, rule := range result.Undecided {
				found = append(found, result.Workload.String()+" "+rule+"?")
			}
		}
	}
	slices.Sort(found)
	return strings.Join(found, ", ")
}

func audit(t *testing.T, w *world) {
	w.openNamespace(t, "stored")
	old := strings.Replace(deployment("stored", "old", "hostNetwork: true"), "replicas: 1", "replicas: 3", 1)
	w.admin.apply(old).passes(t)
	w.admin.apply(labelled(deployment("stored", "fine", ""), "later")).passes(t)
	w.awaitPods(t, "stored", 4)
	dir, in := shipped(t, t.TempDir()), newInbox(t)

	t.Log("a new bundle is audited at once")
	hourly := w.start(t, "--policy", dir, in.flag(), "--audit-interval", "1h")
	in.await(t, "the first audit", func(e api.Event) bool { return e.Audit != nil })
	bans("later", "[apps/Deployment]", "").in(t, dir)
	files{"remit.yaml": "rules: {later: {enforcement: audit}}"}.in(t, dir)
	in.await(t, "the next", func(e api.Event) bool {
		return e.Audit != nil && e.Audit.Summary != nil && slices.Contains(e.Audit.Summary.Rules, "later")
	})
	w.admin.try(labelled(deployment("stored", "new", ""), "later")).passes(t)

	t.Log("only the leader audits, and the other replica takes over")
	often := w.start(t, "--policy", dir, in.flag(), "--audit-interval", "1s", "--webhook-url", hourly.URL)
	if metric(t, hourly, "leader") != 1 || metric(t, often, "leader") != 0 || strings.Contains(often.Log(), "audit done") {
		t.Errorf("want the first replica to lead; the second logged:\n%s", often.Log())
	}
	hourly.Stop()
	awaitMetric(t, often, "leader", 1)

	t.Log("a workload is reported once, and a young namespace is left undecided")
	want := "Deployment stored/fine later, Deployment stored/old no-host-network, Namespace stored namespace-network-policy?"
	if got := audited(t, in, "stored"); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}

	t.Log("reports are written once their CRDs are there")
	w.InstallCRDs(t, stream(definition("wgpolicyk8s.io", "v1alpha2", "PolicyReport", "policyreports", "Namespaced", reportSchema),
		definition("wgpolicyk8s.io", "v1alpha2", "ClusterPolicyReport", "clusterpolicyreports", "Cluster", reportSchema),
		definition("openreports.io", "v1alpha1", "Report", "reports", "Namespaced", reportSchema),
		definition("openreports.io", "v1alpha1", "ClusterReport", "clusterreports", "Cluster", reportSchema)))
	for _, path := range reportPaths {
		harness.Eventually(t, path, func() error {
			return lacking(w.admin.get(path).text, `"summary":{"error":0,"fail":1,"warn":1}`, `"policy":"no-host-network"`, `"field":"spec.template.spec.hostNetwork"`)
		})
	}
	if metric(t, often, `problem{component="policy-reports"}`) != 0 {
		t.Errorf("a report was not written:\n%s", often.Log())
	}

	t.Log("and go when the namespace is clean")
	w.admin.delete("/apis/apps/v1/namespaces/stored/deployments").passes(t)
	w.admin.apply(networkPolicy("stored")).passes(t)
	w.awaitPods(t, "stored", 0)
	for _, path := range reportPaths {
		harness.Eventually(t, path+" to go", func() error { return lacking(w.admin.get(path).message(), "not found") })
	}
	harness.Eventually(t, "a clean audit", func() error { return lacking("["+audited(t, in, "stored")+"]", "[]") })
}

func queue(t *testing.T, w *world) {
	in := newInbox(t)
	in.down.Store(true)
	dir := policy(t, bans("one", "[ConfigMap]", ""), bans("soft", "[ConfigMap]", ""), files{"remit.yaml": "rules: {soft: {enforcement: warn}}"})
	agent := w.start(t, "--policy", dir, in.flag(), "--audit-interval", "0")

	for range 5 {
		w.admin.apply(labelled(configMap("default", "real"), "one")).denied(t)
	}
	w.admin.try(labelled(configMap("default", "rehearsed"), "one")).denied(t)
	w.admin.try(labelled(configMap("default", "warned"), "soft")).warns(t, "breaks rule soft")
	agent.AwaitLog(t, "default/warned")
	awaitMetric(t, agent, "queue_depth", 3)
	awaitMetric(t, agent, `problem{component="reports"}`, 1)
	// Units of other stories are queued too, so the depth does not show that the last of these is on disk.
	w.admin.try(labelled(configMap("default", "last"), "one")).denied(t)
	agent.AwaitLog(t, "default/last")

	agent.Kill()
	agent.Restart(t)
	in.down.Store(false)
	in.await(t, "the warning", about("ConfigMap default/warned"))
	var got []string
	for _, event := range in.events(func(e api.Event) bool { return e.Admission != nil && e.Admission.Object.Name != "last" }) {
		e := event.Admission
		got = append(got, fmt.Sprintf("%s by %s: denied %t, rehearsal %t", e.Object.Name, e.Requester.Username, e.Denied, e.Rehearsal()))
	}
	want := []string{"real by admin: denied true, rehearsal false", "rehearsed by admin: denied true, rehearsal true", "warned by admin: denied false, rehearsal true"}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if report := in.all()[0]; report.Cluster != "test" || report.Agent.Policy.Revision == "" || metric(t, agent, "events_dropped_total") != 0 {
		t.Errorf("got %s", asJSON(report.Agent))
	}
}
