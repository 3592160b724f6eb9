package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing/fstest"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/packs"
)

func init() {
	register("join-review", (*bench).joinInAReview)
	register("join-check", (*bench).joinInACheck)
}

const plainUniqueHost = `# METADATA
# title: No two Ingresses have the same host
# custom: {id: unique-host, kinds: [networking.k8s.io/Ingress], fix: Use another host.}
package remit.cluster.unique_host

violation contains {"msg": sprintf("%s/%s has the host %s", [namespace, name, rule.host])} if {
	some rule in input.review.object.spec.rules
	some namespace, name
	other := data.inventory.namespace[namespace]["networking.k8s.io/v1"].Ingress[name]
	[namespace, name] != [input.review.namespace, input.review.name]
	some theirs in other.spec.rules
	theirs.host == rule.host
}
`

// uniqueHostRule is one way to write that no two Ingresses share a host.
type uniqueHostRule struct {
	name  string
	files fstest.MapFS
}

// packFiles lays out the files of a pack whose names start with prefix as a policy directory.
func packFiles(name, prefix string) (fstest.MapFS, error) {
	chosen, err := packs.Named(name)
	if err != nil {
		return nil, err
	}
	files := fstest.MapFS{}
	for _, pack := range chosen {
		for name, content := range pack.Files {
			if strings.HasPrefix(name, prefix) {
				files[name] = &fstest.MapFile{Data: content}
			}
		}
	}
	return files, nil
}

func (b *bench) uniqueHostRules() ([]uniqueHostRule, error) {
	pack, err := packFiles("workloads", "cluster/unique_ingress_hosts/")
	if err != nil {
		return nil, err
	}
	rules := []uniqueHostRule{
		{"a plain unique-host rule", fstest.MapFS{"cluster/unique_host/rule.rego": {Data: []byte(plainUniqueHost)}}},
		{"the `workloads` pack's", pack},
	}
	if b.library == "" {
		return rules, nil
	}
	files := fstest.MapFS{}
	for _, name := range []string{"template.yaml", "samples/unique-ingress-host/constraint.yaml"} {
		text, err := os.ReadFile(filepath.Join(b.library, "library/general/uniqueingresshost", name))
		if err != nil {
			return nil, err
		}
		files["cluster/"+filepath.Base(name)] = &fstest.MapFile{Data: text}
	}
	return append(rules, uniqueHostRule{"gatekeeper-library's", files}), nil
}

// ingressManifest is Ingress number n. The first two of every hundred share a host.
func ingressManifest(n int) string {
	host := n
	if n%100 == 1 {
		host--
	}
	return fmt.Sprintf(`apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: app-%d
  namespace: team-%d
spec:
  rules:
    - host: app-%d.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: app-%[1]d, port: {number: 80}}
`, n, n%50, host)
}

func sharingAHost(ingresses int) (names []string) {
	for n := range ingresses {
		if n%100 < 2 && n|1 < ingresses {
			names = append(names, fmt.Sprint("app-", n))
		}
	}
	return names
}

const planted = "the generator"

func (b *bench) joinInACheck(ctx context.Context) error {
	rules, err := b.uniqueHostRules()
	if err != nil {
		return err
	}
	counts := [2]int{b.amount(2000), b.amount(20000)}
	var folders [2]string
	for i, count := range counts {
		if folders[i], err = b.writeManifests(fmt.Sprint("ingresses-", i), count, 100, ingressManifest); err != nil {
			return err
		}
	}
	for n, rule := range rules {
		policy, err := b.write(fmt.Sprint("unique-host-", n), rule.files)
		if err != nil {
			return err
		}
		var used [2]usage
		for i, count := range counts {
			var findings []checkFinding
			if used[i], findings, err = b.remitCheck(ctx, folders[i], policy); err != nil {
				return err
			}
			var names []string
			for _, f := range findings {
				names = append(names, f.Object.Name)
			}
			if err := sameFindings(planted, sharingAHost(count), names); err != nil {
				return err
			}
		}
		b.table.growth(fmt.Sprintf("`remit check`, %d Ingresses, %s", counts[1], rule.name), used[0], used[1])
	}
	return nil
}

func (b *bench) joinInAReview(ctx context.Context) error {
	rules, err := b.uniqueHostRules()
	if err != nil {
		return err
	}
	const few = 100
	ingresses := make([]bundles.Object, max(b.amount(10000), few))
	for n := range ingresses {
		if err := yaml.Unmarshal([]byte(ingressManifest(n)), &ingresses[n]); err != nil {
			return err
		}
	}
	for _, rule := range rules {
		compiled, report := bundles.Compile(rule.files)
		if compiled == nil {
			return fmt.Errorf("%s does not compile: %v", rule.name, report.Problems)
		}
		var took [2]figure
		for i, count := range []int{few, len(ingresses)} {
			if took[i], err = b.reviewAmong(ctx, compiled.Bundle(bundles.GateCluster), ingresses[:count], ingresses[:few]); err != nil {
				return err
			}
		}
		ratio := float64(took[1].time) / float64(took[0].time)
		b.table.row(fmt.Sprintf("A review among %d Ingresses, %s", len(ingresses), rule.name), fmt.Sprintf("among %d: %s", few, took[0]),
			took[1].String(), fmt.Sprintf("%.1f× the time", ratio), outcome("2× at most", ratio <= 2))
	}
	return nil
}

// reviewAmong times the update of an object in the inventory together with its review. The first round, which makes the index, is not timed.
func (b *bench) reviewAmong(ctx context.Context, bundle *bundles.Bundle, all, reviewed []bundles.Object) (figure, error) {
	inventory := bundles.NewInventory(all...)
	var samples []time.Duration
	for round := range 1 + b.amount(100) {
		var names []string
		for _, object := range reviewed {
			start := time.Now()
			inventory.Put(object)
			verdict := bundle.Review(ctx, bundles.Review{Object: object, Inventory: inventory, Stage: bundles.StageAdmission})
			samples = append(samples, time.Since(start))
			for _, f := range verdict.Findings {
				names = append(names, f.Object.Name)
			}
		}
		if err := sameFindings(planted, sharingAHost(len(reviewed)), names); err != nil {
			return figure{}, err
		}
		if round == 0 {
			runtime.GC()
		}
	}
	return latency(samples[len(reviewed):]), nil
}
