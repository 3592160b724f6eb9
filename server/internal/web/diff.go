package web

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/report"
)

// change is one part of a release that differs from the release before.
type change struct {
	Name, Verb string
	Lines      []diffLine
}

type diffLine struct{ Class, Text string }

// contents gives a release as named texts: how each rule is set, and each Rego module.
func (p *Pages) contents(ctx context.Context, r api.Release) (map[string]string, error) {
	both, err := p.open(ctx, r)
	texts := map[string]string{}
	for _, bundle := range both {
		gate := string(bundle.Info().Gate)
		for _, rule := range report.State(r.Time, bundle).Rules {
			texts[gate+" rule "+rule.ID] = report.Block(report.OneLine(rule.Title), rule.Details()) + "\n"
		}
		for name, text := range bundle.Sources() {
			// The probes are generated from the rules, and are renumbered by any change to one. It is enough to say that they changed.
			if name == "remit/forge_main/probes.rego" {
				text = fmt.Sprintf("generated for stock OPA, with the SHA-256 digest %x\n", sha256.Sum256([]byte(text)))
			}
			texts[gate+" source "+name] = text
		}
	}
	return texts, err
}

func compare(before, after map[string]string) (changes []change) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		c := change{Name: name, Verb: "changed"}
		switch {
		case before[name] == after[name]:
			continue
		case before[name] == "":
			c.Verb = "added"
		case after[name] == "":
			c.Verb = "removed"
		}
		lines := strings.Split(strings.TrimSuffix(udiff.Unified("a", "b", before[name], after[name]), "\n"), "\n")
		c.Lines = coloured(lines[2:]) // The first two name the files.
		changes = append(changes, c)
	}
	return changes
}

func coloured(lines []string) (shown []diffLine) {
	for _, line := range lines {
		shown = append(shown, diffLine{map[string]string{"+": "plus", "-": "minus", "@": "hunk"}[line[:min(1, len(line))]], report.Clean(line)})
	}
	return shown
}
