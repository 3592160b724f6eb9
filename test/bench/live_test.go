//go:build e2e && linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/kube"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/internal/signedpair"
	"github.com/remit/remit/rego"
	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/stage"
)

// These need real servers, so they use the tests' harness. Each runs once, and prints rows of the table.
var (
	check = releasetest.Check
	rows  = table{out: os.Stdout}
)

// memory reads a figure such as VmRSS or VmHWM, in bytes.
func memory(b *testing.B, p *harness.Process, field string) int64 {
	status := harness.ReadFile(b, fmt.Sprintf("/proc/%d/status", p.PID()))
	kib, err := strconv.ParseInt(regexp.MustCompile(field + `:\s*(\d+)`).FindStringSubmatch(status)[1], 10, 64)
	check(b, err)
	return kib << 10
}

func BenchmarkLongPolls(b *testing.B) {
	const clients = 5000
	key, address := releasetest.NewKey(b), harness.FreeAddr(b)
	server := &harness.Server{URL: "http://" + address, Data: b.TempDir()}
	server.Command = harness.Remit(b, "serve", "--trust", key.PublicFile, "--data", server.Data, "--listen", address)
	secret, token := server.Token(b, "pipeline", "publisher"), server.Token(b, "prod", "agent")
	publisher := api.NewClient(server.URL, secret, nil)
	server.Restart(b)
	policy, _ := bundles.Compile(rego.Policy)
	release := func(sequence uint64) api.Upload {
		archives, err := signedpair.Of(policy).Sign(key.SigningKey, bundles.Release{Channel: "stable", Sequence: sequence})
		check(b, err)
		return api.Upload{Archives: archives}
	}
	_, err := publisher.Publish(b.Context(), release(1))
	check(b, err)
	empty := memory(b, server.Process, "VmRSS")

	connections, tags := make([]*http.Client, clients), make([]string, clients)
	pullAll := func(limit int, wait bool) *errgroup.Group {
		var group errgroup.Group
		group.SetLimit(limit)
		for i := range connections {
			if connections[i] == nil {
				connections[i] = &http.Client{Transport: &http.Transport{}}
				b.Cleanup(connections[i].CloseIdleConnections)
			}
			group.Go(func() (err error) {
				tags[i], err = pull(b.Context(), connections[i], server.URL, token, map[bool]string{true: tags[i]}[wait])
				return err
			})
		}
		return &group
	}
	check(b, pullAll(50, false).Wait()) // Opens the connections, which neither side is timed for.

	var plain, polled []time.Duration
	var idle int64
	for round := range uint64(5) {
		upload, waiting := release(2+round), pullAll(clients, true)
		server.Await(b, "all to wait", func() error {
			metrics, err := harness.Request(http.MethodGet, server.URL+"/metrics", secret, "")
			if !strings.Contains(string(metrics), fmt.Sprint("remit_long_polls ", clients)) {
				return fmt.Errorf("they do not yet: %w", err)
			}
			return nil
		})
		if round == 0 {
			idle = (memory(b, server.Process, "VmRSS") - empty) / clients
		}
		start := time.Now()
		_, err := publisher.Publish(b.Context(), upload)
		check(b, err)
		check(b, waiting.Wait())
		polled, start = append(polled, time.Since(start)), time.Now()
		check(b, pullAll(clients, false).Wait())
		plain = append(plain, time.Since(start))
	}
	ratio := float64(median(polled)) / float64(median(plain))
	rows.row(fmt.Sprintf("A new release reaching %d long polls, from its upload", clients), "plain downloads: "+short(median(plain)),
		fmt.Sprintf("%s (%d KiB for each idle client)", short(median(polled)), idle>>10), fmt.Sprintf("%.2f× the time", ratio),
		outcome("1.5× at most, under 50 KiB", ratio <= 1.5 && idle < 50<<10))
}

// pull downloads the cluster bundle and returns its ETag. Given the last one, it waits for the next.
func pull(ctx context.Context, client *http.Client, url, token, tag string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/bundles/stable/cluster.tar.gz", nil)
	if err != nil {
		return "", err
	}
	if req.Header.Set("Authorization", "Bearer "+token); tag != "" {
		req.Header.Set("If-None-Match", tag)
		req.Header.Set("Prefer", "wait=120")
	}
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if n, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode != http.StatusOK || n != resp.ContentLength {
		return "", fmt.Errorf("%s after %d bytes: %w", resp.Status, n, err)
	}
	return resp.Header.Get("ETag"), nil
}

