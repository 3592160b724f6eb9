package workload

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/remit/remit/bundles"
)

// object decodes numbers as a client of the API server does.
func object(t *testing.T, text string) bundles.Object {
	t.Helper()
	var decoded map[string]any
	if err := yaml.Unmarshal([]byte(text), &decoded); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return decoded
}

var apiVersions = map[string]string{"Pod": "v1", "Job": "batch/v1", "CronJob": "batch/v1", "Rollout": "argoproj.io/v1alpha1",
	"ReplicaSet": "apps/v1", "Deployment": "apps/v1", "StatefulSet": "apps/v1"}

// made is an object whose controller is of the kind owner, unless that is empty. Each object's uid is its kind.
func made(kind, owner, fields string) string {
	references := ""
	if owner != "" {
		references = fmt.Sprintf("{apiVersion: %s, kind: %s, name: api, uid: %[2]s, controller: true}", apiVersions[owner], owner)
	}
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: api, namespace: shop, uid: %[2]s, ownerReferences: [%s]}, %[4]s}", apiVersions[kind], kind, references, fields)
}

func template(podSpec string) string { return "spec: {template: {spec: {" + podSpec + "}}}" }

// owners lists each owner's kind, and whether it is real.
func owners(t *testing.T, text string, live ...string) string {
	t.Helper()
	get := func(_ context.Context, resource schema.GroupVersionResource, namespace, name string) (bundles.Object, error) {
		for _, text := range live {
			o := object(t, text)
			if ref := o.Ref(); strings.ToLower(ref.Kind)+"s" == resource.Resource && ref.Group() == resource.Group && ref.Namespace == namespace && ref.Name == name {
				return o, nil
			}
		}
		return nil, nil
	}
	found, err := Owners(t.Context(), get, object(t, text))
	if err != nil {
		t.Fatal(err)
	}
	var words []string
	for _, owner := range found {
		words = append(words, fmt.Sprintf("%s:%t", owner.Object.Text("kind"), owner.Real))
	}
	return strings.Join(words, " ")
}

