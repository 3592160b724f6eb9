//go:build e2e

package install

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/stage"
)

// withHelm installs, upgrades and uninstalls the chart in a namespace that enforces Pod Security's restricted level.
func withHelm(t *testing.T, cluster *harness.Cluster) {
	node := &kubelet{Cluster: cluster, t: t}
	run := func(command harness.Command) harness.Result {
		t.Helper()
		return command.With(cluster.Kubectl(t).Env...).Expect(t, 0)
	}

	t.Log("the API server takes every layout, and Pod Security warns of none")
	for name, values := range layouts(t) {
		result := cluster.Apply(t, renderChart(t, values), "--dry-run=server", "--validate=strict").Run(t)
		if result.Code != 0 || result.Stderr != "" {
			t.Errorf("%s: %s", name, result)
		}
	}

	t.Log("without a quota this cluster refuses the agent's priority class, as GKE does")
	critical := cluster.Kubectl(t, "run", "critical", "--image", "none", "--dry-run=server", "--overrides", `{"spec": {"priorityClassName": "system-cluster-critical"}}`)
	holds(t, "the refusal", critical.Expect(t, 1).Stderr, "insufficient quota")

	holds(t, "the notes", run(helm(t, "install")).Stdout, "rollout status deploy/remit-agent")
	node.admittedPods("remit-server")
	node.admittedPods("remit-agent")
	agent := cluster.As(t, "remit-system", "remit-agent").StartAgent(t, "--policy", harness.Path(t, "rego"))
	agent.AwaitReady(t)
	awaitAnswer := func(want string) {
		t.Helper()
		harness.Eventually(t, "the answer "+want, func() error {
			if result := cluster.Apply(t, stage.Deployment("default", "bad", "hostNetwork: true"), "--dry-run=server").Run(t); !strings.Contains(result.String(), want) {
				return fmt.Errorf("kubectl gave %s", result)
			}
			return nil
		})
	}
	awaitAnswer("no-host-network")
	run(helm(t, "upgrade", "{agent: {replicas: 3}}"))
	node.admittedPods("remit-agent")

	t.Log("uninstalling removes the webhook though the agent still runs, and keeps the database")
	run(harness.Program(t, "helm", "uninstall", "remit", "--namespace", "remit-system"))
	awaitAnswer("exit code 0")
	agent.Stop()
	cluster.Kubectl(t, "get", "validatingwebhookconfiguration", "remit").Expect(t, 1)
	node.kubectl("get", "persistentvolumeclaim", "remit-server").Expect(t, 0)
	node.kubectl("delete", "secret/remit-agent-state", "secret/remit-agent-tls", "lease/remit-agent", "--ignore-not-found").Expect(t, 0)
	harness.Eventually(t, "the Pods to go", func() error {
		if left := node.kubectl("get", "pods", "--output", "name").Expect(t, 0).Stdout; left != "" {
			return fmt.Errorf("these are left: %s", left)
		}
		return nil
	})
}
