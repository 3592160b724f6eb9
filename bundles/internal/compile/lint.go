package compile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/forgeschema"
	"github.com/remit/remit/bundles/internal/lint"
	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/bundles/internal/typememo"
	"github.com/remit/remit/internal/diag"
)

// Subject describes a rule to the identity lint.
func Subject(gate string, r *spec.Rule) (lint.Subject, error) {
	ref, err := ast.ParseRef(r.Package + ".violation")
	s := lint.Subject{ID: cmp.Or(r.ID, r.Package), Gate: gate, Ref: ref, Gatekeeper: r.Template != "", Conftest: r.Conftest, Parameters: []map[string]any{r.Parameters}}
	for _, record := range r.Records {
		s.Records = append(s.Records, record.Key)
	}
	for _, o := range r.Overrides {
		s.Parameters = append(s.Parameters, merged(r.Parameters, o.Parameters))
	}
	return s, err
}

// subjects has one entry for each rule and each template, used or not.
func (b *build) subjects(p *program) []lint.Subject {
	var subjects []lint.Subject
	byPackage := map[string]int{}
	add := func(gate string, r *spec.Rule) {
		s, err := Subject(gate, r)
		if i, seen := byPackage[r.Package]; seen {
			subjects[i].Parameters = append(subjects[i].Parameters, s.Parameters...)
		} else if err == nil && p.has(s.Ref) {
			byPackage[r.Package] = len(subjects)
			subjects = append(subjects, s)
		}
	}
	for _, t := range b.gatekeeper.Templates {
		add(spec.Cluster, &spec.Rule{ID: t.Name, Package: t.Package().String(), Template: t.Kind, Records: b.config.Gatekeeper.Templates[t.Kind].Records})
	}
	for _, r := range b.rules {
		add(r.gate, &r.Rule)
	}
	return subjects
}

func (b *build) lint(p *program) {
	subjects := b.subjects(p)
	// Most lints find no error, so the forge rules' types are checked meanwhile.
	var allForgeRules []string
	for _, s := range subjects {
		if s.Gate == spec.Forge {
			allForgeRules = append(allForgeRules, s.Ref.String())
		}
	}
	modules := b.cutDown(p.reach(allForgeRules...))
	typeErrorsOfAll := InBackground(func() ast.Errors { return forgeTypeErrors(modules) })

	problems := lint.Check(p.analyzer, subjects, lint.Options{IdentityKeys: b.config.IdentityKeys, AcceptedKeys: b.config.AcceptedKeys})
	b.add(problems...)
	var forgeRules []string
	for _, s := range subjects {
		// What follows would only repeat the lint's finding in weaker words.
		if slices.ContainsFunc(problems, func(p diag.Problem) bool { return p.Rule == s.ID && p.Level == diag.Error }) {
			continue
		}
		b.checkReferences(p, s)
		b.checkReads(p, s)
		if s.Gate == spec.Forge {
			forgeRules = append(forgeRules, s.Ref.String())
		}
	}
	typeErrors := typeErrorsOfAll()
	if len(forgeRules) < len(allForgeRules) {
		typeErrors = forgeTypeErrors(b.cutDown(p.reach(forgeRules...)))
	}
	for _, e := range typeErrors {
		b.refuse(positionOf(e.Location), diag.CheckCompile, compileHint(e), "%s", describe(e))
	}
}

var inventoryRoot = ast.MustParseRef("data.inventory")

// checkReferences looks for what a rule reads and is never there. Rego takes
// that for undefined, so a slip of the pen would switch the rule off in silence.
func (b *build) checkReferences(p *program, s lint.Subject) {
	for group := range p.reach(s.Ref.String()) {
		for _, r := range p.groups[group] {
			if gate := gateOf(r.Module.Package.Path); gate != "" && gate != s.Gate {
				b.refuse(positionOf(r.Location), diag.CheckWrongGate, "move what both gates need under lib/", "the %s rule %s depends on this, which is in the %s bundle", s.Gate, s.ID, gate)
			}
			walkRefs(r, r.Location, func(ref ast.Ref, at diag.Position) {
				b.checkData(p, s, ref.ConstantPrefix(), at)
				b.checkReviewField(s, ref.ConstantPrefix(), at)
			})
			b.checkOperations(s, r)
		}
	}
}

