//go:build e2e

package agent

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/remit/remit/test/harness"
)

func render(t *testing.T, base string) string {
	t.Helper()
	return harness.Program(t, "kubectl", "kustomize", harness.Path(t, "deploy/"+base)).Expect(t, 0).Stdout
}

// install applies deploy/. No image runs: the Pods are admitted and stay Pending.
func install(t *testing.T, w *world) {
	server := harness.StartServer(t, harness.Path(t, "rego"), "--anonymous-read")
	agent := w.start(t, server.Source()...)

	t.Run("a reconciler can apply it again and again", func(t *testing.T) {
		own := func() (all string) {
			for _, path := range []string{webhookPath, secretsPath + "remit-agent-tls", secretsPath + "remit-agent-state"} {
				all += w.admin.get(path).passes(t).text
			}
			return all
		}
		before := own()
		for _, base := range []string{"agent", "server"} {
			unit := w.flux.NewKustomization(t, "remit-"+base)
			unit.Push(t, render(t, base))
			logged := len(w.flux.Kustomize.Log())
			again := unit.Push(t, render(t, base))
			if log := w.flux.Kustomize.Log()[logged:]; !again.Ready || strings.Contains(log, `"configured"`) {
				t.Errorf("applying deploy/%s again: %+v\n%s", base, again, log)
			}
		}
		if own() != before {
			t.Error("the agent's webhook or Secrets were changed")
		}
		w.awaitPods(t, "remit-system", 3) // Pod Security's restricted level lets them in.
	})
	t.Run("the agent's account can do little else", func(t *testing.T) {
		account := connect(t, w.agent)
		for what, got := range map[string]answer{
			"read the signing key":  account.get(secretsPath + "remit-signing-key"),
			"list Secrets":          account.get(secretsPath),
			"make another Secret":   account.try("{apiVersion: v1, kind: Secret, metadata: {name: other, namespace: remit-system}}"),
			"make another webhook":  account.try("{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: other}}"),
			"write a workload":      account.try(deployment("default", "api", "")),
			"write a Kustomization": account.try("{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: x, namespace: flux-system}}"),
		} {
			if !strings.Contains(got.message(), `User "system:serviceaccount:remit-system:remit-agent" cannot`) {
				t.Errorf("it can %s: %s", what, got.text)
			}
		}
	})
	t.Run("the containers' flags and settings exist", func(t *testing.T) {
		for base, command := range map[string]string{"agent": "agent", "server": "serve"} {
			help := harness.Remit(t, command, "--help").Expect(t, 0).Stdout
			for _, m := range regexp.MustCompile(`- --([a-z-]+)=|REMIT_([A-Z_]+)`).FindAllStringSubmatch(render(t, base), -1) {
				check(t, lacking(help, "--"+m[1]+strings.ToLower(strings.ReplaceAll(m[2], "_", "-"))+" "))
			}
		}
	})
	t.Run("the alerts use metrics that exist", func(t *testing.T) {
		served, err := harness.Request("GET", server.URL+"/metrics", "", "")
		check(t, err)
		server.Kill()
		awaitMetric(t, agent, `problem{component="source"}`, 1)
		page, err := agent.Get("/metrics")
		check(t, err)
		names := regexp.MustCompile(`remit_[a-z_]+`).FindAllString(render(t, "monitoring"), -1)
		for _, name := range names {
			// This server gates no repository and has no sign-in file. The tests of those look for their metrics.
			testedElsewhere := strings.HasPrefix(name, "remit_gate_") || strings.HasPrefix(name, "remit_sign_in_")
			if !testedElsewhere && !regexp.MustCompile(fmt.Sprintf(`(?m)^%s[ {]`, name)).MatchString(page+string(served)) {
				t.Errorf("there is no metric %s", name)
			}
		}
		if len(names) == 0 {
			t.Error("the alerts name no metric")
		}
	})
}
