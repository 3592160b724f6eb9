//go:build e2e

package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/remotetest"
)

// bareCluster starts agents as someone trying Remit out does: as the administrator, with nothing installed and no token.
func bareCluster(t *testing.T, w *world) {
	dir, keys, out := policy(t, bans("one", "[ConfigMap]", "")), harness.NewKeys(t), t.TempDir()
	build := harness.Remit(t, "build", dir, "--key", keys.Private, "--out", out)
	build.Expect(t, 0)
	server := harness.StartServer(t, dir, "--anonymous-read")
	for i, source := range [][]string{server.Source(), {"--bundles", out, "--trust", keys.Public}, {"--policy", dir}} {
		agent := w.StartAgent(t, source...)
		agent.AwaitReady(t)
		w.admin.try(labelled(configMap("default", "c"), "one")).denied(t, "breaks rule one")

		added := fmt.Sprint("added", i)
		bans(added, "[Service, ConfigMap]", "").in(t, dir)
		build.Expect(t, 0)
		w.awaitDenial(t, labelled(configMap("default", "c"), added), "breaks rule "+added)
		if code := agent.Stop(); code != 0 {
			t.Errorf("the agent of %s stopped with code %d", source[0], code)
		}
	}

	t.Log("it takes bundles from a registry too")
	site := remotetest.Start(t, false)
	registry := []string{"--server", site.OCI + "/acme/policy", "--trust", keys.Public}
	bans("pushed", "[ConfigMap]", "").in(t, dir)
	build.Expect(t, 0)
	harness.Remit(t, append([]string{"publish", out}, registry...)...).Expect(t, 0)
	agent := w.StartAgent(t, registry...)
	agent.AwaitReady(t)
	w.awaitDenial(t, labelled(configMap("default", "c"), "pushed"), "breaks rule pushed")
	agent.Stop()
}

// distribution follows a policy repository through a server, and then loses that server.
func distribution(t *testing.T, w *world) {
	repo := harness.NewRepo(t)
	shipped(t, repo.Dir)
	repo.Push(t, "Start with the shipped policy")
	server, in := harness.StartServer(t, repo.URL), newInbox(t)
	token, trust := filepath.Join(t.TempDir(), "token"), filepath.Join(t.TempDir(), "trusted.pub")
	harness.WriteFile(t, token, server.Token(t, "test", "agent"))
	harness.WriteFile(t, trust, harness.ReadFile(t, server.Keys.Public))
	args := []string{"--server", server.URL, "--trust", trust, "--token-file", token, in.flag()}
	older, err := harness.Request(http.MethodGet, server.URL+"/bundles/stable/cluster.tar.gz", harness.ReadFile(t, token), "")
	check(t, err)
	agent := w.start(t, args...)
	w.namespace(t, "busy")
	banned := labelled(deployment("busy", "api", ""), "pushed")

	t.Log("a push takes effect under concurrent writes, with no failed request")
	w.admin.try(banned).passes(t)
	var commit string
	underLoad(t, w, "busy", func() {
		bans("pushed", "[apps/Deployment]", "").in(t, repo.Dir)
		commit = repo.Push(t, "Add a rule")
		w.awaitDenial(t, banned, "breaks rule pushed")
	})
	harness.Eventually(t, "a report of the new release", func() error { return lacking(asJSON(in.all()[len(in.all())-1].Agent), commit) })

	t.Log("with the server killed, the agent shows as stale")
	server.Kill()
	awaitMetric(t, agent, `problem{component="source"}`, 1)
	awaitMetric(t, agent, "bundle_age_seconds", metric(t, agent, "bundle_age_seconds")+1)
	w.admin.try(banned).denied(t, "breaks rule pushed")

	t.Log("restarted on an empty disk, it goes on enforcing")
	agent.Kill()
	agent = w.start(t, args...)
	w.admin.try(banned).denied(t, "breaks rule pushed")
	w.admin.try(deployment("busy", "api", "")).passes(t)

	t.Log("an old signed bundle is refused, also by an agent with an empty disk")
	serveAt(t, server.URL, older)
	agent.AwaitLog(t, "older than one already accepted")
	agent.Kill()
	agent = w.start(t, args...)
	agent.AwaitLog(t, "older than one already accepted")
	w.admin.try(banned).denied(t, "breaks rule pushed")

	t.Log("a removed key is noticed without a restart, and nothing passes unjudged")
	harness.WriteFile(t, trust, harness.ReadFile(t, harness.NewKeys(t).Public))
	awaitNotReady(t, agent, "source:")
	w.admin.try(deployment("busy", "api", "")).isOutage(t)
	harness.WriteFile(t, trust, harness.ReadFile(t, server.Keys.Public))
	w.awaitDenial(t, banned, "breaks rule pushed")
}

