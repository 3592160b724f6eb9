//go:build e2e

package agent

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/workload"
	"github.com/remit/remit/test/harness"
)

// admission runs the shipped policy, from a server.
func admission(t *testing.T, w *world) {
	server, in := harness.StartServer(t, harness.Path(t, "rego"), "--anonymous-read"), newInbox(t)
	agent := w.start(t, append(server.Source(), in.flag())...)
	w.namespace(t, "shop")
	bad := deployment("shop", "api", "hostNetwork: true")

	t.Run("an admin and the reconciler get the same denial", func(t *testing.T) {
		text := w.admin.apply(bad).denied(t, "Deployment shop/api breaks rule no-host-network", "field:   spec.template.spec.hostNetwork", "fix:     Remove").message()
		status := w.flux.NewKustomization(t, "shop").Push(t, stream(bad))
		if want := "Deployment/shop/api dry-run failed (Forbidden): " + text + "\n"; status.Message != want {
			t.Errorf("Flux got:\n%swant:\n%s", status.Message, want)
		}
		check(t, lacking(w.Apply(t, stream(bad)).Expect(t, 1).Stderr, "(Forbidden)", text))
		if metric(t, agent, `violations_total{decision="denied",rule="no-host-network"}`) < 3 || metric(t, agent, "admission_duration_seconds_count") < 3 {
			t.Error("the metrics do not count the three denials")
		}
	})
	t.Run("an approved-by annotation changes nothing", func(t *testing.T) {
		want := w.admin.apply(bad).denied(t).message()
		if got := w.admin.apply(with(bad, "annotations: {approved-by: platform-team}")).denied(t).message(); got != want {
			t.Errorf("got:\n%s\nwant:\n%s", got, want)
		}
	})
	t.Run("a denial lists every violation", func(t *testing.T) {
		w.admin.apply(strings.Replace(bad, resources, "securityContext: {privileged: true}", 1)).denied(t, "no-host-network", "no-privileged", "resources-required")
	})
	t.Run("a new namespace converges under Flux", func(t *testing.T) {
		all := stream(deployment("fresh", "api", ""), networkPolicy("fresh"), namespace("fresh"))
		if status := w.flux.NewKustomization(t, "fresh").Push(t, all); !status.Ready {
			t.Fatal(status)
		}
		w.awaitPods(t, "fresh", 1)
	})
	t.Run("Pods wait for a NetworkPolicy", func(t *testing.T) { podsWait(t, w, in) })
	t.Run("subresources", func(t *testing.T) { subresources(t, w) })
	t.Run("git and the cluster agree", func(t *testing.T) { gitAndClusterAgree(t, w) })
	t.Run("the webhook is sent only what rules match", func(t *testing.T) {
		hook := w.admin.get(webhookPath).items("webhooks")[0]
		var matched []string
		for _, r := range workload.Items(hook, "rules") {
			matched = append(matched, fmt.Sprint(r["resources"], r["operations"]))
		}
		want := []string{
			"[limitranges pods pods/ephemeralcontainers pods/resize podtemplates replicationcontrollers resourcequotas] [CREATE UPDATE]",
			"[daemonsets deployments replicasets statefulsets] [CREATE UPDATE]", "[rollouts] [CREATE UPDATE]", "[cronjobs jobs] [CREATE UPDATE]",
		}
		if !slices.Equal(matched, want) || fmt.Sprint(hook["failurePolicy"], hook["timeoutSeconds"]) != "Fail3" {
			t.Errorf("got %s", asJSON(hook))
		}
		for _, excluded := range []string{"kube-system", "remit-system"} {
			check(t, w.admin.try(deployment(excluded, "api", "hostNetwork: true")).failure())
		}
	})
}

func podsWait(t *testing.T, w *world, in *inbox) {
	w.openNamespace(t, "open")
	w.admin.apply(deployment("open", "api", "")).passes(t)
	event := in.await(t, "the denied Pod", about("Deployment open/api")).Admission
	if !event.Denied || event.Object.Kind != "Pod" || event.Requester.Class != api.RequesterController || event.Violations[0].Rule != "namespace-network-policy" {
		t.Errorf("got %s", asJSON(event))
	}
	w.awaitPods(t, "open", 0)
	w.admin.apply(networkPolicy("open")).passes(t)
	w.awaitPods(t, "open", 1)
	// Each retry had another Pod name.
	if events := in.events(about("Deployment open/api")); len(events) != 1 {
		t.Errorf("want one report of all the controller's retries, got %s", asJSON(events))
	}
}

func subresources(t *testing.T, w *world) {
	running := pod("shop", "running", "")
	w.admin.apply(running).passes(t)
	debugger := func(privileged bool) answer {
		return w.admin.patch(pathOf(running)+"/ephemeralcontainers",
			fmt.Sprintf(`{"spec": {"ephemeralContainers": [{"name": "debug", "image": "shell", "securityContext": {"privileged": %t}}]}}`, privileged))
	}
	debugger(true).denied(t, "no-privileged", "spec.ephemeralContainers[0].securityContext.privileged")
	debugger(false).passes(t)
	resize := func(resources string) answer {
		return w.admin.patch(pathOf(running)+"/resize", `{"spec": {"containers": [{"name": "app", "resources": `+resources+`}]}}`)
	}
	resize(`{"requests": {"cpu": "0"}}`).denied(t, "resources-required", "spec.containers[0].resources.requests")
	resize(`{"limits": {"cpu": "2"}}`).passes(t)
}

var ruleName = regexp.MustCompile(`breaks rule (\S+)`)