func BenchmarkAgent(b *testing.B) {
	cluster := harness.StartCluster(b)
	cluster.Apply(b, stage.Namespace("shop")).Expect(b, 0)
	client, err := kube.Connect(cluster.Kubeconfig, "")
	check(b, err)
	create := func(resource schema.GroupVersionResource, manifest string) error {
		var object unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(manifest), &object); err != nil {
			return err
		}
		_, err := client.Dynamic.Resource(resource).Namespace("shop").Create(b.Context(), &object, metav1.CreateOptions{})
		return err
	}
	// A paused Deployment makes no ReplicaSet, whose writes would compete for the two cores.
	writes := func(prefix string) figure {
		samples := make([]time.Duration, 1100)
		for i := range samples {
			manifest := strings.Replace(stage.Deployment("shop", fmt.Sprint(prefix, i)), "1.4.2", fmt.Sprint("1.4.", i), 1) + "  paused: true\n"
			start := time.Now()
			check(b, create(schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}, manifest))
			samples[i] = time.Since(start)
			time.Sleep(10 * time.Millisecond)
		}
		return latency(samples[100:])
	}
	without := writes("without-")
	agent := cluster.StartAgent(b, "--policy", harness.Path(b, "rego"), "--audit-interval", "0")
	agent.AwaitReady(b)
	with := writes("with-")
	rows.row("Creating a Deployment on a real API server, shipped rules", "no agent: "+without.String(), with.String(), short(with.time-without.time)+" more", "")
	agent.Stop()
	cluster.Kubectl(b, "delete", "validatingwebhookconfiguration", "remit").Expect(b, 0)

	policy := b.TempDir()
	harness.WriteFile(b, policy+"/cluster/owner.rego", `# METADATA
# title: ConfigMaps have an owner
# custom: {id: owner, kinds: [ConfigMap], fix: Add one.}
package remit.cluster.owner

violation contains {"msg": sprintf("%s has no owner", [input.review.name])} if not input.review.object.data.owner
`)
	var audits [2]usage
	var listing [2]time.Duration
	made, configMaps := 0, schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	for i, count := range []int{10_000, 100_000} {
		var group errgroup.Group
		for group.SetLimit(32); made < count; made++ {
			manifest := fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d}, data: {%s: '%0500d'}}", made, map[bool]string{true: "note", false: "owner"}[made%20 == 0], made)
			group.Go(func() error {
				return create(configMaps, manifest)
			})
		}
		check(b, group.Wait())
		start := time.Now()
		check(b, client.Each(b.Context(), configMaps, func(bundles.Object) {}))
		listing[i] = time.Since(start)
		agent := cluster.StartAgent(b, "--policy", policy, "--audit-interval", "1h")
		agent.AwaitLog(b, "audit done")
		done := regexp.MustCompile(`audit done" objects=(\d+) .*complete=true took=(\S+)`).FindStringSubmatch(agent.Log())
		if done == nil || done[1] != strconv.Itoa(count) {
			b.Fatal(agent.Log())
		}
		audits[i].PeakBytes = memory(b, agent.Process, "VmHWM")
		audits[i].Wall, err = time.ParseDuration(done[2])
		check(b, err)
		agent.Stop()
		cluster.Kubectl(b, "delete", "validatingwebhookconfiguration", "remit").Expect(b, 0)
	}
	rows.growth("The agent auditing 100000 ConfigMaps, one in 20 with a finding", audits[0], audits[1])
	rows.row("Only listing them from the API server", "a tenth: "+short(listing[0]), short(listing[1]), fmt.Sprintf("%.1f× the time", float64(listing[1])/float64(listing[0])), "")
}

func BenchmarkPullRequest(b *testing.B) {
	gitea := harness.StartGitea(b)
	gitea.AddOrg(b, "acme")
	alice := gitea.AddUser(b, "alice")
	gitea.AddTeam(b, "acme", "platform", alice)
	var took [2]usage
	for i, roots := range []int{50, 500} {
		repo := gitea.AddRepo(b, "acme", fmt.Sprint("roots-", roots))
		work := repo.Clone(b, alice)
		for n := range roots {
			name := fmt.Sprint("app-", n)
			work.Write(b, name+"/base/kustomization.yaml", "resources: [all.yaml]\n")
			work.Write(b, name+"/base/all.yaml", stage.Namespace(name)+"---\n"+stage.Deployment(name, "web"))
			work.Write(b, name+"/prod/kustomization.yaml", "resources: [../base]\nreplicas: [{name: web, count: 3}]\n")
		}
		work.Push(b, "Add the apps")
		work.Git(b, "switch", "--quiet", "--create", "change")
		work.Write(b, "app-7/base/all.yaml", stage.Namespace("app-7")+"---\n"+stage.Deployment("app-7", "web", "hostNetwork: true"))
		work.Push(b, "Use the node's network")
		number := repo.OpenPull(b, alice, "change", "main", "Use the node's network")
		pr := harness.Remit(b, "pr", "--policy", harness.Path(b, "rego"), "--forge", "gitea", "--forge-url", gitea.URL, "--repo", repo.Path, "--number", strconv.Itoa(number)).
			In(work.Dir).With("REMIT_FORGE_TOKEN=" + alice.Token)
		var samples []time.Duration
		for range 5 {
			start := time.Now()
			if out := pr.Expect(b, 1).Stdout; strings.Count(out, "breaks rule") != 1 {
				b.Fatal(out)
			}
			samples = append(samples, time.Since(start))
		}
		took[i].Wall = median(samples)
	}
	ratio := float64(took[1].Wall) / float64(took[0].Wall)
	rows.row("`remit pr` on Gitea, one of 500 kustomize roots changed", "a tenth: "+short(took[0].Wall), short(took[1].Wall),
		fmt.Sprintf("%.1f× the time", ratio), outcome("about 10× at most", ratio <= tenfold))
}
