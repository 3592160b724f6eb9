//go:build e2e && linux

package main

import (
	"fmt"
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
	"github.com/remit/remit/internal/kube"
	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/stage"
)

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
