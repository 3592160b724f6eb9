package bundles

import (
	"io/fs"

	"github.com/open-policy-agent/opa/v1/cover"

	"github.com/remit/remit/bundles/internal/archive"
	"github.com/remit/remit/bundles/internal/compile"
	"github.com/remit/remit/internal/diag"
)

// Policy is a policy directory that passed the lint.
type Policy struct {
	bundles  map[Gate]*Bundle
	fixtures []Fixture
	tests    compile.Tests
	cover    *cover.Cover
}

// Report is the lint's account of a policy.
type Report struct {
	// Rules counts the rules that were checked.
	Rules int
	// Problems are sorted by position. Their files are relative to the policy directory.
	Problems []Problem
}

// Fixture is a manifest File that lies beside a cluster Rule, to test it.
type Fixture = compile.Fixture

// Compile reads, lints and compiles the policy directory at the root of fsys.
// The policy is nil if the report holds an error.
func Compile(fsys fs.FS) (*Policy, Report) {
	result := compile.Policy(fsys)
	report := Report{Rules: result.Rules, Problems: result.Problems}
	if diag.HasError(result.Problems) {
		return nil, report
	}
	p := &Policy{bundles: map[Gate]*Bundle{}, fixtures: result.Fixtures, tests: result.Tests}
	for _, gate := range []Gate{GateCluster, GateForge} {
		c := result.Contents[string(gate)]
		b, err := load(c, Info{Gate: gate, Revision: c.Revision(), Format: archive.Format})
		if err != nil {
			report.Problems = diag.Sort(append(report.Problems, compileProblem(err)))
			return nil, report
		}
		p.bundles[gate] = b
	}
	return p, report
}

// Bundle returns one gate's bundle, not yet signed.
func (p *Policy) Bundle(gate Gate) *Bundle { return p.bundles[gate] }

// Fixtures lists the manifests that lie beside the cluster rules.
func (p *Policy) Fixtures() []Fixture { return p.fixtures }
