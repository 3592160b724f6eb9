//go:build e2e && linux

package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/client-go/util/cert"

	"github.com/remit/remit/internal/agent/webhook"
	"github.com/remit/remit/test/harness"
)

const gatekeeperModule = "github.com/open-policy-agent/gatekeeper/v3@v3.23.1"

// BenchmarkWebhook sends the same reviews to remit agent and to Gatekeeper's
// own webhook, over TLS, and compares the CPU time that each process uses.
func BenchmarkWebhook(b *testing.B) {
	if _, err := exec.LookPath("gatekeeper"); err != nil {
		b.Fatalf("%v; run go install %s", err, gatekeeperModule)
	}
	all, err := loadPolicy(os.Getenv("LIBRARY"))
	check(b, err)
	policy, cluster := all.spread(10), harness.StartCluster(b)
	var namespaces []string
	for n := range 50 {
		namespaces = append(namespaces, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: team-%d}}", n))
	}
	cluster.Apply(b, "---\n"+strings.Join(namespaces, "\n---\n")).Expect(b, 0)
	certDir, client := newCertificate(b)
	gatekeeper := startGatekeeper(b, cluster, policy, certDir)

	dir := b.TempDir()
	check(b, os.CopyFS(dir, policy.files()))
	agent := cluster.StartAgent(b, "--policy", dir, "--cert-dir", certDir, "--audit-interval", "0")
	agent.AwaitReady(b)
	remit := webhookServer{agent.Process, agent.URL + webhook.Path, regexp.MustCompile(`breaks rule ([\w.-]+)`)}

	const warmUp = 300
	g, made := (&bench{seed: 1}).generator(), 0
	for _, owned := range []bool{false, true} {
		reviews := make([][]byte, warmUp+max(2000 / *shrink, 1))
		for i := range reviews {
			reviews[i] = podReview(b, g, made, owned)
			made++
		}
		theirs, want := gatekeeper.measure(b, client, reviews, warmUp)
		ours, got := remit.measure(b, client, reviews, warmUp)
		check(b, sameFindings("Gatekeeper", want, got))
		if owned {
			rows.row("The same for Pods that name a ReplicaSet, which Remit looks up when it refuses one", "Gatekeeper's webhook: "+theirs.String(), ours.String(),
				fmt.Sprintf("%.1f× faster", float64(theirs.time)/float64(ours.time)), "")
		} else {
			rows.faster(fmt.Sprintf("CPU for one review over TLS, distinct Pods, %d Constraints", len(policy.pairs)), "Gatekeeper's webhook", theirs, ours, 15)
		}
	}
}

