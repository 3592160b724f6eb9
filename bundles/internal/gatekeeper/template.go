package gatekeeper

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	templatesv1 "github.com/open-policy-agent/frameworks/constraint/pkg/apis/templates/v1"
	templatesv1beta1 "github.com/open-policy-agent/frameworks/constraint/pkg/apis/templates/v1beta1"
	"github.com/open-policy-agent/frameworks/constraint/pkg/client/crds"
	regoschema "github.com/open-policy-agent/frameworks/constraint/pkg/client/drivers/rego/schema"
	"github.com/open-policy-agent/frameworks/constraint/pkg/core/templates"
	"github.com/open-policy-agent/opa/v1/ast"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"

	"github.com/remit/remit/internal/diag"
)

const (
	targetName  = "admission.k8s.gatekeeper.sh"
	excludeHint = "to migrate the rest first, list this file under exclude in remit.yaml"
)

// Root is the package beneath which all templates lie.
var Root = ast.MustParseRef("data.remit.gatekeeper")

// Template is a ConstraintTemplate.
type Template struct {
	Kind, Name         string
	Title, Description string
	Position           diag.Position
	// Operations are those that the template declares, if it does.
	Operations []string
	// SourcePackage is the package of its Rego as it was written.
	SourcePackage string
	// Modules is empty if the template was refused.
	Modules []Module

	resource
	crd *apiextensions.CustomResourceDefinition
}

// Package is where the template's violation rule lies in a bundle.
func (t *Template) Package() ast.Ref { return t.home().Append(ast.StringTerm("template")) }

func (t *Template) home() ast.Ref { return Root.Append(ast.StringTerm(t.Kind)) }

func (s *Set) template(kind string) *Template {
	if i := slices.IndexFunc(s.Templates, func(t *Template) bool { return t.Kind == kind }); i >= 0 {
		return s.Templates[i]
	}
	return nil
}

func (s *Set) addTemplate(r resource) {
	kindPath := []string{"spec", "crd", "spec", "names", "kind"}
	t := &Template{
		resource: r, Kind: r.text(kindPath...), Name: r.text("metadata", "name"),
		Title:       r.text("metadata", "annotations", "metadata.gatekeeper.sh/title"),
		Description: strings.TrimSpace(r.text("metadata", "annotations", "description")),
		Position:    r.position(),
	}
	if other := s.template(t.Kind); other != nil {
		s.refuse(r, kindPath, "keep one, or list the other under exclude in remit.yaml", "%s is also defined at %s", t.Kind, other.Position)
		return
	}
	s.Templates = append(s.Templates, t)
	core, err := toCore(r)
	if err == nil {
		t.crd, err = toCRD(core)
	}
	if err != nil {
		s.refuse(r, nil, "Gatekeeper would refuse it too; "+excludeHint, "template %s is not valid: %v", t.Name, err)
		return
	}
	target := core.Spec.Targets[0]
	for _, op := range target.Operations {
		t.Operations = append(t.Operations, string(op))
	}
	s.addCode(t, target)
}

func (r resource) position(path ...string) diag.Position {
	line, column := r.doc.Position(slices.Concat(r.prefix, path)...)
	return diag.Position{File: r.file, Line: line, Column: column}
}

func toCore(r resource) (*templates.ConstraintTemplate, error) {
	var versioned interface {
		ToVersionless() (*templates.ConstraintTemplate, error)
	}
	switch version := r.text("apiVersion"); version {
	case "templates.gatekeeper.sh/v1":
		versioned = &templatesv1.ConstraintTemplate{}
	case "templates.gatekeeper.sh/v1beta1":
		versioned = &templatesv1beta1.ConstraintTemplate{}
	default:
		return nil, fmt.Errorf("apiVersion is %q, not templates.gatekeeper.sh/v1 or v1beta1", version)
	}
	raw, err := json.Marshal(r.value)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(raw, versioned); err != nil {
		return nil, err
	}
	return versioned.ToVersionless()
}

func toCRD(t *templates.ConstraintTemplate) (*apiextensions.CustomResourceDefinition, error) {
	if kind := t.Spec.CRD.Spec.Names.Kind; kind == "" || !strings.EqualFold(kind, t.Name) {
		return nil, fmt.Errorf("metadata.name must be spec.crd.spec.names.kind (%q) in lower case", kind)
	}
	if err := crds.ValidateTargets(t); err != nil {
		return nil, err
	}
	if target := t.Spec.Targets[0].Target; target != targetName {
		return nil, fmt.Errorf("its target is %q, not %s", target, targetName)
	}
	crd, err := crds.CreateCRD(t, crds.CreateSchema(t, anyMatch{}))
	if err != nil {
		return nil, err
	}
	return crd, crds.ValidateCRD(context.Background(), crd)
}

// anyMatch lets the framework pass spec.match, which this package checks with better messages.
type anyMatch struct{}

func (anyMatch) MatchSchema() apiextensions.JSONSchemaProps {
	return apiextensions.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
}

func (s *Set) addCode(t *Template, target templates.Target) {
	at := []string{"spec", "targets", "0"}
	i := slices.IndexFunc(target.Code, func(c templates.Code) bool { return c.Engine == regoschema.Name })
	if i < 0 {
		what := "has no code"
		if len(target.Code) > 0 {
			what = "has only CEL, and Remit evaluates Rego"
		}
		s.refuse(t.resource, append(at, "code"), "add a Rego engine to it, or keep it as a ValidatingAdmissionPolicy; "+excludeHint, "template %s %s", t.Name, what)
		return
	}
	if target.Rego == "" {
		at = append(at, "code", strconv.Itoa(i), "source")
	}
	source, err := regoschema.GetSource(target.Code[i])
	if err != nil {
		s.refuse(t.resource, at, "source holds rego, and may hold libs and version", "template %s: %v", t.Name, err)
		return
	}
	version := ast.RegoV0
	if source.Version == "v1" {
		version = ast.RegoV1
	}
	before := len(s.Problems)
	modules := []Module{s.module(t, "template", source.Rego, version, slices.Concat(at, []string{"rego"}))}
	for n, lib := range source.Libs {
		modules = append(modules, s.module(t, fmt.Sprintf("lib%d", n), lib, version, slices.Concat(at, []string{"libs", strconv.Itoa(n)})))
	}
	if len(s.Problems) == before {
		t.Modules = modules
	}
}
