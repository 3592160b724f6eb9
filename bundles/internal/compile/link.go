package compile

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/archive"
	"github.com/remit/remit/bundles/internal/entrypoint"
	"github.com/remit/remit/bundles/internal/rewrite"
	"github.com/remit/remit/bundles/internal/spec"
)

// link gathers one gate's rules, the helpers that they reach, their settings and the entry point.
func (b *build) link(p *program, gate string, exemptions []spec.Exemption) archive.Contents {
	s := spec.Spec{Rules: []spec.Rule{}, Settings: spec.Settings{
		Clusters: b.config.Clusters, Workloads: b.config.WorkloadKinds(), Excluded: b.excluded, IdentityKeys: b.config.IdentityKeys, AcceptedKeys: b.config.AcceptedKeys,
		Render: b.config.Render, Unknown: b.config.Unknown, MeantEmpty: slices.Contains(b.config.EmptyGates, gate),
	}}
	if gate == spec.Cluster {
		s.Expansions = b.gatekeeper.Expansions
	}
	keep := map[string]bool{}
	for _, r := range b.rules {
		if r.gate != gate {
			continue
		}
		reached := p.reach(r.violation().String())
		maps.Copy(keep, reached)
		r.Digest = digest(p, reached, r.Parameters)
		r.ReadsInventory = gate == spec.Cluster && p.mentions(reached, inventoryRoot)
		s.Rules = append(s.Rules, r.Rule)
	}
	slices.SortFunc(s.Rules, func(x, y spec.Rule) int { return cmp.Compare(x.ID, y.ID) })
	for _, e := range exemptions {
		if b.find(e.Rule).gate == gate {
			s.Exemptions = append(s.Exemptions, e)
		}
	}
	helpers := packageRoot(gate + "_lib")
	move := func(ref ast.Ref) ast.Ref {
		if ref.HasPrefix(libRoot) {
			return helpers.Concat(ref[len(libRoot):])
		}
		return ref
	}
	c := archive.Contents{Gate: gate, Files: entrypoint.Files(gate, &s, entrypoint.Program{Compiler: p.compiler, Analyzer: p.analyzer, Move: move})}
	c.Roots = []string{"remit/" + gate, "remit/" + gate + "_config", "remit/" + gate + "_lib", "remit/" + gate + "_main"}
	if gate == spec.Cluster {
		c.Roots = append(c.Roots, "remit/gatekeeper", "remit/conftest")
	}
	c.Files[spec.File(gate)] = mustJSON(s)
	for _, m := range b.sortedModules() {
		if m.test || !m.holdsAny(keep) {
			continue
		}
		editor := rewrite.New(m.text, m.parsed)
		editor.Drop(func(r *ast.Rule) bool { return keep[groupOf(r)] })
		editor.Move(libRoot, helpers)
		name := strings.TrimSuffix(m.name, path.Ext(m.name)) + ".rego"
		c.Files[name] = []byte(editor.String())
		if m.version == ast.RegoV0 {
			c.RegoV0 = append(c.RegoV0, name)
		}
	}
	return c
}

// digest covers what decides a rule's findings: the text of the Rego that it reaches, and its parameters.
func digest(p *program, groups map[string]bool, parameters spec.Parameters) string {
	var texts []string
	for group := range groups {
		for _, r := range p.groups[group] {
			texts = append(texts, string(r.Location.Text))
		}
	}
	slices.Sort(texts)
	sum := sha256.Sum256(append(mustJSON(texts), mustJSON(parameters)...))
	return hex.EncodeToString(sum[:8])
}

// mustJSON encodes a value that was decoded from JSON or YAML, and so can be.
func mustJSON[T any](value T) []byte {
	raw, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		panic(fmt.Sprintf("encoding %T: %v", value, err))
	}
	return append(raw, '\n')
}
