package manifests

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/yamldoc"
)

func objectOf(t *testing.T, text string) bundles.Object {
	t.Helper()
	docs, err := yamldoc.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return nested.Map(docs[0].Value)
}

func TestAsAdmitted(t *testing.T) {
	for written, want := range map[string]string{
		"{kind: Pod, spec: {hostPID: null, containers: [{name: a, resources: null}, {args: [null]}]}}":                     "{kind: Pod, spec: {containers: [{name: a}, {args: [null]}]}}",
		"{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {kubernetes.io/metadata.name: other, a: null}}}": "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {kubernetes.io/metadata.name: shop}}}",
		"{apiVersion: example.com/v1, kind: Namespace, metadata: {name: shop}}":                                            "{apiVersion: example.com/v1, kind: Namespace, metadata: {name: shop}}",
	} {
		o := objectOf(t, written)
		if diff := cmp.Diff(objectOf(t, want), AsAdmitted(o)); diff != "" {
			t.Errorf("%s:\n%s", written, diff)
		}
		if diff := cmp.Diff(objectOf(t, written), o); diff != "" {
			t.Errorf("the original was changed:\n%s", diff)
		}
	}
}

func TestFindFlaw(t *testing.T) {
	const deployment = "apiVersion: apps/v1, kind: Deployment, "
	for written, want := range map[string]string{
		deployment + "spec: {template: {spec: {containers: [{name: a}]}}}":               "",
		deployment + "spec: {template: {spec: {}}}":                                      "spec.template.spec.containers is missing",
		deployment + "spec: {template: {containers: [{name: a}]}}":                       "spec.template.containers is not read",
		deployment + "spec: {template: {spec: {container: [{name: a}]}}}":                "spec.template.spec.container is not read",
		deployment + "spec: {template: {spec: {containers: {name: a}}}}":                 "is not a list of containers",
		deployment + "spec: {template: {spec: {containers: []}}}":                        "is not a list of containers",
		deployment + "metadata: {annotations: {kustomize.toolkit.fluxcd.io/ssa: Merge}}": "",
		"apiVersion: v1, kind: Pod, containers: [{name: a}]":                             "spec.containers is missing, and containers is not read",
		"apiVersion: argoproj.io/v1alpha1, kind: Rollout, spec: {workloadRef: {}}":       "",
		"apiVersion: apps/v1, kind: Deploymnet":                                          "mean Deployment?",
		"apiVersion: apps/v1, kind: Statefulset":                                         "mean StatefulSet?",
		"apiVersion: v1, kind: Pdo":                                                      "mean Pod?",
		"apiVersion: v1, kind: Ｐｏｄ":                                                      "mean Pod?",
		"apiVersion: v1, kind: Deployment":                                               "mean apiVersion: apps/v1?",
		"apiVersion: app/v1, kind: DaemonSet":                                            "mean apiVersion: apps/v1?",
		"apiVersion: networking.k8s.io/v1, kind: NetworkPolicies":                        "mean NetworkPolicy?",
		"apiVersion: serving.knative.dev/v1, kind: Service":                              "",
		"apiVersion: v1, kind: Route":                                                    "",
		"apiVersion: v1, kind: Config":                                                   "",
		"apiVersion: policy/v1beta1, kind: PodSecurityPolicy":                            "",
	} {
		o, got := objectOf(t, "{"+written+"}"), ""
		_, template, _ := bundles.PodTemplate(o)
		if flaw := FindFlaw(o, template); flaw != nil {
			got = flaw.Message + " " + flaw.Fix
		}
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", written, got, want)
		}
	}
}

func TestBuiltinAPIs(t *testing.T) {
	for _, tc := range []struct {
		version, api string
		served       bool
	}{
		{"", "apps/v1/DaemonSet", true},
		{"", "v1/Pod", true},
		{"", "apiextensions.k8s.io/v1/CustomResourceDefinition", true},
		{"", "v1/PodList", false},
		{"", "batch/v1beta1/CronJob", false},
		{"v1.24.3", "batch/v1beta1/CronJob", true},
		{"1.20", "batch/v1/CronJob", false},
		{"1.29.0", "admissionregistration.k8s.io/v1beta1/ValidatingAdmissionPolicy", false},
	} {
		if got := slices.Contains(BuiltinAPIs(tc.version), tc.api); got != tc.served {
			t.Errorf("%s in version %q: served is %v", tc.api, tc.version, got)
		}
	}
}
