package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing/fstest"

	"github.com/remit/remit/internal/packs"
)

func init() { register("startup", (*bench).startUp) }

// Of the shipped rules the Pod breaks only no-host-network, which is the one rule that conftest is given.
const (
	onePod = `apiVersion: v1
kind: Pod
metadata: {name: api, namespace: shop}
spec:
  hostNetwork: true
  containers:
    - name: api
      image: registry.example/api:1.4
      resources: {requests: {cpu: 10m, memory: 64Mi}, limits: {cpu: 100m, memory: 64Mi}}
`
	hostNetworkRule = `package main

deny contains "hostNetwork is true, which puts the Pod on the node's own network" if input.spec.hostNetwork
`
)

// startUp measures the small runs that people make all day, where starting is most of the work.
func (b *bench) startUp(ctx context.Context) error {
	dir, err := b.write("startup", fstest.MapFS{"pod.yaml": {Data: []byte(onePod)}, "conftest/rule.rego": {Data: []byte(hostNetworkRule)}})
	if err != nil {
		return err
	}
	pod, policy := filepath.Join(dir, "pod.yaml"), filepath.Join(dir, "policy")
	if out, err := exec.CommandContext(ctx, b.remit, "init", policy).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	if err := b.lintAgainstOPA(ctx, policy); err != nil {
		return err
	}
	peer, theirs, err := b.conftest(ctx, pod, filepath.Join(dir, "conftest"))
	if err != nil {
		return err
	}
	shipped, ours, err := b.checkWarm(ctx, pod, policy)
	if err != nil {
		return err
	}
	if err := sameFindings("conftest", theirs, ours); err != nil {
		return err
	}
	b.table.within("`remit check`, one Pod, the shipped policy, warm cache", "`conftest test`, one rule", peer, shipped, 2)

	all, err := packs.All()
	if err != nil {
		return err
	}
	add := []string{"add", "--to", policy}
	for _, pack := range all {
		add = append(add, pack.Name)
	}
	if out, err := exec.CommandContext(ctx, b.remit, add...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	withPacks, ours, err := b.checkWarm(ctx, pod, policy)
	if err != nil {
		return err
	}
	// The packs find more than conftest's one rule, so they are held to a run with an empty cache.
	cold, findings, err := b.remitCheck(ctx, pod, policy)
	if err != nil {
		return err
	}
	if err := sameFindings("a run with an empty cache", messagesOf(findings), ours); err != nil {
		return err
	}
	b.table.within("The same with every pack", "`conftest test`, one rule", peer, withPacks, 4)
	b.table.row("The same with an empty cache", "", cold.figure().String(), "", "")
	return nil
}

func (b *bench) lintAgainstOPA(ctx context.Context, policy string) error {
	peer, err := b.measure(ctx, 0, "opa", "check", policy)
	if err != nil {
		return err
	}
	remit, err := b.measure(ctx, 0, b.remit, "lint", policy)
	if err == nil {
		b.table.within("`remit lint`, the shipped policy", "`opa check`", peer, remit, 1.5)
	}
	return err
}

func (b *bench) checkWarm(ctx context.Context, pod, policy string) (usage, []string, error) {
	used, err := b.measureWarm(ctx, 1, b.remit, "check", pod, "--policy", policy, "--format", "json")
	var result struct{ Findings []checkFinding }
	if err == nil {
		err = json.Unmarshal(used.stdout, &result)
	}
	return used, messagesOf(result.Findings), err
}

func messagesOf(findings []checkFinding) (messages []string) {
	for _, f := range findings {
		messages = append(messages, f.Message)
	}
	return messages
}

// within adds a row in which Remit should take at most target times as long as a peer.
func (t *table) within(work, name string, peer, remit usage, target float64) {
	wall, cpu := float64(remit.Wall)/float64(peer.Wall), float64(remit.CPU)/float64(peer.CPU)
	t.row(work, name+": "+peer.figure().String(), remit.figure().String(),
		fmt.Sprintf("%.1f× the time, %.1f× the CPU", wall, cpu), outcome(fmt.Sprintf("%g× at most", target), wall <= target))
}
