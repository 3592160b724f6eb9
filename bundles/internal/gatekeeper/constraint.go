package gatekeeper

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/open-policy-agent/frameworks/constraint/pkg/client/crds"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/remit/remit/bundles/internal/config"
	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/yamldoc"
)

// Constraint is a Constraint whose template is known.
type Constraint struct {
	Template *Template
	Name     string
	Position diag.Position
	Kinds    []spec.Kind
	Match    spec.Match
	// Parameters are validated and defaulted.
	Parameters spec.Parameters
	// Check, Admission and Audit are its enforcement at each stage.
	Check, Admission, Audit string
	// Gator is its enforcement in a suite.
	Gator string
}

type constraintSpec struct {
	Match struct {
		Kinds []struct {
			APIGroups []string `json:"apiGroups"`
			Kinds     []string `json:"kinds"`
		} `json:"kinds"`
		spec.Match
	} `json:"match"`
	Parameters               spec.Parameters `json:"parameters"`
	EnforcementAction        string          `json:"enforcementAction"`
	ScopedEnforcementActions []scopedAction  `json:"scopedEnforcementActions"`
}

func (s *Set) addConstraint(r resource) {
	kind, name := r.text("kind"), r.text("metadata", "name")
	c := &Constraint{Template: s.template(kind), Name: name, Position: r.position()}
	if c.Template == nil {
		s.refuseOrphan(r)
	}
	if c.Template == nil || c.Template.Modules == nil { // A refused template's problems have been reported.
		s.Unread = append(s.Unread, kind+"/"+name)
		return
	}
	if i := slices.IndexFunc(s.Constraints, func(o *Constraint) bool { return o.Template == c.Template && o.Name == name }); i >= 0 {
		s.refuse(r, []string{"metadata", "name"}, "rename one, or list its file under exclude in remit.yaml", "%s/%s is also defined at %s", kind, name, s.Constraints[i].Position)
		return
	}
	var declared constraintSpec
	faults := yamldoc.Decode(r.at("spec"), &declared)
	faults = append(faults, c.setMatch(&declared)...)
	faults = append(faults, c.setEnforcement(&declared)...)
	var parameterFaults []config.Fault
	c.Parameters, parameterFaults = c.Validate(declared.Parameters)
	for _, f := range parameterFaults {
		faults = append(faults, f.Under("parameters"))
	}
	for _, f := range faults {
		p := r.problem(f.Under("spec"))
		p.Rule = name
		s.Problems = append(s.Problems, p)
	}
	s.warnOfMisplacedKinds(r, c)
	s.warnOfOptOut(r, c)
	s.warnOfIdleDefaults(r, c)
	s.Constraints = append(s.Constraints, c)
}

func (s *Set) refuseOrphan(r resource) {
	var kinds []string
	for _, t := range s.Templates {
		kinds = append(kinds, t.Kind)
	}
	hint := "put its ConstraintTemplate under cluster/, or exclude this file along with it"
	if meant := diag.Suggest(r.text("kind"), kinds); meant != "" {
		hint += "; or did you mean " + meant + "?"
	}
	s.refuse(r, []string{"kind"}, hint, "no template defines %s", r.text("kind"))
}

func (c *Constraint) setMatch(declared *constraintSpec) (faults []config.Fault) {
	m := declared.Match.Match
	c.Match = m
	orAny := func(list []string) []string {
		if len(list) == 0 {
			return []string{"*"}
		}
		return list
	}
	for _, entry := range declared.Match.Kinds {
		for _, group := range orAny(entry.APIGroups) {
			for _, kind := range orAny(entry.Kinds) {
				c.Kinds = append(c.Kinds, spec.Kind{Group: group, Kind: kind})
			}
		}
	}
	if len(c.Kinds) == 0 {
		c.Kinds = []spec.Kind{{Group: "*", Kind: "*"}}
	}
	faults = append(faults, oneOf(m.Scope, []string{"*", "Cluster", "Namespaced"}, "match", "scope")...)
	faults = append(faults, oneOf(m.Source, []string{"All", "Original", "Generated"}, "match", "source")...)
	for key, patterns := range map[string][]string{"namespaces": m.Namespaces, "excludedNamespaces": m.ExcludedNamespaces, "name": {m.Name}} {
		for i, pattern := range patterns {
			if (pattern != "" || key != "name") && !isWildcard(pattern) {
				faults = append(faults, config.Fault{
					Path: []string{"match", key, strconv.Itoa(i)}, Message: fmt.Sprintf("%q is not a name or a pattern", pattern), Hint: wildcardHint,
				})
			}
		}
	}
	return slices.Concat(faults, checkSelector(m.LabelSelector, "labelSelector"), checkSelector(m.NamespaceSelector, "namespaceSelector"))
}

const wildcardHint = "a * may stand at the start and at the end"

func isWildcard(pattern string) bool {
	return spec.IsGlob(pattern) && !strings.Contains(strings.Trim(pattern, "*"), "*")
}

