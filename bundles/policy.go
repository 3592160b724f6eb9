package bundles

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"

	"github.com/open-policy-agent/opa/v1/cover"

	"github.com/remit/remit/bundles/internal/archive"
	"github.com/remit/remit/bundles/internal/compile"
	"github.com/remit/remit/bundles/internal/config"
	"github.com/remit/remit/internal/diag"
)

// Policy is a policy directory that passed the lint.
type Policy struct {
	bundles  map[Gate]*Bundle
	fixtures map[string][]Fixture
	tests    compile.Tests
	// validators check parameters, by rule id.
	validators map[string]compile.Validator
	config     *config.File
	cover      *cover.Cover
}

// Report is the lint's account of a policy.
type Report struct {
	// Rules counts the rules that were checked.
	Rules int
	// Problems are sorted by position. Their files are relative to the policy directory.
	Problems []Problem
}

// Fixture is a YAML File that lies beside a Rule, to test it.
type Fixture = compile.Fixture

// Compile reads, lints and compiles the policy directory at the root of fsys.
// The policy is nil if the report holds an error.
func Compile(fsys fs.FS) (*Policy, Report) {
	return newPolicy(compile.Policy(fsys))
}

// File is a file's name and its bytes, however they were saved.
type File = compile.File

// CompileSuiteTest compiles one Gatekeeper Constraint and its template alone,
// to judge objects as gator verify does. If they are tested within a policy,
// what its remit.yaml tells the lint holds for them; within may be nil. A
// Constraint that does not fit its schema gives errors whose Rule is its name.
func CompileSuiteTest(template, constraint File, within *Policy) (*Policy, Report) {
	settings := &config.File{}
	if within != nil {
		settings = within.config
	}
	return newPolicy(compile.SuiteTest(template, constraint, settings))
}

func newPolicy(result compile.Result) (*Policy, Report) {
	report := Report{Rules: result.Rules, Problems: result.Problems}
	if diag.HasError(result.Problems) {
		return nil, report
	}
	p := &Policy{fixtures: result.Fixtures, tests: result.Tests, validators: result.Validators, config: result.Config}
	loadGate := func(gate Gate, b **Bundle) (err error) {
		c := result.Contents[string(gate)]
		*b, err = load(c, Info{Gate: gate, Revision: c.Revision(), Format: archive.Format})
		return err
	}
	var cluster, forge *Bundle
	forgeLoaded := compile.InBackground(func() error { return loadGate(GateForge, &forge) })
	if err := cmp.Or(loadGate(GateCluster, &cluster), forgeLoaded()); err != nil {
		report.Problems = diag.Sort(append(report.Problems, compileProblem(err)))
		return nil, report
	}
	p.bundles = map[Gate]*Bundle{GateCluster: cluster, GateForge: forge}
	return p, report
}

// Bundle returns one gate's bundle, not yet signed.
func (p *Policy) Bundle(gate Gate) *Bundle { return p.bundles[gate] }

// Fixtures lists the manifests that lie beside the cluster rules.
func (p *Policy) Fixtures() []Fixture { return p.fixtures[string(GateCluster)] }

// ForgeFixtures lists the YAML files that lie beside the forge rules.
func (p *Policy) ForgeFixtures() []Fixture { return p.fixtures[string(GateForge)] }

// Isolate is [Bundle.Isolate] for a rule of either gate, with some parameters laid over its defaults. They must fit its schema.
func (p *Policy) Isolate(id string, parameters map[string]any) (*Bundle, error) {
	for _, b := range p.bundles {
		alone := b.Isolate(id)
		if len(alone.rules) == 0 {
			continue
		}
		r := alone.rules[0]
		maps.Copy(r.Parameters, parameters)
		valid, faults := p.validators[id](r.Parameters)
		if len(parameters) > 0 && len(faults) > 0 {
			return nil, errors.New(faults[0].Message)
		}
		r.Parameters, r.parameters = valid, parametersOf(valid)
		return alone, nil
	}
	return nil, fmt.Errorf("the policy has no rule %s", id)
}

// Excludes reports whether remit.yaml leaves out a file of the policy directory.
func (p *Policy) Excludes(file string) bool { return p.config.Excludes(file) >= 0 }