// gitAndClusterAgree uses the values that the API server drops or rewrites.
func gitAndClusterAgree(t *testing.T, w *world) {
	quota := func(name, memory string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ResourceQuota, metadata: {name: %s, namespace: shop}, spec: {hard: {limits.memory: %s}}}", name, memory)
	}
	container := func(name, fields string) string {
		return strings.Replace(deployment("shop", name, ""), resources, fields, 1)
	}
	manifests := []string{
		deployment("shop", "off-host", "hostNetwork: false"), deployment("shop", "on-host", "hostNetwork: true"),
		container("plain", resources+", securityContext: {privileged: false}"), container("bare", "env: []"),
		container("limits-only", "resources: {limits: {cpu: 1000m, memory: 1024Mi}}"),
		container("zero", "resources: {requests: {cpu: 0, memory: 1e3}, limits: {cpu: 0.5, memory: 1.5Gi}}"),
		quota("at-cap", "1024Gi"), quota("bytes", "1099511627776"), quota("above", "1.1T"), quota("fraction", "1024.1Gi"),
		"{apiVersion: v1, kind: LimitRange, metadata: {name: max-only, namespace: shop}, spec: {limits: [{type: Container, max: {memory: 2Ti}}]}}",
	}
	command := harness.Remit(t, "check", "-", "--policy", harness.Path(t, "rego"))
	command.Stdin = stream(manifests...)
	inGit := command.Expect(t, 1).Stdout
	denied := 0
	for _, manifest := range manifests {
		name := pathOf(manifest)[strings.LastIndex(pathOf(manifest), "/")+1:]
		rules := func(text string) (ids []string) {
			for _, match := range regexp.MustCompile("shop/"+name+" "+ruleName.String()).FindAllStringSubmatch(text, -1) {
				ids = append(ids, match[1])
			}
			return slices.Compact(ids)
		}
		got := w.admin.try(manifest)
		if got.code == http.StatusForbidden {
			denied++
		} else {
			got.passes(t)
		}
		if git, cluster := rules(inGit), rules(got.message()); !slices.Equal(git, cluster) {
			t.Errorf("%s breaks %v in git and %v in the cluster", name, git, cluster)
		}
	}
	if denied != 7 {
		t.Errorf("%d were denied, want 7", denied)
	}
}

// whatAlreadyRuns brings the shipped policy to a namespace that breaks it.
func whatAlreadyRuns(t *testing.T, w *world) {
	w.openNamespace(t, "legacy")
	w.openNamespace(t, "leaving")
	unit := w.flux.NewKustomization(t, "legacy")
	old := strings.Replace(deployment("legacy", "old", "hostNetwork: true"), resources, "resources: {limits: {cpu: 1}}", 1)
	if status := unit.Push(t, stream(old)); !status.Ready {
		t.Fatal(status)
	}
	held := with(deployment("leaving", "held", "hostNetwork: true"), "finalizers: [example.com/hold]")
	w.admin.apply(held).passes(t)
	first := w.awaitPods(t, "legacy", 1)[0]
	w.start(t, "--policy", harness.Path(t, "rego"))

	t.Run("a Deployment older than the rule replaces a deleted Pod", func(t *testing.T) {
		w.admin.delete("/api/v1/namespaces/legacy/pods/" + first).passes(t)
		w.awaitPods(t, "legacy", 1, first)
	})
	t.Run("its Kustomization is not frozen, and it scales", func(t *testing.T) {
		status := unit.Push(t, stream(strings.Replace(old, "replicas: 1", "replicas: 2", 1), configMap("legacy", "new")))
		if !status.Ready {
			t.Fatal(status)
		}
		w.awaitPods(t, "legacy", 2)
		w.admin.try(labelled(old, "team")).warns(t, "breaks rule no-host-network", "the stored object already does this")
	})
	t.Run("a changed template is judged as a create, and a forcing Flux deletes nothing", func(t *testing.T) {
		uid := w.admin.get(pathOf(old)).object().Text("metadata", "uid")
		unit.Set(t, "force: true")
		changed := strings.Replace(old, "api:1", "api:2", 1)
		check(t, lacking(unit.Push(t, stream(changed)).Message, "dry-run failed (Forbidden)", "no-host-network"))
		if got := w.admin.get(pathOf(old)).object().Text("metadata", "uid"); got != uid {
			t.Errorf("the Deployment was %s and is %q", uid, got)
		}
	})
	t.Run("an ownerReference is only a claim", func(t *testing.T) {
		set := w.admin.get("/apis/apps/v1/namespaces/legacy/replicasets").items("items")[0]
		claim := fmt.Sprintf("ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: %s, uid: %s, controller: true}]", set.Ref().Name, set.Text("metadata", "uid"))
		w.admin.try(with(strings.Replace(pod("legacy", "other", "hostNetwork: true"), "api:1", "shell", 1), claim)).denied(t, "no-host-network")
	})
	t.Run("a namespace older than the rule only draws a warning", func(t *testing.T) {
		w.admin.try(pod("legacy", "fine", "")).warns(t, "namespace-network-policy", "the namespace is older than the rule")
	})
	t.Run("a violating object with a finalizer can be deleted", func(t *testing.T) {
		// The garbage collector has a finalizer of its own to remove, from the ReplicaSet too.
		w.admin.delete(pathOf(held) + "?propagationPolicy=Foreground").passes(t)
		w.awaitPods(t, "leaving", 0)
		w.admin.patch(pathOf(held), `{"metadata": {"$deleteFromPrimitiveList/finalizers": ["example.com/hold"]}}`).passes(t)
		harness.Eventually(t, "the Deployment to go", func() error { return lacking(w.admin.get(pathOf(held)).message(), "not found") })
	})
}
