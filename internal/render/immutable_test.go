package render

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/remit/remit/bundles"
)

func TestImmutableChanges(t *testing.T) {
	for _, tc := range []struct{ kind, before, after, want string }{
		{"apps/v1 Deployment", "spec: {selector: {matchLabels: {a: b}}}", "spec: {selector: {matchLabels: {a: c}}}", "spec.selector"},
		{"apps/v1 Deployment", "spec: {replicas: 1}", "spec: {replicas: 2}", ""},
		{"example.com/v1 Job", "spec: {template: 1}", "spec: {template: 2}", ""},
		{"v1 Secret", "", "type: Opaque", ""},
		{"v1 Secret", "", "type: kubernetes.io/tls", "type"},
		{"v1 ConfigMap", "data: {a: b}", "data: {a: c}, immutable: true", ""},
		{"v1 ConfigMap", "data: {a: b}, immutable: true", "data: {a: c}, immutable: true", "data"},
		{"v1 Service", "", "spec: {clusterIP: None}", "spec.clusterIP"},
		{"v1 PersistentVolumeClaim", "", "spec: {storageClassName: fast}", ""},
		{"v1 PersistentVolumeClaim", "spec: {storageClassName: slow}", "spec: {storageClassName: fast}", "spec.storageClassName"},
	} {
		version, kind, _ := strings.Cut(tc.kind, " ")
		object := func(fields string) (o bundles.Object) {
			if err := yaml.Unmarshal([]byte("{apiVersion: "+version+", kind: "+kind+", "+fields+"}"), &o); err != nil {
				t.Fatal(err)
			}
			return o
		}
		if got := strings.Join(ImmutableChanges(object(tc.before), object(tc.after)), " "); got != tc.want {
			t.Errorf("%s from {%s} to {%s}: got %q, want %q", tc.kind, tc.before, tc.after, got, tc.want)
		}
	}
}
