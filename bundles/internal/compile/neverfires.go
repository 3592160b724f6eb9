package compile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/lint"
	"github.com/remit/remit/bundles/internal/readset"
	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/diag"
)

var (
	inputFields  = []string{"review", "parameters"}
	reviewFields = []string{
		"object", "oldObject", "operation", "kind", "name", "namespace", "namespaceObject", "subResource", "requestKind", "requestSubResource",
	}
	inventoryParts = []string{"cluster", "namespace"}
)

// reading is one rule and what it can read.
type reading struct {
	*build
	subject lint.Subject
	// rule is nil for a ConstraintTemplate, which can serve several.
	rule *rule
	set  *readset.Set
}

// checkReads looks for the mistakes that leave a rule silent, because what it reads is never there.
func (b *build) checkReads(p *program, s lint.Subject) {
	c := reading{build: b, subject: s, set: p.analyzer.Rule(s.Ref)}
	if i := slices.IndexFunc(b.rules, func(r *rule) bool { return r.Template == "" && r.violation().Equal(s.Ref) }); i >= 0 {
		c.rule = b.rules[i]
	}
	for _, read := range c.set.Reads {
		switch steps := read.Path.Steps(); {
		case read.Extent != readset.Shallow || read.Path.Index() != nil:
		case steps[0] == "input" && len(steps) == 2:
			c.checkInputField(read)
		case steps[0] == "input" && len(steps) == 3 && steps[1] == "parameters":
			c.checkParameter(read)
		case steps[0] == "data" && len(steps) > 2 && steps[1] == "inventory":
			c.checkInventory(read, steps[2:])
		}
	}
	if s.Conftest {
		c.checkConftestInput(p)
	} else if c.rule != nil {
		c.checkUnusedResults(p)
	}
}

// report gives an error if it is certain. A template gets only a warning, since Gatekeeper takes it as it is.
func (c reading) report(read readset.Read, certain bool, hint, format string, args ...any) {
	if certain && !c.subject.Gatekeeper {
		c.refuse(positionOf(read.Location), diag.CheckCompile, hint, format, args...)
	} else {
		c.warn(positionOf(read.Location), diag.CheckCompile, hint, format, args...)
	}
}

func inLib(read readset.Read) bool {
	return strings.HasPrefix(positionOf(read.Location).File, libFolder+"/")
}

// checkInputField finds input.spec, as a conftest policy would write it. Code that takes either shape of input is left alone.
func (c reading) checkInputField(read readset.Read) {
	field := read.Path.Name
	if c.subject.Gate != spec.Cluster || slices.Contains(inputFields, field) {
		return
	}
	takesEither := slices.ContainsFunc(c.set.Reads, func(other readset.Read) bool {
		return other.Location == read.Location && slices.Equal(other.Path.Steps(), []string{"input", "review", "object", field})
	})
	if takesEither {
		return
	}
	hint := "the object under review is input.review.object"
	if field == "now" {
		hint = "only a forge rule is told the time"
	} else if meant := diag.Suggest(field, inputFields); meant != "" {
		hint = "did you mean input." + meant + "?"
	}
	// A shared helper may have a branch for another caller.
	certain := !inLib(read) || c.set.Input.Child("review") == nil
	c.report(read, certain, hint, "input.%s is never set", field)
}

func (b *build) checkReviewField(s lint.Subject, ref ast.Ref, at diag.Position) {
	if s.Gate != spec.Cluster || s.Conftest || len(ref) < 3 || !ref.HasPrefix(ast.InputRootRef) || firstKey(ref) != "review" {
		return
	}
	if field := firstKey(ref[1:]); !slices.Contains(reviewFields, field) {
		b.warn(at, diag.CheckCompile, diag.Choices(field, reviewFields), "%v is never set", ref[:3])
	}
}

// checkParameter leaves out the helpers in lib/, which may honour a parameter that only some rules have.
func (c reading) checkParameter(read readset.Read) {
	r, name := c.rule, read.Path.Name
	if r == nil || inLib(read) {
		return
	}
	_, declared := r.parameters[name]
	isSet := slices.ContainsFunc(c.subject.Parameters, func(values map[string]any) bool { return values[name] != nil })
	switch {
	case r.parameters != nil && !declared:
		hint := "add it under custom.parameters.properties in the METADATA"
		if meant := diag.Suggest(name, slices.Sorted(maps.Keys(r.parameters))); meant != "" {
			hint = "did you mean " + meant + "?"
		}
		c.report(read, true, hint, "the schema of %s has no parameter %q, so it is never set", r.ID, name)
	case !r.hasSchema && !isSet && r.Enforcement != spec.Off:
		c.report(read, false, fmt.Sprintf("declare it with a default under custom.parameters in the METADATA, or set rules.%s.parameters in remit.yaml", r.ID),
			"nothing sets the parameter %q", name)
	}
}

// checkInventory judges the last of the steps below data.inventory.
func (c reading) checkInventory(read readset.Read, steps []string) {
	last, version := steps[len(steps)-1], 1
	if steps[0] == "namespace" {
		version = 2
	}
	const layout = "it holds cluster[API_VERSION][KIND][NAME] and namespace[NAMESPACE][API_VERSION][KIND][NAME]"
	switch {
	case len(steps) == 1 && !slices.Contains(inventoryParts, last):
		c.report(read, true, layout, "data.inventory.%s is never set", last)
	case !slices.Contains(inventoryParts, steps[0]):
	case len(steps) == version+1 && !spec.IsAPIVersion(last):
		c.report(read, true, layout, "%q is not an apiVersion, so data.inventory has nothing under it", last)
	case len(steps) == version+2 && spec.IsAPIVersion(steps[version]):
		group, _, grouped := strings.Cut(steps[version], "/")
		if !grouped {
			group = ""
		}
		if home, misplaced := (spec.Kind{Group: group, Kind: last}).Misplaced(); misplaced {
			c.report(read, true, "the kind is "+home, "there is no %s in %s, so data.inventory never holds one", last, steps[version])
		}
	}
}

// checkUnusedResults finds a deny or warn that is left over from a conftest policy.
func (c reading) checkUnusedResults(p *program) {
	reached := p.reach(c.subject.Ref.String())
	for group, rules := range p.groups {
		if r := rules[0]; r.Module.Package.Path.Equal(c.rule.pkg) && !reached[group] && isResult(r) {
			if isHelper := strings.Contains(ruleName(r), "_") && r.Head.RuleKind() != ast.MultiValue; !isHelper {
				c.refuse(positionOf(r.Location), diag.CheckCompile, "call it violation; to warn, make it a rule of its own and set its enforcement in remit.yaml",
					"%s is never evaluated: only violation is", ruleName(r))
			}
		}
	}
}

// checkConftestInput finds Rego that was taken for a conftest policy, and was written for an admission request.
func (c reading) checkConftestInput(p *program) {
	for _, result := range c.rule.results {
		input := p.analyzer.Rule(result).Input
		if input == nil || input.Whole || input.Any != nil || len(input.Keys) == 0 {
			continue
		}
		readsObject := slices.ContainsFunc(slices.Collect(maps.Keys(input.Keys)), func(key string) bool { return key != "request" && !slices.Contains(inputFields, key) })
		if !readsObject && (input.Keys["review"] != nil || input.Keys["request"] != nil) {
			c.refuse(positionOf(p.groups[result.String()][0].Location), diag.CheckCompile,
				"for a Remit rule, write package remit.cluster.NAME; for the source of a ConstraintTemplate, list the file under exclude in remit.yaml",
				"%v reads an admission request, but a package outside remit is a conftest policy, whose input is the object itself", result)
		}
	}
}
