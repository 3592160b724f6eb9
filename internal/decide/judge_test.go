package decide

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/yamldoc"
)

var now = time.Date(2030, 6, 1, 12, 0, 0, 0, time.UTC)

func rule(id, kinds, metadata, body string) string {
	return fmt.Sprintf("# METADATA\n# title: Title of %[1]s\n# custom:\n#   id: %[1]s\n#   kinds: %[2]s\n#   fix: Fix it.\n#   %[3]s\npackage remit.cluster.%[1]s\n\n%[4]s\n",
		id, kinds, metadata, body)
}

var testFiles = map[string]string{
	"remit.yaml": `exemptions:
- {rule: strict, objects: [{kind: Deployment, name: excused}], reason: test, expires: 2031-01-01}
`,
	"cluster/strict/rule.rego": rule("strict", "[Pod]", "admission: {allowExisting: false}",
		`violation contains {"msg": "hostPID", "path": ["spec", "hostPID"]} if input.review.object.spec.hostPID`),
	"cluster/team/rule.rego": rule("team", "[Pod]", "",
		`violation contains {"msg": sprintf("%s is banned", [input.review.name]), "path": ["metadata", "labels"]} if input.review.object.metadata.labels.banned`),
	"cluster/ports/rule.rego": rule("ports", "[Service]", "",
		`violation contains {"msg": "low", "path": ["spec", "ports", i, "port"]} if input.review.object.spec.ports[i].port < 100`),
	"cluster/parse/rule.rego": rule("parse", "[ConfigMap]", "",
		`violation contains {"msg": "big"} if to_number(input.review.object.data.size) > 9`),
	"cluster/leak/rule.rego": rule("leak", "[Secret]", "",
		`violation contains {"msg": upper(base64.decode(input.review.object.data.key))}`),
	"cluster/notes/rule.rego": rule("notes", "[Secret]", "",
		`violation contains {"msg": sprintf("%v", [input.review.object.metadata.annotations])} if input.review.object.metadata.annotations.x`),
}

func newJudge(t *testing.T, options Options) *Judge {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../../rego")); err != nil {
		t.Fatal(err)
	}
	for name, content := range testFiles {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	policy, report := bundles.Compile(os.DirFS(dir))
	if policy == nil {
		t.Fatalf("%+v", report.Problems)
	}
	options.RuleBudget, options.DenyingSince = time.Minute, map[string]time.Time{"namespace-network-policy": now.Add(-time.Hour)}
	options.Inventory = bundles.NewInventory(object(t, "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: all, namespace: shop}}"))
	return New(policy.Bundle(bundles.GateCluster), options)
}

func object(t *testing.T, text string) bundles.Object {
	t.Helper()
	documents, err := yamldoc.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	if len(documents) == 0 {
		return nil
	}
	return documents[0].Value.(map[string]any)
}

// cluster answers lookups from the given objects.
func cluster(t *testing.T, live ...string) func(context.Context, schema.GroupVersionResource, string, string) (bundles.Object, error) {
	return func(_ context.Context, resource schema.GroupVersionResource, _, name string) (bundles.Object, error) {
		for _, text := range live {
			if o := object(t, text); strings.ToLower(o.Text("kind"))+"s" == resource.Resource && o.Ref().Name == name {
				return o, nil
			}
		}
		return nil, nil
	}
}

const (
	limits     = "resources: {requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 1, memory: 1Gi}}"
	app        = "{name: app, image: api, " + limits + "}"
	privileged = "{name: app, image: api, securityContext: {privileged: true}, " + limits + "}"
	sidecar    = "{name: proxy, image: proxy, " + limits + "}"
	hostNet    = "hostNetwork: true, containers: [" + app + "]"
	hostPID    = "hostPID: true, containers: [" + app + "]"
)

func ownedBy(kind, name string) string {
	version := map[bool]string{true: "batch/v1", false: "apps/v1"}[strings.HasSuffix(kind, "Job")]
	return fmt.Sprintf("ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: uid-%[3]s, controller: true}]", version, kind, name)
}

func made(kind, name, metadata, spec string) string {
	version, template := "apps/v1", "{template: {spec: {"+spec+"}}}"
	switch kind {
	case "Pod":
		version, template = "v1", "{"+spec+"}"
	case "Job":
		version = "batch/v1"
	case "CronJob":
		version, template = "batch/v1", "{jobTemplate: {spec: "+template+"}}"
	}
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: shop, uid: uid-%[3]s, %s}, spec: %s}", version, kind, name, metadata, template)
}

func summary(outcome Outcome) string {
	var words []string
	for _, f := range outcome.Findings {
		words = append(words, strings.TrimSuffix(f.Rule+":"+string(f.Allowance), ":"))
	}
	for _, f := range outcome.Exempted {
		words = append(words, f.Rule+":exempt")
	}
	return strings.Join(words, " ")
}