// warnOfMisplacedKinds looks at each kind with all of its groups, since a match often lists several of both.
func (s *Set) warnOfMisplacedKinds(r resource, c *Constraint) {
	for _, kind := range c.Kinds {
		home, misplaced := kind.Misplaced()
		if misplaced && !slices.ContainsFunc(c.Kinds, func(other spec.Kind) bool {
			_, alsoMisplaced := other.Misplaced()
			return other.Kind == kind.Kind && !alsoMisplaced
		}) {
			s.Problems = append(s.Problems, diag.Problem{
				Position: r.position("spec", "match", "kinds"), Check: diag.CheckCompile, Level: diag.Warning, Rule: c.Name,
				Message: fmt.Sprintf("%s matches no %s, because none of its apiGroups has that kind", c.Name, kind.Kind), Hint: "the kind is " + home,
			})
		}
	}
}

func checkSelector(s *spec.LabelSelector, key string) (faults []config.Fault) {
	if s == nil {
		return nil
	}
	for i, r := range s.MatchExpressions {
		at := []string{"match", key, "matchExpressions", strconv.Itoa(i)}
		takesValues := r.Operator == "In" || r.Operator == "NotIn"
		if unknown := oneOf(r.Operator, []string{"In", "NotIn", "Exists", "DoesNotExist"}, append(at, "operator")...); unknown != nil {
			faults = append(faults, unknown...)
		} else if r.Key == "" || r.Operator == "" || takesValues != (len(r.Values) > 0) {
			faults = append(faults, config.Fault{Path: at, Message: "this expression is incomplete", Hint: "give key and operator, and values for In and NotIn only"})
		}
	}
	return faults
}

// oneOf refuses a value that is neither empty nor among the known ones.
func oneOf(value string, known []string, path ...string) []config.Fault {
	if value == "" || slices.Contains(known, value) {
		return nil
	}
	return []config.Fault{{Path: path, Message: fmt.Sprintf("%q is not a valid %s", value, path[len(path)-1]), Hint: diag.Choices(value, known)}}
}

func (s *Set) warnOfOptOut(r resource, c *Constraint) {
	keys := slices.DeleteFunc(c.Match.LabelSelector.Keys(), func(key string) bool { return spec.Accepts(s.AcceptedKeys, key) })
	if len(keys) == 0 {
		return
	}
	s.Problems = append(s.Problems, diag.Problem{
		Position: r.position("spec", "match", "labelSelector"), Check: diag.CheckSelfAssertedIdentity, Level: diag.Warning, Rule: c.Name,
		Message: fmt.Sprintf("an object can opt out of %s through its own label %s", c.Name, strings.Join(keys, ", ")),
		Why:     "whoever writes the manifest also writes its labels",
		Hint:    "select by namespace, name the objects in an exemption in remit.yaml, or list the label under acceptedKeys there",
	})
}

// warnOfIdleDefaults covers a trap of Kubernetes' defaulting, which fills in only an object that is there.
func (s *Set) warnOfIdleDefaults(r resource, c *Constraint) {
	if len(c.Parameters) > 0 {
		return
	}
	if defaults, faults := c.Validate(spec.Parameters{}); len(faults) == 0 && len(defaults) > 0 {
		s.note(r, diag.Warning, "write parameters: {} under spec", "%s has no parameters, so, as in Gatekeeper, the template's defaults for %s do not apply",
			c.Name, strings.Join(slices.Sorted(maps.Keys(defaults)), ", "))
	}
}

var parameterPath = regexp.MustCompile(`spec\.parameters((?:\.[\w-]+|\[\d+\])+)`)

// Validate checks parameters against the template's schema, and returns them
// with its defaults filled in. Faults are located within the parameters.
func (c *Constraint) Validate(parameters spec.Parameters) (spec.Parameters, []config.Fault) {
	body := map[string]any{}
	if parameters != nil {
		body["parameters"] = parameters
	}
	raw, err := json.Marshal(map[string]any{
		"apiVersion": "constraints.gatekeeper.sh/v1beta1", "kind": c.Template.Kind, "metadata": map[string]any{"name": c.Name}, "spec": body,
	})
	var object unstructured.Unstructured
	if err == nil {
		err = object.UnmarshalJSON(raw)
	}
	if err == nil {
		err = c.Template.defaultAndValidate(&object)
	}
	if err != nil {
		return parameters, []config.Fault{c.parameterFault(err)}
	}
	defaulted, _, _ := unstructured.NestedMap(object.Object, "spec", "parameters")
	if defaulted == nil {
		defaulted = spec.Parameters{}
	}
	return defaulted, nil
}

func (t *Template) defaultAndValidate(object *unstructured.Unstructured) error {
	structural, err := schema.NewStructural(t.crd.Spec.Validation.OpenAPIV3Schema)
	if err != nil {
		return err
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, structural)
	defaulting.Default(object.Object, structural)
	return crds.ValidateCR(object, t.crd)
}

func (c *Constraint) parameterFault(err error) config.Fault {
	f := config.Fault{
		Message: fmt.Sprintf("%s: %s", c.Name, strings.ReplaceAll(err.Error(), "[].spec.", "spec.")),
		Hint:    "compare it with the schema in " + c.Template.Position.File,
	}
	if found := parameterPath.FindStringSubmatch(err.Error()); found != nil {
		f.Path = strings.FieldsFunc(found[1], func(r rune) bool { return strings.ContainsRune(".[]", r) })
		var known []string
		for name := range c.Template.crd.Spec.Validation.OpenAPIV3Schema.Properties["spec"].Properties["parameters"].Properties {
			known = append(known, name)
		}
		if !slices.Contains(known, f.Path[0]) {
			f.Hint = diag.Choices(f.Path[0], known)
		}
	}
	return f
}
