//go:build e2e

package signin_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/internal/signin/signintest"
	"github.com/remit/remit/test/harness"
)

// Each way to the cluster's keys has a row, and an audience of its own.
const signInFile = `url: %[1]s
workloads:
  - {name: own, audience: own, %[2]s, inCluster: true, caFile: ca.crt, tokenFile: server.token}
  - {name: discovered, audience: discovered, %[2]s, issuer: %[3]q, caFile: ca.crt, tokenFile: server.token}
  - {name: unreachable, cluster: test, %[2]s, issuer: %[3]q, keys: %[4]s}
  - {name: ci, role: reader, issuer: %[5]q, claims: {repository_id: 7}}
`

const theAgent = `role: agent, claims: {sub: "system:serviceaccount:remit-system:remit-agent", kubernetes.io: {namespace: remit-system}}`

func TestWorkloadsNeedNoStaticToken(t *testing.T) {
	cluster, forge := harness.StartCluster(t), signintest.Start(t)
	asAgent := cluster.AsAgent(t)
	kubectl := func(args ...string) string { return strings.TrimSpace(cluster.Kubectl(t, args...).Expect(t, 0).Stdout) }
	tokenOf := func(account string, flags ...string) string {
		return kubectl(append([]string{"create", "token", account, "--namespace", "remit-system"}, flags...)...)
	}
	dir, address := t.TempDir(), harness.FreeAddr(t)
	file := filepath.Join(dir, "sign-in.yaml")
	kubectl("create", "serviceaccount", "without-rights", "--namespace", "remit-system")
	harness.WriteFile(t, filepath.Join(dir, "server.token"), tokenOf("without-rights"))
	harness.WriteFile(t, filepath.Join(dir, "ca.crt"), harness.ReadFile(t, kubectl("config", "view", "-o", "jsonpath={.clusters[0].cluster.certificate-authority}")))
	harness.WriteFile(t, file, fmt.Sprintf(signInFile, "http://"+address, theAgent, cluster.URL, kubectl("get", "--raw", "/openid/v1/jwks"), forge.URL))
	api, _ := url.Parse(cluster.URL)
	inPod := []string{"KUBERNETES_SERVICE_HOST=" + api.Hostname(), "KUBERNETES_SERVICE_PORT=" + api.Port()}
	server := harness.StartServerWith(t, address, harness.Path(t, "rego"), inPod, "--sign-in", file)

	projected := filepath.Join(dir, "agent.token")
	harness.WriteFile(t, projected, tokenOf("remit-agent", "--audience", server.URL, "--duration", "10m"))
	agent := asAgent.StartAgent(t, append(server.Source(), "--observe", "--token-file", projected)...)

	for _, tc := range []struct{ name, token, refusal string }{
		{"keys from the server's own cluster", tokenOf("remit-agent", "--audience", "own"), ""},
		{"keys by discovery", tokenOf("remit-agent", "--audience", "discovered"), ""},
		{"a token for the API server", tokenOf("remit-agent"), "401"},
		{"another account", tokenOf("without-rights", "--audience", server.URL), "401"},
		{"the same claims from another key", forge.Token(signintest.Claims{
			"iss": cluster.URL, "aud": server.URL, "sub": "system:serviceaccount:remit-system:remit-agent", "kubernetes.io": map[string]string{"namespace": "remit-system"},
		}), "401"},
	} {
		_, err := harness.Request(http.MethodGet, server.URL+"/bundles/stable/cluster.tar.gz", tc.token, "")
		if (err == nil) != (tc.refusal == "") || err != nil && !strings.Contains(err.Error(), ": "+tc.refusal) {
			t.Errorf("%s: got %v, want %q", tc.name, err, tc.refusal)
		}
	}
	tried := harness.Remit(t, "sign-in", "test", file, "--token-file", projected).With(inPod...).Expect(t, 0).Stdout
	if !strings.Contains(tried, "The row unreachable admits system:serviceaccount:remit-system:remit-agent as agent for the cluster test") {
		t.Errorf("sign-in test says: %s", tried)
	}

	// The agent has pulled and reported once a GitHub Actions job finds it in the fleet.
	agent.AwaitReady(t)
	runner := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"value": %q}`, forge.Token(signintest.Claims{"aud": r.FormValue("audience"), "repository_id": "7"}))
	}))
	defer runner.Close()
	job := harness.Remit(t, "fleet", "--server", server.URL+"/").With("REMIT_OIDC=true", "REMIT_TOKEN=", "ACTIONS_ID_TOKEN_REQUEST_URL="+runner.URL, "ACTIONS_ID_TOKEN_REQUEST_TOKEN=t")
	server.Await(t, "the agent to be in the fleet", func() error {
		if got := job.Run(t); !strings.Contains(got.Stdout, "current") || !strings.Contains(got.Stdout, "no report yet from discovered, own\n") {
			return fmt.Errorf("the job got %s", got)
		}
		return nil
	})

	// A GitLab job is handed its token in a variable.
	inGitLab := harness.Remit(t, append([]string{"rules"}, server.Source()...)...)
	inGitLab.With("REMIT_TOKEN="+forge.Token(signintest.Claims{"aud": server.URL, "repository_id": 7})).Expect(t, 0)
	inGitLab.With("REMIT_TOKEN="+forge.Token(signintest.Claims{"aud": server.URL, "repository_id": 8})).Expect(t, 2)
}