func admit(t *testing.T, j *Judge, old, updated string, live ...string) Outcome {
	t.Helper()
	review := bundles.Review{Object: object(t, updated), OldObject: object(t, old), Operation: "CREATE", Now: now}
	if review.Ref = review.Object.Ref(); old != "" {
		review.Operation = "UPDATE"
	}
	outcome, err := j.Admit(t.Context(), cluster(t, live...), review)
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

func TestUpdates(t *testing.T) {
	j := newJudge(t, Options{})
	service := func(ports string) string {
		return "{apiVersion: v1, kind: Service, metadata: {name: s, namespace: shop}, spec: {ports: [" + ports + "]}}"
	}
	config := func(data string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: shop}, data: {" + data + "}}"
	}
	legacy, strict := made("Deployment", "api", "", hostNet), made("Deployment", "api", "", hostPID)
	for _, tc := range []struct{ name, old, updated, want string }{
		{"a create is denied", "", legacy, "no-host-network"},
		{"re-applying passes", legacy, legacy, "no-host-network:existing"},
		{"a change outside the template passes", legacy, made("Deployment", "api", "labels: {a: b}", hostNet), "no-host-network:existing"},
		{"a changed template is a create", legacy, strings.Replace(legacy, "image: api", "image: v2", 1), "no-host-network"},
		{"so is a Pod's new image", made("Pod", "p", "", hostNet), made("Pod", "p", "", strings.Replace(hostNet, "image: api", "image: v2", 1)), "no-host-network"},
		{"a privileged debugger is new", made("Pod", "p", "", hostNet), made("Pod", "p", "", hostNet+", ephemeralContainers: ["+privileged+"]"), "no-host-network:existing no-privileged"},
		{"a rule can opt out", strict, strict, "strict"},
		{"but a finalizer still comes off", made("Pod", "p", "finalizers: [job]", hostPID), made("Pod", "p", "", hostPID), "strict:existing"},
		{"unless more changes with it", made("Pod", "p", "finalizers: [job]", hostPID), made("Pod", "p", "labels: {a: b}", hostPID), "strict"},
		{"list items count by name", service("{name: a, port: 80}"), service("{name: b, port: 800}, {name: a, port: 80}"), "ports:existing"},
		{"another item is new", service("{name: a, port: 80}"), service("{name: b, port: 80}"), "ports"},
		{"another value is new", service("{name: a, port: 80}"), service("{name: a, port: 22}"), "ports"},
		{"a second of the same is new", service("{port: 80}"), service("{port: 80}, {port: 80}"), "ports:existing ports"},
		{"a rule that fails lets nothing change", config("size: x"), config("size: x, more: z"), "parse"},
		{"but freezes nothing", config("size: x"), config("size: x"), "parse:existing"},
	} {
		if got := summary(admit(t, j, tc.old, tc.updated)); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
	if got := summary(admit(t, newJudge(t, Options{FailOpen: true}), "", config("size: x"))); got != "parse:fail-open" {
		t.Errorf("failing open: got %q", got)
	}
}