func awaitNotReady(t *testing.T, agent *harness.Agent, reasons ...string) {
	t.Helper()
	agent.Await(t, "the agent to say why it is not ready", func() error {
		_, err := agent.Get("/readyz")
		return lacking(fmt.Sprint(err), append(reasons, "503")...)
	})
}

// serveAt takes a dead server's address, and answers every request with one file.
func serveAt(t *testing.T, url string, content []byte) {
	t.Helper()
	listener, err := net.Listen("tcp", strings.TrimPrefix(url, "http://"))
	check(t, err)
	mirror := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(content) // The agent may have gone.
	})}}
	mirror.Start()
	t.Cleanup(mirror.Close)
}

// underLoad writes from several goroutines before, during and after change.
// Every good write must pass, and every bad one must be denied.
func underLoad(t *testing.T, w *world, namespace string, change func()) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	var rounds atomic.Int64
	for i := range 4 {
		writers.Go(func() {
			good := strings.Replace(deployment(namespace, fmt.Sprint("writer-", i), ""), "replicas: 1", "replicas: 0", 1)
			for ctx.Err() == nil {
				err := errors.Join(w.admin.apply(with(good, fmt.Sprintf("annotations: {round: r%d}", rounds.Add(1)))).failure(),
					w.admin.apply(deployment(namespace, "bad", "hostNetwork: true")).denial("no-host-network"))
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	awaitRounds := func() {
		enough := rounds.Load() + 20
		harness.Eventually(t, "writes", func() error {
			if rounds.Load() < enough && !t.Failed() {
				return errors.New("too few")
			}
			return nil
		})
	}
	awaitRounds()
	change()
	awaitRounds()
	t.Logf("%d writes", 2*rounds.Load())
}

// outage shows what becomes of writes while no agent answers, and the ways out.
func outage(t *testing.T, w *world) {
	dir := policy(t, bans("one", "[ConfigMap]", ""))
	good, bad := configMap("default", "c"), labelled(configMap("default", "c"), "one")
	agent := w.start(t, "--policy", dir)
	annotate := func(annotation string) {
		w.Kubectl(t, "annotate", "validatingwebhookconfiguration", "remit", annotation).Expect(t, 0)
	}

	t.Log("the annotation switches a running agent off, and on again")
	annotate("remit.internal/break-glass=incident 42")
	w.awaitPassing(t, bad)
	awaitMetric(t, agent, "break_glass", 1)
	annotate("remit.internal/break-glass-")
	w.awaitDenial(t, bad, "breaks rule one")

	t.Log("a webhook that is merely deleted comes back")
	w.admin.delete(webhookPath).passes(t)
	harness.Eventually(t, "the webhook", func() error { return lacking(w.admin.get(webhookPath).text, "configmaps") })

	t.Log("without an agent, only matching writes fail")
	agent.Kill()
	harness.Eventually(t, "the outage", func() error { return lacking(w.admin.try(good).text, "failed calling webhook") })
	w.admin.try(configMap("remit-system", "c")).passes(t)
	w.admin.try(deployment("default", "api", "")).passes(t)

	t.Log("the documented step ends the outage, and holds when an agent returns")
	_, step, _ := strings.Cut(harness.ReadFile(t, harness.Path(t, "docs/install.md")), "## Break glass")
	_, step, _ = strings.Cut(step, "```sh\n")
	step, _, _ = strings.Cut(step, "```")
	harness.Program(t, "sh", "-ec", step).With(w.Kubectl(t).Env...).Expect(t, 0)
	w.awaitPassing(t, bad)
	agent = w.start(t, "--policy", dir, "--failure-policy", "ignore")
	w.admin.try(bad).passes(t)

	t.Log("with --failure-policy ignore, an outage lets writes through")
	annotate("remit.internal/break-glass-")
	w.awaitDenial(t, bad, "breaks rule one")
	agent.Kill()
	w.admin.try(bad).passes(t)
}