// walkRefs visits the references in compiled Rego. One that the compiler made, as for "some x in", is placed at its expression.
func walkRefs(node any, around *ast.Location, visit func(ast.Ref, diag.Position)) {
	ast.NewGenericVisitor(func(x any) bool {
		switch x := x.(type) {
		case *ast.Expr:
			if x != node {
				walkRefs(x, cmp.Or(x.Location, around), visit)
				return true
			}
		case *ast.Term:
			if ref, ok := x.Value.(ast.Ref); ok {
				visit(ref, positionOf(cmp.Or(x.Location, around)))
			}
		}
		return false
	}).Walk(node)
}

func gateOf(pkg ast.Ref) string {
	if pkg.HasPrefix(conftestRoot) {
		return spec.Cluster
	}
	for _, gate := range []string{spec.Cluster, spec.Forge} {
		if pkg.HasPrefix(packageRoot(gate)) {
			return gate
		}
	}
	return ""
}

func (b *build) checkData(p *program, s lint.Subject, ref ast.Ref, at diag.Position) {
	// Any part of the inventory may be absent, also of the package with which a conftest policy stands in for it.
	ofInventory := ref.HasPrefix(inventoryRoot) || ref.HasPrefix(conftestRoot.Append(inventoryRoot[1]))
	if s.Gatekeeper || !ref.HasPrefix(ast.DefaultRootRef) || ofInventory || len(p.compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{})) > 0 {
		return
	}
	hint := "rules read lib/ as data.remit.lib, and live objects as data.inventory; other data goes in parameters or a data.yaml"
	if meant := diag.Suggest(ref.String(), slices.Collect(maps.Keys(p.groups))); meant != "" {
		hint = "did you mean " + AsWritten(meant) + "?"
	}
	b.refuse(at, diag.CheckCompile, hint, "nothing defines %v", ref)
}

// checkOperations warns of a rule that waits for a DELETE which it will not be sent.
func (b *build) checkOperations(s lint.Subject, compiled *ast.Rule) {
	r := b.find(s.ID)
	if r == nil || s.Gatekeeper || s.Conftest || s.Gate != spec.Cluster || slices.Contains(r.Admission.Operations, "DELETE") || !compiled.Module.Package.Path.Equal(r.pkg) {
		return
	}
	operation := ast.MustParseRef("input.review.operation")
	ast.WalkExprs(compiled, func(e *ast.Expr) bool {
		if e.IsEquality() && !e.Negated && e.Operand(0).Equal(ast.NewTerm(operation)) && e.Operand(1).Equal(ast.StringTerm("DELETE")) {
			b.warn(positionOf(e.Location), diag.CheckMetadata, "add admission: {operations: [CREATE, UPDATE, DELETE]} to its METADATA", "%s is not sent DELETE requests", r.ID)
		}
		return false
	})
}

// forgeTypeErrors compiles forge rules again, with the schema of their input.
func forgeTypeErrors(modules map[string]*ast.Module) ast.Errors {
	if len(modules) == 0 {
		return nil
	}
	var schema any
	if err := json.Unmarshal(forgeschema.JSON, &schema); err != nil {
		panic(fmt.Sprintf("the embedded forge schema is not JSON: %v", err))
	}
	schemas := ast.NewSchemaSet()
	schemas.Put(ast.SchemaRootRef, schema)
	compiler := ast.NewCompiler().SetErrorLimit(0).WithSchemas(schemas)
	typememo.Compile(compiler, modules)
	return compiler.Errors
}

// cutDown returns the parsed modules with only the given groups of rules.
func (b *build) cutDown(keep map[string]bool) map[string]*ast.Module {
	modules := map[string]*ast.Module{}
	for name, m := range b.modules {
		if !m.holdsAny(keep) {
			continue
		}
		cut := m.parsed.Copy()
		cut.Annotations = nil
		cut.Rules = slices.DeleteFunc(cut.Rules, func(r *ast.Rule) bool { return !keep[groupOf(r)] })
		modules[name] = cut
	}
	return modules
}

func (m *module) holdsAny(groups map[string]bool) bool {
	return slices.ContainsFunc(m.parsed.Rules, func(r *ast.Rule) bool { return groups[groupOf(r)] })
}