func TestOwners(t *testing.T) {
	j := newJudge(t, Options{})
	pod := func(spec string) string { return made("Pod", "api-1-x", ownedBy("ReplicaSet", "api-1"), spec) }
	set := func(spec string) []string { return []string{made("ReplicaSet", "api-1", "", spec)} }
	chain := func(top, spec string) []string {
		return []string{made("ReplicaSet", "api-1", ownedBy("Deployment", top), hostPID), made("Deployment", top, "", spec)}
	}
	banned := strings.Replace(set("containers: [" + app + "]")[0], "template: {", "template: {metadata: {labels: {banned: 'yes'}}, ", 1)
	for _, tc := range []struct {
		name, object string
		live         []string
		want         string
	}{
		{"a Pod of its ReplicaSet", pod(hostNet), set(hostNet), "no-host-network:owner"},
		{"a Job of its CronJob", made("Job", "j", ownedBy("CronJob", "c"), hostNet), []string{made("CronJob", "c", "", hostNet)}, "no-host-network:owner"},
		{"an owner that does not exist", pod(hostNet), nil, "no-host-network"},
		{"a namesake of the owner", pod(hostNet), []string{strings.Replace(set(hostNet)[0], "uid-", "other-", 1)}, "no-host-network"},
		{"an owner without the violation", pod(hostNet), set("containers: [" + app + "]"), "no-host-network"},
		{"another image", pod(strings.Replace(hostNet, "image: api", "image: shell", 1)), set(hostNet), "no-host-network"},
		{"an added command", pod(strings.Replace(hostNet, "image: api", "image: api, command: [sh]", 1)), set(hostNet), "no-host-network"},
		{"a violation of its own", pod("hostNetwork: true, containers: [" + privileged + "]"), set(hostNet), "no-host-network:owner no-privileged"},
		{"an added container gets no host network", pod("hostNetwork: true, containers: [" + app + ", " + sidecar + "]"), set(hostNet), "no-host-network"},
		{"an injected sidecar is otherwise fine", pod("containers: [" + sidecar + ", " + privileged + "]"), set("containers: [" + privileged + "]"), "no-privileged:owner"},
		{"requests filled in from limits", pod("containers: [{name: app, image: api, resources: {limits: {cpu: 1}, requests: {cpu: 1}}}]"),
			set("containers: [{name: app, image: api, resources: {limits: {cpu: 1}}}]"), "resources-required:owner"},
		{"a LimitRange fills in some", pod("containers: [{name: app, image: api, resources: {limits: {cpu: 1}, requests: {cpu: 1, memory: 1}}}]"),
			set("containers: [{name: app, image: api, resources: {}}]"), "resources-required:owner"},
		{"labels that the controller adds", made("Pod", "api-1-x", ownedBy("ReplicaSet", "api-1")+", labels: {banned: 'yes', hash: x}", "containers: ["+app+"]"),
			[]string{banned}, "team:owner"},
		{"a rule can opt out", pod(hostPID), chain("api", hostPID), "strict"},
		{"an exemption covers what the workload owns", pod(hostPID), chain("excused", hostPID), "strict:exempt"},
		{"and not what only claims so", pod(hostPID), chain("excused", "hostPID: true, containers: ["+sidecar+"]"), "strict"},
	} {
		if got := summary(admit(t, j, "", tc.object, tc.live...)); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestAFailedLookupIsNoVerdict(t *testing.T) {
	down := errors.New("the API server is away")
	get := func(context.Context, schema.GroupVersionResource, string, string) (bundles.Object, error) {
		return nil, down
	}
	pod := object(t, made("Pod", "p", ownedBy("ReplicaSet", "api-1"), hostNet))
	if _, err := newJudge(t, Options{}).Admit(t.Context(), get, bundles.Review{Object: pod, Operation: "CREATE"}); !errors.Is(err, down) {
		t.Errorf("got %v, want the lookup's error", err)
	}
}

func namespace(age time.Duration) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: open, creationTimestamp: %q}}", now.Add(-age).Format(time.RFC3339))
}

func TestNetworkPolicyIsAskedOfPodsAndByAudit(t *testing.T) {
	j := newJudge(t, Options{})
	open := func(kind string) string {
		return strings.Replace(made(kind, "x", "", "containers: ["+app+"]"), "shop", "open", 1)
	}
	for _, tc := range []struct{ object, namespace, want string }{
		{namespace(0), namespace(0), ""},
		{open("Deployment"), namespace(0), ""},
		{open("Pod"), namespace(time.Hour), "namespace-network-policy"},
		{open("Pod"), namespace(time.Hour + time.Second), "namespace-network-policy:older-namespace"},
	} {
		if got := summary(admit(t, j, "", tc.object, tc.namespace)); got != tc.want {
			t.Errorf("%s in %s: got %q, want %q", tc.object, tc.namespace, got, tc.want)
		}
	}
	for age, want := range map[time.Duration]string{time.Minute: "[namespace-network-policy]", time.Hour: "namespace-network-policy[]"} {
		outcome, undecided, err := j.Audit(t.Context(), cluster(t), object(t, namespace(age)), now)
		if got := fmt.Sprint(summary(outcome), undecided); got != want || err != nil {
			t.Errorf("auditing a namespace aged %s: got %q, %v, want %q", age, got, err, want)
		}
	}
}

func TestAPodIsTracedToItsWorkload(t *testing.T) {
	j := newJudge(t, Options{})
	live := []string{made("ReplicaSet", "api-1", ownedBy("Deployment", "api"), "containers: ["+app+"]"), made("Deployment", "api", "", "containers: ["+app+"]")}
	injected := strings.Replace(privileged, "name: app", "name: proxy", 1)
	outcome := admit(t, j, "", made("Pod", "api-1-x7k2p", "generateName: api-1-, "+ownedBy("ReplicaSet", "api-1"), "containers: ["+injected+", "+privileged+"]"), live...)
	var got []string
	for _, v := range outcome.Violations(outcome.Findings) {
		got = append(got, v.Field)
	}
	want := "Deployment shop/api Pod shop/api-1-* [spec.template.spec.containers spec.template.spec.containers[0].securityContext.privileged]"
	if got := fmt.Sprint(outcome.Workload.Ref(), outcome.Findings[0].Object, got); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestSecretDataStaysOut(t *testing.T) {
	outcome := admit(t, newJudge(t, Options{}), "", `{apiVersion: v1, kind: Secret, data: {key: aHVudGVyMg==}, metadata: {name: s, namespace: shop,
  annotations: {x: z, kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"old":"swordfish"}}'}}}`)
	text := strings.ToLower(fmt.Sprint(outcome.Findings))
	if summary(outcome) != "leak notes" || strings.Contains(text, "hunter2") || strings.Contains(text, "swordfish") || !strings.Contains(text, "title of leak") {
		t.Errorf("want both rules named and no data, got %s", text)
	}
}
