package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing/fstest"
)

func init() {
	register("gator", (*bench).againstGator)
	register("conftest", (*bench).againstConftest)
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

// write copies files into a new folder, and returns its path.
func (b *bench) write(name string, files fs.FS) (string, error) {
	return b.path(name), os.CopyFS(b.path(name), files)
}

// writeManifests writes count manifests into a new folder.
func (b *bench) writeManifests(name string, count, perFile int, manifest func(n int) string) (string, error) {
	files := fstest.MapFS{}
	for first := 0; first < count; first += perFile {
		var manifests []string
		for n := first; n < min(first+perFile, count); n++ {
			manifests = append(manifests, manifest(n))
		}
		files[fmt.Sprintf("%06d.yaml", first)] = &fstest.MapFile{Data: []byte(strings.Join(manifests, "---\n"))}
	}
	return b.write(name, files)
}

// writePods writes distinct Pods into 200 files.
func (b *bench) writePods(name string, pods int) (string, error) {
	return b.writeManifests(name, pods, max(pods/200, 1), b.generator().flowManifest)
}

type checkFinding struct {
	Rule, Message string
	Object        struct{ Name string }
}

func (b *bench) remitCheck(ctx context.Context, pods, policy string) (usage, []checkFinding, error) {
	used, err := b.measure(ctx, 1, b.remit, "check", pods, "--policy", policy, "--format", "json")
	var result struct{ Findings []checkFinding }
	if err == nil {
		err = json.Unmarshal(used.stdout, &result)
	}
	return used, result.Findings, err
}

// lighter adds a row in which Remit should be target times faster than a peer, in at most a share of its memory.
func (t *table) lighter(work, name string, peer, remit usage, target, share float64) {
	ratio, memory := float64(peer.Wall)/float64(remit.Wall), float64(remit.PeakBytes)/float64(peer.PeakBytes)
	t.row(work, name+": "+peer.figure().String(), remit.figure().String(), fmt.Sprintf("%.1f× faster, %.0f%% of the memory", ratio, 100*memory),
		outcome(fmt.Sprintf("%g×, %g%% at most", target, 100*share), ratio >= target && memory <= share))
}

func (b *bench) againstGator(ctx context.Context) error {
	if _, err := exec.LookPath("gator"); err != nil {
		return fmt.Errorf("%w; run go install github.com/open-policy-agent/gatekeeper/v3/cmd/gator@v3.23.1", err)
	}
	count, some := b.amount(2000), b.policy.spread(10)
	pods, err := b.writePods("gator-pods", count)
	if err != nil {
		return err
	}
	policy, err := b.write("gator-policy", some.files())
	if err != nil {
		return err
	}
	peer, err := b.measure(ctx, 1, "gator", "test", "--filename", policy, "--filename", pods, "--output", "json")
	if err != nil {
		return err
	}
	type named struct{ Metadata struct{ Name string } }
	var results []struct {
		Msg                         string
		Constraint, ViolatingObject named
	}
	if err := json.Unmarshal(peer.stdout, &results); err != nil {
		return fmt.Errorf("gator's output: %w", err)
	}
	remit, findings, err := b.remitCheck(ctx, pods, policy)
	if err != nil {
		return err
	}
	var theirs, ours []string
	for _, r := range results {
		theirs = append(theirs, r.ViolatingObject.Metadata.Name+" "+r.Constraint.Metadata.Name+": "+r.Msg)
	}
	for _, f := range findings {
		ours = append(ours, f.Object.Name+" "+f.Rule+": "+f.Message)
	}
	if err := sameFindings("gator", theirs, ours); err != nil {
		return err
	}
	b.table.lighter(fmt.Sprintf("`remit check`, %d distinct Pods, %d Constraints", count, len(some.pairs)), "`gator test`", peer, remit, 15, 1)
	return nil
}

// One rule, written for each program. The message names the Pod, so no cache can help.
const (
	ruleBody = ` if {
	some container in POD.spec.containers
	not container.resources.limits.memory
	msg := sprintf("container %s of %s has no memory limit", [container.name, POD.metadata.name])
}
`
	conftestRule = "package main\n\ndeny contains msg" + ruleBody
	remitRule    = `# METADATA
# title: Containers have a memory limit
# custom: {id: memory-limit, kinds: [Pod], fix: Set resources.limits.memory.}
package remit.cluster.memory_limit

violation contains {"msg": msg}` + ruleBody
)

func (b *bench) againstConftest(ctx context.Context) error {
	rules, err := b.write("one-rule", fstest.MapFS{
		"conftest/rule.rego":                   {Data: []byte(strings.ReplaceAll(conftestRule, "POD", "input"))},
		"remit/cluster/memory_limit/rule.rego": {Data: []byte(strings.ReplaceAll(remitRule, "POD", "input.review.object"))},
	})
	if err != nil {
		return err
	}
	count := b.amount(6000)
	pods, err := b.writePods("conftest-pods", count)
	if err != nil {
		return err
	}
	peer, theirs, err := b.conftest(ctx, pods, filepath.Join(rules, "conftest"))
	if err != nil {
		return err
	}
	remit, findings, err := b.remitCheck(ctx, pods, filepath.Join(rules, "remit"))
	if err != nil {
		return err
	}
	var ours []string
	for _, f := range findings {
		ours = append(ours, f.Message)
	}
	if err := sameFindings("conftest", theirs, ours); err != nil {
		return err
	}
	b.table.lighter(fmt.Sprintf("`remit check`, %d distinct Pods, one rule", count), "`conftest test`", peer, remit, 12, 0.75)
	return b.checkGrowth(ctx, filepath.Join(rules, "remit"))
}

func (b *bench) checkGrowth(ctx context.Context, policy string) error {
	counts := [2]int{b.amount(2000), b.amount(20000)}
	var used [2]usage
	for i, count := range counts {
		pods, err := b.writePods(fmt.Sprint("growth-pods-", i), count)
		if err != nil {
			return err
		}
		if used[i], _, err = b.remitCheck(ctx, pods, policy); err != nil {
			return err
		}
	}
	b.table.growth(fmt.Sprintf("`remit check`, %d distinct Pods, one rule", counts[1]), used[0], used[1])
	return nil
}

func (b *bench) conftest(ctx context.Context, pods, policy string) (used usage, messages []string, err error) {
	if used, err = b.measure(ctx, 1, "conftest", "test", pods, "--policy", policy, "--output", "json"); err != nil {
		return used, nil, err
	}
	var results []struct{ Failures []struct{ Msg string } }
	if err := json.Unmarshal(used.stdout, &results); err != nil {
		return used, nil, fmt.Errorf("conftest's output: %w", err)
	}
	for _, r := range results {
		for _, f := range r.Failures {
			messages = append(messages, f.Msg)
		}
	}
	return used, messages, nil
}
