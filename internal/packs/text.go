package packs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/remit/remit/internal/report"
)

// List describes the packs and their rules.
func List(packs []*Pack) string {
	var out strings.Builder
	for _, pack := range packs {
		fmt.Fprintf(&out, "%s\n  %s\n", pack.Name, pack.Summary)
		for _, rule := range pack.Rules {
			fmt.Fprintf(&out, "    %-27s %-8s %s\n", rule.ID, rule.Gate, rule.Title)
		}
		out.WriteString("\n")
	}
	return out.String() + "Copy some into a policy with: remit add PACK... --to DIR\n"
}

var stateWords = map[state]string{
	newer:          "this Remit has a newer version",
	edited:         "you edited it; kept",
	editedAndNewer: "you edited it, and this Remit has a newer version; kept",
	deleted:        "you deleted it; not restored",
	foreign:        "it differs from the pack's, and remit add did not write it; kept",
	withdrawn:      "no pack has it any more; kept",
}

// Text says what [Plan.Apply] did, and what it left alone.
func (p *Plan) Text() string {
	var out strings.Builder
	dir := report.OneLine(p.dir)
	for _, pack := range p.packs {
		if slices.Contains(p.fresh, pack) {
			fmt.Fprintf(&out, "Added %s to %s: %s.\n", pack.Name, dir, report.Count(len(pack.Rules), "rule"))
		} else if slices.ContainsFunc(p.files, func(f *file) bool { return pack.Files[f.name] != nil && f.state != current }) {
			fmt.Fprintf(&out, "%s already has %s, with the differences below.\n", dir, pack.Name)
		} else {
			fmt.Fprintf(&out, "%s already has %s, and it is up to date.\n", dir, pack.Name)
		}
	}
	differences, updatable := 0, 0
	for _, f := range p.files {
		words := stateWords[f.state]
		switch {
		case words == "":
			continue
		case p.writes(f):
			words = "updated"
		case f.state == newer:
			updatable++
			differences++
		case f.state != withdrawn:
			differences++
		}
		fmt.Fprintf(&out, "  %s: %s\n", report.OneLine(f.name), words)
	}
	if differences > 0 {
		out.WriteString("The flag --diff shows how these files differ from the pack's.\n")
	}
	if updatable > 0 {
		fmt.Fprintf(&out, "Run again with --update to take the newer version of %s that you have not edited.\n", report.Count(updatable, "file"))
	}
	return out.String() + p.nextSteps(dir)
}

func (p *Plan) nextSteps(dir string) string {
	if len(p.fresh) == 0 {
		return ""
	}
	text, setup := "", ""
	for _, pack := range p.fresh {
		for _, rule := range pack.Rules {
			if len(rule.Setup) > 0 {
				setup += rule.SetupYAML()
			}
		}
	}
	if setup != "" {
		text = "\nThese rules refuse nothing until remit.yaml gives them parameters, for example:\n\nrules:\n" + setup
	}
	return text + fmt.Sprintf("\nEach rule denies unless remit.yaml says otherwise. Next:\n  remit test %[1]s\n  remit check MANIFESTS --policy %[1]s\n", dir)
}

// Diff gives a unified diff from the policy's files, as they were before [Plan.Apply], to the packs'.
func (p *Plan) Diff() string {
	var out strings.Builder
	for _, f := range p.files {
		if f.state != missing && f.state != withdrawn {
			out.WriteString(udiff.Unified("a/"+f.name, "b/"+f.name, string(f.have), string(f.shipped)))
		}
	}
	return report.Clean(out.String())
}
