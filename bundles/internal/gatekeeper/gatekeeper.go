// Package gatekeeper reads Gatekeeper's ConstraintTemplates and Constraints.
//
// [Load] sorts the YAML files under cluster/ into templates, Constraints and
// fixtures, after it has built their kustomizations. The constraint framework decides what is valid, so a policy that
// Gatekeeper accepts means the same here. Each template's Rego, libs included,
// moves beneath a package of its own, so that one bundle can hold them all.
package gatekeeper

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/bundles/internal/config"
	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/yamldoc"
)

// Set is what a policy's YAML files hold.
type Set struct {
	Options
	Templates   []*Template
	Constraints []*Constraint
	// Expansions come from the ExpansionTemplates, and ExcludedNamespaces from the Config.
	Expansions         []spec.Expansion
	ExcludedNamespaces ExcludedNamespaces
	// Others are the files that hold nothing of Gatekeeper's and that no suite refers to.
	Others []string
	// Unread names, as Kind/name, the Constraints whose template is refused or missing.
	Unread   []string
	Problems []diag.Problem

	expansionTemplates []map[string]any
}

// Options is what remit.yaml says about the files.
type Options struct {
	// Excluded lists the files that it leaves out, which a kustomization may still name.
	Excluded     []string
	AcceptedKeys []spec.AcceptedKey
}

// resource is one Gatekeeper object in a file.
type resource struct {
	file   string
	lines  []string // The file's.
	doc    *yamldoc.Document
	prefix []string // Where it lies in the document, if that is a List.
	value  map[string]any
}

func (r resource) text(keys ...string) string { return nested.Text(r.value, keys...) }

func (r resource) at(keys ...string) any { return nested.Get(r.value, keys...) }

func (r resource) group() string {
	group, _, _ := strings.Cut(r.text("apiVersion"), "/")
	return group
}

func (r resource) isConstraint() bool { return r.group() == "constraints.gatekeeper.sh" }

// isGatekeepers reports whether it is something that Gatekeeper itself reads, which a suite is not.
func (r resource) isGatekeepers() bool {
	return strings.HasSuffix(r.group(), ".gatekeeper.sh") && r.group() != "test.gatekeeper.sh"
}

func (r resource) problem(f config.Fault) diag.Problem { return f.Under(r.prefix...).In(r.file, r.doc) }

func (s *Set) refuse(r resource, path []string, hint, format string, args ...any) {
	s.Problems = append(s.Problems, r.problem(config.Fault{Path: path, Message: fmt.Sprintf(format, args...), Hint: hint}))
}

func (s *Set) note(r resource, level diag.Level, hint, format string, args ...any) {
	s.refuse(r, nil, hint, format, args...)
	s.Problems[len(s.Problems)-1].Level = level
}

// Load reads YAML and JSON files, given by their paths in the policy directory.
func Load(files map[string][]byte, options Options) *Set {
	s := &Set{Options: options}
	parsed, broken := map[string][]resource{}, map[string]error{}
	for name, raw := range files {
		parsed[name], broken[name] = parse(name, raw)
	}
	fixtures, kustomized := suiteFixtures(parsed), s.kustomize(files, parsed)
	constraints, _ := s.sort(kustomized.built)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		switch {
		case fixtures[name] && !kustomized.used[name]:
		case broken[name] != nil:
			s.Problems = append(s.Problems, config.YAMLProblem(name, broken[name]))
		case kustomized.used[name] || isKustomization(name):
		case kustomized.leavesOut(name) && slices.ContainsFunc(parsed[name], resource.isGatekeepers):
			s.note(parsed[name][0], diag.Warning, "add it to resources there, or list it under exclude in remit.yaml",
				"the kustomization of this folder does not list this file, so it is not enforced")
		default:
			more, ours := s.sort(parsed[name])
			if constraints = append(constraints, more...); !ours {
				s.Others = append(s.Others, name)
			}
		}
	}
	for _, r := range constraints {
		s.addConstraint(r)
	}
	s.noteIdleTemplates(constraints)
	return s
}

func parse(name string, raw []byte) ([]resource, error) {
	docs, err := yamldoc.Parse(raw)
	text, _ := yamldoc.Text(raw) // Parse has reported any error.
	lines := strings.Split(string(text), "\n")
	var found []resource
	for _, doc := range docs {
		value, _ := doc.Value.(map[string]any)
		r := resource{file: name, lines: lines, doc: doc, value: value}
		items, isList := value["items"].([]any)
		if !isList || !strings.HasSuffix(r.text("kind"), "List") {
			found = append(found, r)
			continue
		}
		for i, item := range items {
			value, _ := item.(map[string]any)
			found = append(found, resource{name, lines, doc, []string{"items", fmt.Sprint(i)}, value})
		}
	}
	return found, err
}

// sort takes in templates and settings, and returns the Constraints, which must wait for all templates.
// Ours says that some of the resources are Gatekeeper's.
func (s *Set) sort(resources []resource) (constraints []resource, ours bool) {
	for _, r := range resources {
		group, kind := r.group(), r.text("kind")
		ours = ours || strings.HasSuffix(group, ".gatekeeper.sh")
		switch {
		case kind == "ConstraintTemplate":
			ours = true
			s.addTemplate(r)
		case group == "constraints.gatekeeper.sh":
			constraints = append(constraints, r)
		case group == "test.gatekeeper.sh":
		case group == "config.gatekeeper.sh" && kind == "Config":
			s.addConfig(r)
		case group == "expansion.gatekeeper.sh" && kind == "ExpansionTemplate":
			s.addExpansionTemplate(r)
		case strings.HasSuffix(group, ".gatekeeper.sh") && slices.Contains(otherKinds, kind):
			s.note(r, diag.Notice, skipHints[group], "skipped: Gatekeeper's %s is not a rule", kind)
		case strings.Contains(group, "gatekeeper") || group == "" && r.at("spec", "match") != nil:
			ours = true
			s.refuse(r, []string{"apiVersion"}, "a Constraint has apiVersion constraints.gatekeeper.sh/v1beta1",
				"%s with apiVersion %q is not a Gatekeeper resource", kind, r.text("apiVersion"))
		}
	}
	return constraints, ours
}

var otherKinds = []string{"Assign", "AssignImage", "AssignMetadata", "ModifySet", "SyncSet", "Provider", "Connection", "GVKManifest"}

var skipHints = map[string]string{
	"syncset.gatekeeper.sh":   "the agent watches what the rules read",
	"mutations.gatekeeper.sh": "Remit does not change objects",
}

// noteIdleTemplates warns of templates that enforce nothing, which is easy to miss.
func (s *Set) noteIdleTemplates(constraints []resource) {
	for _, t := range s.Templates {
		if !slices.ContainsFunc(constraints, func(r resource) bool { return r.text("kind") == t.Kind }) {
			s.note(t.resource, diag.Warning, "add one under cluster/; a Constraint that a suite keeps among its samples is only a fixture",
				"no Constraint uses %s, so it enforces nothing", t.Kind)
		}
	}
}
