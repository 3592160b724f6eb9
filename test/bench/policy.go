package main

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
)

var (
	//go:embed testdata/policies.yaml
	ownPolicies string
	//go:embed testdata/pods.rego
	ownLibrary string
)

// policy is a list of Gatekeeper policies that judge every Pod.
type policy struct {
	origin string
	pairs  []pair
}

type pair struct{ template, constraint unstructured.Unstructured }

func loadPolicy(library string) (*policy, error) {
	if library != "" {
		return libraryPolicy(library)
	}
	p := &policy{origin: "this repository"}
	for texts := range slices.Chunk(strings.Split(ownPolicies, "\n---\n"), 2) {
		if strings.Contains(texts[0], "import data.lib.pods") {
			texts[0] += fmt.Sprintf("\n            libs: [%q]", ownLibrary)
		}
		one, err := parsePair(texts[0], texts[1])
		if err != nil {
			return nil, err
		}
		p.pairs = append(p.pairs, one.onEveryPod())
	}
	return p, nil
}

// libraryPolicy takes each template whose first sample Constraint is for Pods, unless the lint refuses it.
func libraryPolicy(checkout string) (*policy, error) {
	p := &policy{origin: "gatekeeper-library"}
	templates, _ := filepath.Glob(filepath.Join(checkout, "library", "*", "*", "template.yaml"))
	for _, path := range templates {
		samples, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "samples", "*", "constraint.yaml"))
		if len(samples) == 0 {
			continue
		}
		one, err := readPair(path, samples[0])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if !one.judgesPods() {
			continue
		}
		_, problems := (&policy{pairs: []pair{one}}).compile()
		if !slices.ContainsFunc(problems, func(p diag.Problem) bool { return p.Check == diag.CheckRequesterIdentity }) {
			p.pairs = append(p.pairs, one.onEveryPod())
		}
	}
	if len(p.pairs) == 0 {
		return nil, fmt.Errorf("%s holds no library/*/*/template.yaml for Pods; name the top of a gatekeeper-library checkout", checkout)
	}
	return p, nil
}

func readPair(templatePath, constraintPath string) (pair, error) {
	template, err := os.ReadFile(templatePath)
	if err != nil {
		return pair{}, err
	}
	constraint, err := os.ReadFile(constraintPath)
	if err != nil {
		return pair{}, err
	}
	return parsePair(string(template), string(constraint))
}

func parsePair(template, constraint string) (p pair, err error) {
	if err = yaml.Unmarshal([]byte(template), &p.template); err == nil {
		err = yaml.Unmarshal([]byte(constraint), &p.constraint)
	}
	return p, err
}

func (p pair) judgesPods() bool {
	entries, _, _ := unstructured.NestedSlice(p.constraint.Object, "spec", "match", "kinds")
	return slices.ContainsFunc(entries, func(entry any) bool {
		fields, _ := entry.(map[string]any)
		kinds, _, _ := unstructured.NestedStringSlice(fields, "kinds")
		return slices.Contains(kinds, "Pod")
	})
}

// onEveryPod drops the Constraint's own selectors, so that no side gains by skipping it. Its name becomes unique.
func (p pair) onEveryPod() pair {
	p.constraint.SetName(p.template.GetName())
	p.constraint.Object["spec"].(map[string]any)["match"] = map[string]any{
		"kinds": []any{map[string]any{"apiGroups": []any{""}, "kinds": []any{"Pod"}}},
	}
	return p
}

// spread picks n of the policies, evenly.
func (p *policy) spread(n int) *policy {
	some := &policy{origin: p.origin}
	for i := range min(n, len(p.pairs)) {
		some.pairs = append(some.pairs, p.pairs[i*len(p.pairs)/min(n, len(p.pairs))])
	}
	return some
}

func (p *policy) objects() (objects []map[string]any) {
	for _, one := range p.pairs {
		objects = append(objects, one.template.DeepCopy().Object, one.constraint.DeepCopy().Object)
	}
	return objects
}

// files lays the policies out as a policy directory.
func (p *policy) files() fstest.MapFS {
	files := fstest.MapFS{}
	for i, object := range p.objects() {
		files[fmt.Sprintf("cluster/%04d.yaml", i)] = &fstest.MapFile{Data: mustYAML(object)}
	}
	return files
}

func (p *policy) compile() (*bundles.Policy, []diag.Problem) {
	compiled, report := bundles.Compile(p.files())
	return compiled, report.Problems
}

// bundle returns a cluster bundle that has judged nothing yet.
func (p *policy) bundle() (*bundles.Bundle, error) {
	compiled, problems := p.compile()
	if compiled == nil {
		return nil, fmt.Errorf("the policies do not compile: %v", problems)
	}
	return compiled.Bundle(bundles.GateCluster), nil
}

func mustYAML(object map[string]any) []byte {
	text, err := yaml.Marshal(object)
	if err != nil {
		panic(err) // Every object here was decoded from JSON or YAML.
	}
	return text
}
