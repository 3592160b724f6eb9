//go:build e2e

package e2e

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/test/harness"
)

const conftestRules = `package main

import data.lib.images

deny[msg] {
	image := input.spec.containers[_].image
	not images.allowed(image)
	msg := sprintf("%s is not from a known registry", [image])
}

deny_host_pid[{"msg": "it shares the host's processes"}] { input.spec.hostPID }

violation["a built-in's error is undefined"] { to_number(input.metadata.name) }

warn["it has no labels"] { not input.metadata.labels }

exception[["host_pid"]] { input.metadata.namespace == "monitoring" }
`

const conftestLibrary = `package lib.images

allowed(image) { startswith(image, data.registries[_]) }
`

func TestConftestRemitAndStockOPAAgree(t *testing.T) {
	dir, keys := t.TempDir(), harness.NewKeys(t)
	harness.WriteFile(t, filepath.Join(dir, "policy/cluster/checks/main.rego"), conftestRules)
	harness.WriteFile(t, filepath.Join(dir, "policy/cluster/checks/lib/images.rego"), conftestLibrary)
	harness.WriteFile(t, filepath.Join(dir, "policy/cluster/checks/data.yaml"), "registries: [good.example/]\n")
	harness.Remit(t, "build", "policy", "--key", keys.Private, "--out", "out").In(dir).Expect(t, 0)
	for namespace, count := range map[string]int{"shop": 3, "monitoring": 2} {
		pod := `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "api", "namespace": "` + namespace + `"},
			"spec": {"hostPID": true, "containers": [{"name": "a", "image": "good.example/a"}, {"name": "b", "image": "bad.example/b"}]}}`
		harness.WriteFile(t, filepath.Join(dir, "pod.json"), pod)
		harness.WriteFile(t, filepath.Join(dir, "input.json"), `{"review": {"object": `+pod+`}}`)

		var results []struct{ Failures, Warnings []struct{ Msg string } }
		conftest := harness.Program(t, "conftest", "test", "../../../pod.json", "--policy", ".", "--data", "data.yaml", "--rego-version", "v0", "--output", "json")
		decodeJSON(t, []byte(conftest.In(filepath.Join(dir, "policy/cluster/checks")).Expect(t, 1).Stdout), &results)
		var want []string
		for level, messages := range map[string][]struct{ Msg string }{"error": results[0].Failures, "warning": results[0].Warnings} {
			for _, message := range messages {
				want = append(want, level+": "+message.Msg)
			}
		}
		if slices.Sort(want); len(want) != count {
			t.Errorf("in %s, conftest found %q", namespace, want)
		}

		var checked struct{ Findings []finding }
		decodeJSON(t, []byte(harness.Remit(t, "check", "pod.json", "--bundles", "out", "--trust", keys.Public, "--format", "json").In(dir).Expect(t, 1).Stdout), &checked)
		var fromOPA []finding
		opa := harness.Program(t, "opa", "eval", "--bundle", "out/cluster.tar.gz", "--input", "input.json", "--format", "raw", "data.remit.cluster_main.violations")
		decodeJSON(t, []byte(opa.In(dir).Expect(t, 0).Stdout), &fromOPA)
		for name, findings := range map[string][]finding{"remit": checked.Findings, "opa": fromOPA} {
			var got []string
			for _, f := range findings {
				got = append(got, f.Level+": "+f.Message)
			}
			if diff := cmp.Diff(want, slices.Sorted(slices.Values(got))); diff != "" {
				t.Errorf("in %s (-conftest +%s):\n%s", namespace, name, diff)
			}
		}
	}
}