func TestOwnersFollowsOnlyTheControllersThatMakeAKind(t *testing.T) {
	const app, other = "containers: [{name: app, image: api}]", "containers: [{name: app, image: shell}]"
	pod := func(owner, podSpec string) string { return made("Pod", owner, "spec: {"+podSpec+"}") }
	set, deployment := made("ReplicaSet", "Deployment", template(app)), made("Deployment", "", template(app))
	for _, tc := range []struct {
		name, pod string
		live      []string
		want      string
	}{
		{"a Rollout makes ReplicaSets", pod("ReplicaSet", app), []string{made("ReplicaSet", "Rollout", template(app)), made("Rollout", "", template(app))}, "ReplicaSet:true Rollout:true"},
		{"a Deployment makes no Pods itself", pod("Deployment", app), []string{deployment}, ""},
		{"an owner that is no controller is not followed", strings.Replace(pod("ReplicaSet", app), "controller: true", "controller: false", 1), []string{set}, ""},
		{"nor is a kind of the same name in another group", strings.Replace(pod("ReplicaSet", app), "apps/v1", "example.com/v1", 1), []string{set}, ""},
		{"nor is an owner in another namespace", strings.Replace(pod("ReplicaSet", app), "shop", "sale", 1), []string{set}, ""},
		{"a false first step spoils the true second", pod("ReplicaSet", other), []string{set, deployment}, "ReplicaSet:false Deployment:false"},
		{"a Deployment may have moved on", pod("ReplicaSet", app), []string{set, made("Deployment", "", template(other))}, "ReplicaSet:true Deployment:false"},
		{"an owner without a template vouches for nothing", pod("ReplicaSet", app), []string{made("ReplicaSet", "", "spec: {}")}, "ReplicaSet:false"},
	} {
		if got := owners(t, tc.pod, tc.live...); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestAnOwnerIsRealOnlyIfThePodRunsItsTemplate(t *testing.T) {
	const podSpec = "initContainers: [{name: init, image: setup}], containers: [{name: app, image: api, args: [serve], env: [{name: MODE, value: safe}]}], " +
		"volumes: [{name: logs, hostPath: {path: /var/log}}, {name: data, emptyDir: {}}]"
	set := made("StatefulSet", "", "spec: {volumeClaimTemplates: [{metadata: {name: data}}], template: {spec: {"+podSpec+"}}}")
	for _, tc := range []struct {
		name, from, to string
		want           bool
	}{
		{"a variable may be injected", "env: [", "env: [{name: PROXY, value: local}, ", true},
		{"a volume may be injected", "volumes: [", "volumes: [{name: token, projected: {}}, ", true},
		{"a volume may be defaulted", "path: /var/log", "path: /var/log, type: ''", true},
		{"a claim replaces the volume of its name", "emptyDir: {}", "persistentVolumeClaim: {claimName: data-api-0}", true},
		{"a variable may not change", "value: safe", "value: debug", false},
		{"an argument may not be added", "[serve]", "[serve, --debug]", false},
		{"a probe may not bring a command", "image: api", "image: api, livenessProbe: {exec: {command: [sh]}}", false},
		{"nor may a hook", "image: api", "image: api, lifecycle: {postStart: {exec: {command: [sh]}}}", false},
		{"an init container may not change", "image: setup", "image: shell", false},
		{"a volume may not lead elsewhere", "path: /var/log", "path: /", false},
		{"a volume may not be missing", "name: logs", "name: other", false},
	} {
		pod := made("Pod", "StatefulSet", "spec: {"+strings.Replace(podSpec, tc.from, tc.to, 1)+"}")
		if got, want := owners(t, pod, set), fmt.Sprint("StatefulSet:", tc.want); got != want {
			t.Errorf("%s: got %q, want %q", tc.name, got, want)
		}
	}
}

func TestOnlyWhatIsOwnedAndOverIsDormant(t *testing.T) {
	for _, tc := range []struct {
		kind, owner, fields string
		want                bool
	}{
		{"ReplicaSet", "Deployment", "spec: {replicas: 0}", true},
		{"ReplicaSet", "Deployment", "spec: {replicas: 1}", false},
		{"ReplicaSet", "Deployment", "spec: {}", false},
		{"ReplicaSet", "", "spec: {replicas: 0}", false},
		{"Job", "CronJob", "status: {conditions: [{type: Complete, status: 'True'}]}", true},
		{"Job", "CronJob", "status: {conditions: [{type: Failed, status: 'True'}]}", true},
		{"Job", "CronJob", "status: {conditions: [{type: Failed, status: 'False'}, {type: Suspended, status: 'True'}]}", false},
		{"Pod", "Job", "status: {phase: Succeeded}", true},
		{"Pod", "Job", "status: {phase: Failed}", true},
		{"Pod", "Job", "status: {phase: Pending}", false},
		{"Pod", "", "status: {phase: Succeeded}", false},
	} {
		if got := Dormant(object(t, made(tc.kind, tc.owner, tc.fields))); got != tc.want {
			t.Errorf("a %s owned by %q with %s: got %t, want %t", tc.kind, tc.owner, tc.fields, got, tc.want)
		}
	}
}

func TestOnlyAWebhooksRefusalLeavesAWorkloadShortOfPods(t *testing.T) {
	for condition, want := range map[string]bool{
		"{type: ReplicaFailure, status: 'True', message: admission webhook denied the request}":  true,
		"{type: ReplicaFailure, status: 'False', message: admission webhook denied the request}": false,
		"{type: ReplicaFailure, status: 'True', message: exceeded quota}":                        false,
	} {
		if got := ShortOfPods(object(t, made("Deployment", "", "status: {conditions: ["+condition+"]}"))); got != want {
			t.Errorf("%s: got %t, want %t", condition, got, want)
		}
	}
}

func TestLiftFindsAPodsFieldInItsWorkloadByName(t *testing.T) {
	pod := object(t, made("Pod", "", "spec: {containers: [{name: proxy}, {name: app, args: [a, b], env: [{name: INJECTED}, {name: MODE}]}]}"))
	cronJob := object(t, made("CronJob", "", "spec: {jobTemplate: {"+template("containers: [{name: app, args: [a, b], env: [{name: MODE}]}]")+"}}"))
	const prefix = "spec.jobTemplate.spec.template."
	for path, want := range map[string]string{
		"spec.containers.1.env.1.value": prefix + "spec.containers.0.env.0.value",
		"spec.containers.1.env.0.value": prefix + "spec.containers.0.env",
		"spec.containers.1.args.1":      prefix + "spec.containers.0.args.1",
		"metadata.labels.team":          prefix + "metadata.labels.team",
		"metadata.name":                 "metadata.name",
		"metadata.namespace":            "metadata.namespace",
	} {
		if got := strings.Join(Kinds{}.Lift(pod, cronJob, strings.Split(path, ".")), "."); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
