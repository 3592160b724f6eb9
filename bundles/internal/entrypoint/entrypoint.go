// Package entrypoint writes the Rego that lets a stock OPA query a bundle.
//
// It does in Rego what package bundles does in Go around the rules: strip
// identity, find pod templates, apply scope, overrides and exemptions, and
// report a rule that depends on something unknown as undecided. The Go
// evaluator never runs it; differential tests keep the two in step.
package entrypoint

import (
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/readset"
	"github.com/remit/remit/bundles/internal/spec"
)

//go:embed *.rego
var sources embed.FS

// Folder is where a gate's entry point lies in its bundle.
func Folder(gate string) string { return "remit/" + gate + "_main/" }

// Program is the compiled Rego that the entry point stands in front of.
type Program struct {
	Compiler *ast.Compiler
	Analyzer *readset.Analyzer
	// Move gives a reference as it is written in the bundle, where helpers have another root.
	Move func(ast.Ref) ast.Ref
}

// Files returns the entry point's modules, by their paths in the bundle.
func Files(gate string, s *spec.Spec, program Program) map[string][]byte {
	reads := map[string]*readset.Tree{}
	for _, r := range s.Rules {
		reads[r.Package] = program.Analyzer.Rule(violation(r.Package)).Input
	}
	files := map[string][]byte{Folder(gate) + "dispatch.rego": dispatch(gate, s, reads)}
	names := []string{"shared.rego", gate + ".rego", gate + "_unknown.rego"}
	if gate == spec.Cluster {
		names = append(names, "match.rego", "expansion.rego")
	} else {
		files[Folder(gate)+"probes.rego"] = probes(program, reads)
		names = append(names, "forge_sources.rego")
	}
	for _, name := range names {
		text, _ := sources.ReadFile(name) // It is embedded.
		files[Folder(gate)+name] = []byte(strings.ReplaceAll(string(text), "GATE", gate))
	}
	return files
}

// dispatch calls each package by name, since Rego takes a computed reference into data for recursion.
func dispatch(gate string, s *spec.Spec, reads map[string]*readset.Tree) []byte {
	var out strings.Builder
	fmt.Fprintf(&out, "package remit.%s_main\n\n_run(\"\", _) := set()\n", gate)
	done := map[string]bool{}
	for _, r := range s.Rules {
		if done[r.Package] {
			continue
		}
		done[r.Package] = true
		with := "with input as given"
		if r.ReadsInventory {
			with += " with data.inventory as _inventory"
		}
		fmt.Fprintf(&out, "\n_run(%q, given) := {found | %s.violation[found] %s}\n", r.Package, r.Package, with)
	}
	if gate == spec.Cluster {
		paths := map[string][]string{}
		for _, w := range slices.Concat(spec.Workloads, s.Workloads) {
			paths[w.Group+"/"+w.Kind.Kind] = w.Template
		}
		table, _ := json.Marshal(paths) // Strings always encode.
		fmt.Fprintf(&out, "\n_template_paths := %s\n", table)
	}
	paths := map[string][][]any{}
	for pkg, tree := range reads {
		paths[pkg] = leaves(tree, []any{})
	}
	table, _ := json.Marshal(paths) // Strings, null and true always encode.
	fmt.Fprintf(&out, "\n_read_sets := json.unmarshal(%s)\n", quote(table))
	return []byte(out.String())
}

// quote gives JSON as a Rego string, which OPA compiles faster than a large literal and does not type-check.
func quote(document []byte) []byte {
	quoted, _ := json.Marshal(string(document)) // A string always encodes.
	return quoted
}

func violation(pkg string) ast.Ref { return ast.MustParseRef(pkg + ".violation") }

// leaves lists the paths of a read set. In them null stands for any key, and a final true for everything beneath.
func leaves(tree *readset.Tree, path []any) (paths [][]any) {
	switch {
	case tree == nil:
		return nil
	case tree.Whole:
		return [][]any{append(slices.Clone(path), true)}
	case tree.Any == nil && len(tree.Keys) == 0:
		return [][]any{slices.Clone(path)}
	}
	paths = leaves(tree.Any, append(path, nil))
	for _, key := range slices.Sorted(maps.Keys(tree.Keys)) {
		paths = append(paths, leaves(tree.Keys[key], append(path, key))...)
	}
	return paths
}

// probes writes _facts and _texts, which say for a forge rule's package and input what the rule looks at.
func probes(program Program, reads map[string]*readset.Tree) []byte {
	facts, texts := factProbe(program), textProbe(program)
	var rules []string
	for _, pkg := range slices.Sorted(maps.Keys(reads)) {
		objects := reads[pkg].Child("objects")
		handlesUnresolved := objects != nil && objects.Any != nil && objects.Any.Keys["unresolved"] != nil
		for _, p := range []*probe{facts, texts} {
			if p == texts && (objects == nil || handlesUnresolved) {
				continue
			}
			if set := p.document(violation(pkg)); set != "" {
				rules = append(rules, fmt.Sprintf("%s(%q, given) := {found | found = %s[_] with input as given}", p.name, pkg, set))
			}
		}
	}
	head := []string{"# Generated from the forge rules.\npackage remit.forge_main", `_facts("", _) := set()`, `_texts("", _) := set()`}
	return []byte(strings.Join(slices.Concat(head, rules, facts.rules, texts.rules), "\n\n") + "\n")
}