// podReview is the AdmissionReview for the creation of Pod number n.
func podReview(b *testing.B, g generator, n int, owned bool) []byte {
	asked := g.replica(g.workload(n))
	if !owned {
		delete(asked.object("object")["metadata"].(map[string]any), "ownerReferences")
	}
	body, err := json.Marshal(map[string]any{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": asked})
	check(b, err)
	return body
}

// newCertificate writes one serving certificate for both webhooks, and returns a client that speaks to them as the API server does.
func newCertificate(b *testing.B) (dir string, client *http.Client) {
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	check(b, err)
	dir = b.TempDir()
	for name, text := range map[string][]byte{"tls.crt": chain, "ca.crt": chain, "tls.key": key} {
		harness.WriteFile(b, filepath.Join(dir, name), string(text))
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(chain)
	return dir, &http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
}

// startGatekeeper runs Gatekeeper with its defaults, but on loopback only, and waits until it enforces the policy.
func startGatekeeper(b *testing.B, cluster *harness.Cluster, p *policy, certDir string) webhookServer {
	var module struct{ Dir string }
	check(b, json.Unmarshal([]byte(harness.Program(b, "go", "mod", "download", "-json", gatekeeperModule).In(b.TempDir()).Expect(b, 0).Stdout), &module))
	install := strings.Split(harness.ReadFile(b, filepath.Join(module.Dir, "deploy", "gatekeeper.yaml")), "\n---\n")
	needed := regexp.MustCompile(`(?m)^kind: (Namespace|CustomResourceDefinition)$`)
	cluster.Apply(b, strings.Join(slices.DeleteFunc(install, func(text string) bool { return !needed.MatchString(text) }), "\n---\n")).Expect(b, 0)
	cluster.Kubectl(b, "wait", "--for", "condition=Established", "--timeout", "2m", "crd", "--all").Expect(b, 0)

	// Its Prometheus exporter can only listen on every interface. This one records the same metrics, and opens no port.
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	b.Cleanup(collector.Close)
	address := harness.FreeAddr(b)
	host, port, _ := net.SplitHostPort(address)
	process := harness.Program(b, "gatekeeper", "--operation=webhook", "--operation=generate", "--disable-opa-builtin={http.send}",
		"--host", host, "--port", port, "--health-addr", harness.FreeAddr(b), "--disable-cert-rotation", "--cert-dir", certDir,
		"--metrics-backend=opentelemetry", "--otlp-endpoint", collector.Listener.Addr().String(), "--otlp-metric-interval=1h", "--debug-use-fake-pod").
		With("KUBECONFIG="+cluster.Kubeconfig, "POD_NAME=bench", "POD_NAMESPACE=gatekeeper-system").Start(b)
	b.Cleanup(process.Kill) // A graceful stop waits for ten seconds.

	var templates, constraints []string
	for _, one := range p.pairs {
		templates, constraints = append(templates, string(mustYAML(one.template.Object))), append(constraints, string(mustYAML(one.constraint.Object)))
	}
	cluster.Apply(b, strings.Join(templates, "---\n")).Expect(b, 0)
	process.Await(b, "the Constraints' CRDs", func() error {
		if result := cluster.Apply(b, strings.Join(constraints, "---\n")).Run(b); result.Code != 0 {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
	process.Await(b, "the Constraints to be enforced", func() error {
		states := cluster.Kubectl(b, "get", "constraintpodstatuses", "--all-namespaces", "--output", "jsonpath={.items[*].status.enforced}").Run(b)
		if strings.Count(states.Stdout, "true") < len(constraints) {
			return fmt.Errorf("%s", states)
		}
		return nil
	})
	return webhookServer{process, "https://" + address + "/v1/admit", regexp.MustCompile(`(?m)^\[([\w.-]+)\] `)}
}

// webhookServer is a running webhook.
type webhookServer struct {
	process *harness.Process
	url     string
	// rule finds the names of Constraints in an answer.
	rule *regexp.Regexp
}

// measure gives the process's CPU time for one review, and the Constraints that each review broke. It does not
// give their messages, because Gatekeeper runs a template's CEL where it has one, and that has other words.
func (s webhookServer) measure(b *testing.B, client *http.Client, reviews [][]byte, warmUp int) (cpu figure, findings []string) {
	var before time.Duration
	var waits []time.Duration
	answers := make([]*admissionv1.AdmissionResponse, len(reviews))
	for i, body := range reviews {
		if i == warmUp {
			time.Sleep(2 * time.Second) // What the first reviews began in the background comes to its end.
			before, waits = cpuTime(b, s.process), nil
		}
		start := time.Now()
		response, err := client.Post(s.url, "application/json", bytes.NewReader(body))
		check(b, err)
		var text bytes.Buffer
		_, err = text.ReadFrom(response.Body)
		check(b, err)
		check(b, response.Body.Close())
		waits = append(waits, time.Since(start))
		var answer admissionv1.AdmissionReview
		if err := json.Unmarshal(text.Bytes(), &answer); err != nil || answer.Response == nil {
			b.Fatalf("%s answered %s: %s", s.url, response.Status, &text)
		}
		answers[i] = answer.Response
	}
	used, refused := cpuTime(b, s.process)-before, 0
	for i, answer := range answers {
		texts := answer.Warnings
		if !answer.Allowed {
			refused++
			texts = append(texts, answer.Result.Message)
			findings = append(findings, fmt.Sprint(i, " is refused"))
		}
		for _, match := range s.rule.FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
			findings = append(findings, fmt.Sprint(i, " ", match[1]))
		}
	}
	slices.Sort(findings)
	detail := fmt.Sprintf("p50 %s to answer, %d%% refused", short(median(waits)), 100*refused/len(answers))
	return figure{used / time.Duration(len(waits)), detail}, slices.Compact(findings)
}

// cpuTime is the user and system time of all of a process's threads.
func cpuTime(b *testing.B, p *harness.Process) (used time.Duration) {
	const tick, userTime, systemTime = 10 * time.Millisecond, 11, 12
	_, afterName, _ := strings.Cut(harness.ReadFile(b, fmt.Sprintf("/proc/%d/stat", p.PID())), ") ")
	for _, field := range []int{userTime, systemTime} {
		ticks, err := strconv.Atoi(strings.Fields(afterName)[field])
		check(b, err)
		used += time.Duration(ticks) * tick
	}
	return used
}
