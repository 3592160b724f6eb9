package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Cluster is a real etcd, kube-apiserver and kube-controller-manager. It has no
// nodes, so Pods are created and stay Pending. It takes several seconds and
// some 400 MB to start: share one among subtests.
type Cluster struct {
	URL string
	// Kubeconfig is the file of a user called admin, who may do anything.
	Kubeconfig string
	dir, token string
	api        *apiServer
}

type apiServer struct {
	command    Command
	process    *Process
	adminToken string
	owner      testing.TB // It is the test whose end stops the process.
}

const limitSystemPriorities = `apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: ResourceQuota
    configuration:
      apiVersion: apiserver.config.k8s.io/v1
      kind: ResourceQuotaConfiguration
      limitedResources:
        - resource: pods
          matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}]
`

// StartCluster starts an empty cluster, and stops it when the test ends.
// As on GKE, a Pod of a system priority class needs a quota that covers it.
func StartCluster(t testing.TB) *Cluster {
	t.Helper()
	address := FreeAddr(t)
	host, port, _ := net.SplitHostPort(address)
	c := &Cluster{URL: "https://" + address, dir: t.TempDir()}
	token, key, tokens := rand.Text(), filepath.Join(c.dir, "accounts.key"), filepath.Join(c.dir, "tokens.csv")
	WriteFile(t, key, newPrivateKey(t))
	WriteFile(t, tokens, token+",admin,admin,system:masters\n")
	admission := filepath.Join(c.dir, "admission.yaml")
	WriteFile(t, admission, limitSystemPriorities)
	c.Kubeconfig, c.token = c.writeKubeconfig(t, token), token

	store, peers := "http://"+FreeAddr(t), "http://"+FreeAddr(t)
	Program(t, "etcd", "--data-dir", filepath.Join(c.dir, "etcd"), "--logger", "zap",
		"--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers).Start(t)
	c.api = &apiServer{adminToken: token}
	c.api.command = Program(t, "kube-apiserver", "--etcd-servers", store, "--cert-dir", c.dir,
		"--bind-address", host, "--advertise-address", host, "--secure-port", port,
		"--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.0.0.0/24",
		"--token-auth-file", tokens, "--authorization-mode", "RBAC", "--allow-privileged", "--admission-control-config-file", admission,
		"--service-account-issuer", c.URL, "--service-account-key-file", key, "--service-account-signing-key-file", key)
	c.api.owner = t
	c.startAPIServer(t)

	Program(t, "kube-controller-manager", "--kubeconfig", c.Kubeconfig, "--secure-port", "0", "--leader-elect=false",
		"--use-service-account-credentials", "--controllers", "namespace,garbagecollector,serviceaccount,deployment,replicaset,statefulset,job").
		Start(t).Await(t, "the controller manager", func() error {
		_, err := getLoopback(c.URL+"/api/v1/namespaces/default/serviceaccounts/default", token)
		return err
	})
	return c
}

func (c *Cluster) startAPIServer(t testing.TB) {
	t.Helper()
	c.api.process = c.api.command.Start(c.api.owner)
	c.api.owner.Cleanup(c.api.process.Kill) // A graceful stop waits a minute for watches.
	c.api.process.Await(t, "the API server", func() error { _, err := getLoopback(c.URL+"/readyz", c.api.adminToken); return err })
}

// RestartAPIServer kills the API server, calls meanwhile, and starts it again on the same etcd.
func (c *Cluster) RestartAPIServer(t testing.TB, meanwhile func()) {
	t.Helper()
	c.api.process.Kill()
	meanwhile()
	c.startAPIServer(t)
}

func newPrivateKey(t testing.TB) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	der, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
}

// loopbackClient is for probes of processes that the test started, whose certificates are self-signed.
var loopbackClient = &http.Client{Timeout: Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

func getLoopback(url, token string) (string, error) {
	return askLoopback(http.MethodGet, url, token, "")
}

// askLoopback sends a request whose body, if it has one, is a JSON merge patch.
func askLoopback(method, url, token, patch string) (string, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(patch))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/merge-patch+json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := loopbackClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}

func (c *Cluster) writeKubeconfig(t testing.TB, token string) string {
	t.Helper()
	path := filepath.Join(c.dir, "kubeconfig-"+rand.Text())
	WriteFile(t, path, fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: test,
  clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}],
  users: [{name: test, user: {token: %q}}],
  contexts: [{name: test, context: {cluster: test, user: test}}]}
`, c.URL, filepath.Join(c.dir, "apiserver.crt"), token))
	return path
}

// Kubectl returns a kubectl command with the cluster's credentials.
func (c *Cluster) Kubectl(t testing.TB, args ...string) Command {
	t.Helper()
	return Program(t, "kubectl", args...).With("KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+filepath.Join(c.dir, "cache"))
}

// Apply returns the command that applies manifests on the server's side.
func (c *Cluster) Apply(t testing.TB, manifests string, args ...string) Command {
	t.Helper()
	command := c.Kubectl(t, append([]string{"apply", "--server-side", "--force-conflicts", "--validate=false", "-f", "-"}, args...)...)
	command.Stdin = manifests
	return command
}

// As returns the cluster as an existing service account sees it.
func (c *Cluster) As(t testing.TB, namespace, account string) *Cluster {
	t.Helper()
	token := c.Kubectl(t, "create", "token", account, "--namespace", namespace, "--duration", "24h").Expect(t, 0).Stdout
	view := *c
	view.token = strings.TrimSpace(token)
	view.Kubeconfig = c.writeKubeconfig(t, view.token)
	return &view
}

// AsAgent applies deploy/agent, and returns the cluster as the agent's service account sees it.
func (c *Cluster) AsAgent(t testing.TB) *Cluster {
	t.Helper()
	c.Kubectl(t, "apply", "--server-side", "--kustomize", Path(t, "deploy/agent")).Expect(t, 0)
	return c.As(t, "remit-system", "remit-agent")
}

// Agent is a running remit agent.
type Agent struct {
	*Process
	URL string
	// Command starts it again, on the same address and data.
	Command Command
}

// StartAgent starts remit agent outside the cluster, with an empty disk, as
// cluster "test". The arguments give its source, and may override other flags.
func (c *Cluster) StartAgent(t testing.TB, args ...string) *Agent {
	t.Helper()
	address := FreeAddr(t)
	agent := &Agent{URL: "https://" + address}
	all := []string{"agent", "--kubeconfig", c.Kubeconfig, "--listen", address, "--data", t.TempDir(), "--cluster", "test"}
	if slices.Contains(args, "--observe") {
		agent.URL = "http://" + address
	} else {
		all = append(all, "--webhook-url", agent.URL)
	}
	agent.Command = Remit(t, append(all, args...)...)
	agent.Process = agent.Command.Start(t)
	return agent
}

// Restart starts an agent that was stopped or killed, and waits until it is ready.
func (a *Agent) Restart(t testing.TB) {
	t.Helper()
	a.Process = a.Command.Start(t)
	a.AwaitReady(t)
}

// Get reads one of the agent's pages, such as /metrics. Any status but 200 is an error.
func (a *Agent) Get(path string) (string, error) { return getLoopback(a.URL+path, "") }

// AwaitReady waits until the agent has a bundle in force and, unless it only observes, has registered its webhook.
func (a *Agent) AwaitReady(t testing.TB) {
	t.Helper()
	a.Await(t, "the agent to be ready", func() error { _, err := a.Get("/readyz"); return err })
}
