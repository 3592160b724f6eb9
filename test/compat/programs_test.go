//go:build e2e

package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
)

func TestAReleasedPostgreSQLDatabaseOpensWhole(t *testing.T) {
	postgres := harness.StartPostgres(t, "fsync=off")
	Each(t, func(t *testing.T, release Release) {
		database := postgres.NewDatabase(t)
		restore := harness.Program(t, "psql", "--no-psqlrc", "--set", "ON_ERROR_STOP=1", database).With("PGPASSWORD=" + harness.PostgresPassword)
		restore.Stdin = string(release.Read(t, "postgres/dump.sql.gz"))
		restore.Expect(t, 0)
		opensWhole(t, release, "postgres", "--database", database)
	})
}

// hostNetworkPod breaks a shipped rule wherever it is.
const hostNetworkPod = `apiVersion: v1
kind: Pod
metadata: {name: by-hand, namespace: default}
spec:
  hostNetwork: true
  containers:
    - {name: main, image: registry.example.com/web:1.4.2, resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {cpu: 500m, memory: 128Mi}}}
`

func awaitRefusal(t *testing.T, cluster *harness.Cluster, args ...string) {
	t.Helper()
	harness.Eventually(t, "the agent to refuse a Pod", func() error {
		if result := cluster.Apply(t, hostNetworkPod, args...).Run(t); !strings.Contains(result.Stderr, "no-host-network") {
			return fmt.Errorf("kubectl ended with %s", result)
		}
		return nil
	})
}

// The server here has no release, so the agent can enforce only what the released agent left in its Secret.
func TestAnAgentCarriesOnFromReleasedState(t *testing.T) {
	Each(t, func(t *testing.T, release Release) {
		cluster, data, serverData := harness.StartCluster(t), t.TempDir(), t.TempDir()
		asAgent := cluster.AsAgent(t)
		secret := release.Read(t, "agent/secret.json")
		cluster.Apply(t, string(secret)).Expect(t, 0)
		must(t, os.CopyFS(filepath.Join(data, "queue"), os.DirFS(release.Path("agent/data/queue"))))
		token := filepath.Join(t.TempDir(), "token")
		harness.WriteFile(t, token, harness.Remit(t, "token", "create", "production", "--role", "agent", "--data", serverData).Expect(t, 0).Stdout)
		url, _ := serve(t, newChat(t), "settle: 1ms", "", "--data", serverData, "--trust", release.Path("signing.pub"), "--anonymous-read")

		agent := asAgent.StartAgent(t, "--server", url, "--trust", release.Path("signing.pub"), "--token-file", token,
			"--cluster", "production", "--data", data, "--audit-interval", "0")
		agent.AwaitReady(t)
		awaitRefusal(t, cluster, "--dry-run=server")
		awaitDenials(t, url, "", api.DenialFilter{Rule: "no-host-network", Cluster: "production"}, 1)
		for _, loss := range lost("", decode[any](t, secret), decode[any](t, stateSecret(t, cluster))) {
			t.Errorf("the agent's Secret: %s", loss)
		}
	})
}

// stateSecret returns the agent's Secret as it can be applied to another cluster.
func stateSecret(t *testing.T, cluster *harness.Cluster) []byte {
	data := cluster.Kubectl(t, "get", "secret", "remit-agent-state", "--namespace", "remit-system", "--output", "jsonpath={.data}").Expect(t, 0).Stdout
	return fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "remit-agent-state", "namespace": "remit-system"}, "data": %s}`+"\n", data)
}
