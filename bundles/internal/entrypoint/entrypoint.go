// Package entrypoint writes the Rego that lets a stock OPA query a bundle.
//
// It does in Rego what package bundles does in Go around the rules: strip
// identity, find pod templates, and apply scope, overrides and exemptions. The
// Go evaluator never runs it; a differential test keeps the two in step.
package entrypoint

import (
	"embed"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/remit/remit/bundles/internal/spec"
)

//go:embed *.rego
var sources embed.FS

// Folder is where a gate's entry point lies in its bundle.
func Folder(gate string) string { return "remit/" + gate + "_main/" }

// Files returns the entry point's modules, by their paths in the bundle.
func Files(gate string, s *spec.Spec) map[string][]byte {
	files := map[string][]byte{Folder(gate) + "dispatch.rego": dispatch(gate, s)}
	names := []string{"shared.rego", gate + ".rego"}
	if gate == spec.Cluster {
		names = append(names, "match.rego")
	}
	for _, name := range names {
		text, _ := sources.ReadFile(name) // It is embedded.
		files[Folder(gate)+name] = []byte(strings.ReplaceAll(string(text), "GATE", gate))
	}
	return files
}

// dispatch calls each package by name, since Rego takes a computed reference into data for recursion.
func dispatch(gate string, s *spec.Spec) []byte {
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
		for _, w := range spec.Workloads {
			paths[w.Group+"/"+w.Kind.Kind] = w.Template
		}
		table, _ := json.Marshal(paths) // Strings always encode.
		fmt.Fprintf(&out, "\n_template_paths := %s\n", table)
	}
	return []byte(out.String())
}
