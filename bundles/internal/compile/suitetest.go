package compile

import (
	"github.com/remit/remit/bundles/internal/config"
	"github.com/remit/remit/bundles/internal/gatekeeper"
	"github.com/remit/remit/internal/yamldoc"
)

// File is a file's name and its bytes, however they were saved.
type File struct {
	Name string
	Data []byte
}

// SuiteTest compiles one Constraint and its template as a policy of their own.
// Of the settings it takes only what the lint needs: the policy that they
// belong to has checked the guards of its records.
func SuiteTest(template, constraint File, settings *config.File) Result {
	b := newBuild()
	for _, f := range []File{template, constraint} {
		text, err := yamldoc.Text(f.Data)
		if err != nil {
			b.refuseFile(f.Name, err)
			return Result{Problems: b.finish()}
		}
		b.files[f.Name] = text
	}
	b.addGatekeeper(gatekeeper.LoadPair(b.files, template.Name, constraint.Name))
	b.config.AcceptedKeys = settings.AcceptedKeys
	b.config.IdentityKeys, b.config.Gatekeeper.Templates = settings.IdentityKeys, map[string]config.Template{}
	for _, t := range b.gatekeeper.Templates {
		b.config.Gatekeeper.Templates[t.Kind] = config.Template{Records: settings.Gatekeeper.Templates[t.Kind].Records}
	}
	for _, c := range b.gatekeeper.Constraints {
		r := b.constraintRule(c)
		// Gator asks only its own enforcement point, and ignores the template's operations.
		r.Check.Enforcement, r.Check.Operations = c.Gator, allOperations
		b.rules = append(b.rules, r)
	}
	return b.complete(b.applyConfig())
}
