package gatekeeper

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/bundles/internal/spec"
)

// maxGenerated ends templates that expand each other's output.
const maxGenerated = 100

// expansionTemplate is Gatekeeper's resource of that name.
type expansionTemplate struct {
	APIVersion, Kind string
	Metadata         struct{ Name string }
	Spec             struct {
		ApplyTo           []struct{ Groups, Versions, Kinds []string }
		TemplateSource    string
		GeneratedGVK      struct{ Group, Version, Kind string }
		EnforcementAction string
	}
}

func parseExpansionTemplate(object map[string]any) (t expansionTemplate, err error) {
	raw, err := json.Marshal(object)
	if err == nil {
		err = json.Unmarshal(raw, &t)
	}
	switch action := t.Spec.EnforcementAction; {
	case t.Kind != "ExpansionTemplate" || !strings.HasPrefix(t.APIVersion, "expansion.gatekeeper.sh/"):
		return t, fmt.Errorf("%s %s is not an ExpansionTemplate", t.Kind, t.Metadata.Name)
	case err != nil:
		return t, err
	case t.Metadata.Name == "" || len(t.Spec.ApplyTo) == 0 || t.Spec.TemplateSource == "" || t.Spec.GeneratedGVK.Kind == "":
		return t, errors.New("an ExpansionTemplate needs a name, applyTo, templateSource and generatedGVK")
	case action != "" && actions[action] == "":
		return t, fmt.Errorf("the enforcementAction of %s is %q, not deny, warn or dryrun", t.Metadata.Name, action)
	}
	return t, nil
}

func apiVersion(group, version string) string { return strings.TrimPrefix(group+"/"+version, "/") }

// appliesTo lists the types of object that the template expands.
func (t expansionTemplate) appliesTo() (types []spec.Type) {
	for _, entry := range t.Spec.ApplyTo {
		for _, group := range entry.Groups {
			for _, version := range entry.Versions {
				for _, kind := range entry.Kinds {
					types = append(types, spec.Type{APIVersion: apiVersion(group, version), Kind: kind})
				}
			}
		}
	}
	return types
}

// Expansions works out what ExpansionTemplates make of each type of object, and of what they have made.
func Expansions(objects []map[string]any) (expansions []spec.Expansion, err error) {
	var templates []expansionTemplate
	var origins []spec.Type
	for _, object := range objects {
		t, err := parseExpansionTemplate(object)
		if err != nil {
			return nil, err
		}
		templates = append(templates, t)
		for _, origin := range t.appliesTo() {
			if !slices.Contains(origins, origin) {
				origins = append(origins, origin)
			}
		}
	}
	for _, origin := range origins {
		chains := []spec.Expansion{{From: origin, To: origin}}
		for i := 0; i < len(chains); i++ {
			for _, t := range templates {
				if slices.Contains(t.appliesTo(), spec.Type{APIVersion: chains[i].To.APIVersion, Kind: chains[i].To.Kind}) {
					chains = append(chains, t.after(chains[i]))
				}
			}
			if len(chains) > maxGenerated+1 {
				return nil, fmt.Errorf("the ExpansionTemplates make more than %d objects of one %s", maxGenerated, origin.Kind)
			}
		}
		expansions = append(expansions, chains[1:]...)
	}
	return expansions, nil
}

// after extends a chain by the template.
func (t expansionTemplate) after(chain spec.Expansion) spec.Expansion {
	made := t.Spec.GeneratedGVK
	return spec.Expansion{
		By: t.Metadata.Name, Enforcement: actions[t.Spec.EnforcementAction], From: chain.From, Owner: chain.To,
		Path: slices.Concat(chain.Path, strings.Split(t.Spec.TemplateSource, ".")),
		To:   spec.Type{APIVersion: apiVersion(made.Group, made.Version), Kind: made.Kind, Suffix: chain.To.Suffix + "-" + strings.ToLower(made.Kind)},
	}
}

// addExpansionTemplate reports a fault at the template that brings it, and leaves that one out.
func (s *Set) addExpansionTemplate(r resource) {
	templates := append(s.expansionTemplates, r.value)
	expansions, err := Expansions(templates)
	if err != nil {
		s.refuse(r, nil, "Gatekeeper would refuse it too; "+excludeHint, "%v", err)
		return
	}
	s.expansionTemplates, s.Expansions = templates, expansions
}
