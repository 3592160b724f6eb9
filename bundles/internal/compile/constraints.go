package compile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/remit/remit/bundles/internal/config"
	"github.com/remit/remit/bundles/internal/gatekeeper"
	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/diag"
)

// addConstraints makes a rule of each Constraint. One whose name is not unique is called Kind/name.
func (b *build) addConstraints() {
	uses := map[string]int{}
	for _, r := range b.rules {
		uses[r.ID]++
	}
	for _, c := range b.gatekeeper.Constraints {
		uses[c.Name]++
	}
	for _, c := range b.gatekeeper.Constraints {
		r := b.constraintRule(c)
		if uses[c.Name] > 1 {
			r.ID = c.Template.Kind + "/" + c.Name
		}
		b.rules = append(b.rules, r)
	}
	var kinds []string
	for _, t := range b.gatekeeper.Templates {
		kinds = append(kinds, t.Kind)
	}
	for kind := range b.config.Gatekeeper.Templates {
		if !slices.Contains(kinds, kind) {
			b.add(b.config.Problem(config.Fault{Path: []string{"gatekeeper", "templates", kind}, Message: fmt.Sprintf("no template defines %q", kind), Hint: diag.Choices(kind, kinds)}))
		}
	}
}

func (b *build) constraintRule(c *gatekeeper.Constraint) *rule {
	t := c.Template
	settings := b.config.Gatekeeper.Templates[t.Kind]
	r := &rule{gate: spec.Cluster, pkg: t.Package(), position: c.Position, validate: c.Validate}
	r.Rule = spec.Rule{
		ID: c.Name, Title: cmp.Or(t.Title, t.Kind), Description: t.Description, File: c.Position.File, Package: r.pkg.String(),
		Fix:      cmp.Or(settings.Fix, fmt.Sprintf("Change the object to meet the Constraint in %s, or ask the policy's owners for an exemption.", c.Position.File)),
		Defaults: c.Parameters, Records: settings.Records, Template: t.Kind, Match: &c.Match,
	}
	r.locateRecord = func(n int, f config.Fault) diag.Problem {
		return b.config.Problem(f.Under("gatekeeper", "templates", t.Kind, "records", strconv.Itoa(n)))
	}
	for _, kind := range c.Kinds {
		r.Kinds = append(r.Kinds, kind.String())
	}
	// Like gator, a check hands a template whatever operation it is given.
	checked, admitted := allOperations, defaultOperations
	if slices.Contains(t.Operations, "*") {
		admitted = allOperations
	} else if len(t.Operations) > 0 {
		checked, admitted = t.Operations, t.Operations
	}
	r.Check = spec.Stage{Kinds: c.Kinds, Operations: checked, Enforcement: c.Check}
	r.Admission = spec.Stage{Kinds: c.Kinds, Operations: admitted, Enforcement: c.Admission}
	r.Audit = spec.Stage{Kinds: c.Kinds, Operations: admitted, Enforcement: c.Audit}
	// A check foretells admission.
	excluded := b.gatekeeper.ExcludedNamespaces
	r.Check.ExcludedNamespaces, r.Admission.ExcludedNamespaces, r.Audit.ExcludedNamespaces = excluded.Webhook, excluded.Webhook, excluded.Audit
	r.Enforcement = spec.Off
	for _, enforcement := range []string{c.Check, c.Admission, c.Audit} {
		if enforcement != "" && spec.Stronger(enforcement, r.Enforcement) {
			r.Enforcement = enforcement
		}
	}
	if c.Check == c.Admission && c.Admission == c.Audit {
		r.setEnforcement(r.Enforcement)
	}
	r.expandWorkloads(*cmp.Or(settings.ExpandWorkloads, &b.config.Gatekeeper.ExpandWorkloads))
	return r
}

// setEnforcement makes one enforcement hold at every stage.
func (r *rule) setEnforcement(enforcement string) {
	r.Enforcement = enforcement
	r.Check.Enforcement, r.Admission.Enforcement, r.Audit.Enforcement = "", "", ""
}

func (r *rule) expandWorkloads(on bool) {
	on = on && r.Check.Judges(spec.Pod)
	r.Check.Workloads, r.Admission.Workloads, r.Audit.Workloads = on, on, on
}
