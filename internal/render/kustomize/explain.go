package kustomize

import (
	"errors"
	"regexp"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/yamldoc"
)

var (
	// Kustomize wraps a cause once for each level that it passes through.
	wrapping = regexp.MustCompile(`(?s)^.*(recursed accumulation of (path|component) '[^']*': |accumulating (resources|components): )`)
	retried  = regexp.MustCompile(`(?s)^accumulation err='(accumulating resources from )?(.*)': must build at directory.*$`)
	// The cause of a bad patch or transformer follows a copy of its whole configuration.
	configuration = regexp.MustCompile("(?s) with config: `.*\n`")
	// It also quotes whole objects and patches, which may be Secrets.
	quoted = regexp.MustCompile(`(?s)(\{"|\{\{|map\[|\[patch: "|\n).*$`)
)

// explain gives a failed build's cause, in the file that holds it where that can be told.
func (p *plan) explain(err error) error {
	secrets := p.secrets
	for _, file := range p.yamlFiles {
		data, _ := tree.Read(p.stage, file)
		docs, syntax := yamldoc.Parse(data)
		if syntax != nil {
			failure := rendered.FileFailure(file, syntax)
			failure.Position = p.stage.place(failure.Position)
			return failure
		}
		for _, doc := range docs {
			secrets.AddObject(nested.Map(doc.Value))
		}
	}
	at, text := p.at(p.failedIn(err, p.root)), err.Error()
	text = retried.ReplaceAllString(wrapping.ReplaceAllString(text, ""), "$2")
	text = configuration.ReplaceAllString(text, "")
	text = quoted.ReplaceAllString(strings.ReplaceAll(text, mountPoint+"/", ""), "…")
	return diag.At(at, errors.New("kustomize: "+secrets.Scrub(text)))
}

// failedIn gives the innermost kustomization that the error of a build of root names.
func (p *plan) failedIn(err error, root *node) *node {
	failed, deepest := root, -1
	for dir, n := range p.nodes {
		if i := strings.LastIndex(err.Error(), " '"+mountPoint+"/"+dir+"': "); i > deepest {
			failed, deepest = n, i
		}
	}
	return failed
}
