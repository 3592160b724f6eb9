package policytest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
)

// maxGenerated ends templates that expand each other's output.
const maxGenerated = 100

// expansion is a Gatekeeper ExpansionTemplate.
type expansion struct {
	Metadata struct{ Name string }
	Spec     struct {
		ApplyTo        []applyTo
		TemplateSource string
		GeneratedGVK   struct{ Group, Version, Kind string }
	}
}

type applyTo struct{ Groups, Versions, Kinds []string }

// generated is an object that the expansion called by made.
type generated struct {
	object bundles.Object
	by     string
}

func parseExpansion(o bundles.Object) (expansion, error) {
	var e expansion
	if ref := o.Ref(); ref.Kind != "ExpansionTemplate" || ref.Group() != "expansion.gatekeeper.sh" {
		return e, fmt.Errorf("%s is not an ExpansionTemplate", ref)
	}
	raw, err := json.Marshal(o)
	if err == nil {
		err = json.Unmarshal(raw, &e)
	}
	if err == nil && (e.Metadata.Name == "" || len(e.Spec.ApplyTo) == 0 || e.Spec.TemplateSource == "" || e.Spec.GeneratedGVK.Kind == "") {
		err = errors.New("an ExpansionTemplate needs a name, applyTo, templateSource and generatedGVK")
	}
	return e, err
}

// expand returns what the expansions make of an object, and of what they have made.
func expand(object bundles.Object, expansions []expansion) ([]generated, error) {
	all := []generated{{object: object}}
	for i := 0; i < len(all); i++ {
		for _, e := range expansions {
			if !e.appliesTo(all[i].object.Ref()) {
				continue
			}
			child, err := e.generate(all[i].object)
			if err != nil {
				return nil, err
			}
			if all = append(all, generated{child, e.Metadata.Name}); len(all) > maxGenerated+1 {
				return nil, fmt.Errorf("the expansions make more than %d objects of %s", maxGenerated, object.Ref())
			}
		}
	}
	return all[1:], nil
}

func (e expansion) appliesTo(ref bundles.ObjectRef) bool {
	version := strings.TrimPrefix(ref.APIVersion, ref.Group()+"/")
	return slices.ContainsFunc(e.Spec.ApplyTo, func(a applyTo) bool {
		return slices.Contains(a.Groups, ref.Group()) && slices.Contains(a.Versions, version) && slices.Contains(a.Kinds, ref.Kind)
	})
}

// generate names the object as Gatekeeper does, and makes the parent its owner.
func (e expansion) generate(parent bundles.Object) (bundles.Object, error) {
	ref := parent.Ref()
	source := nested.Map(map[string]any(parent), strings.Split(e.Spec.TemplateSource, ".")...)
	if source == nil {
		return nil, fmt.Errorf("%s cannot expand %s, which has no %s", e.Metadata.Name, ref, e.Spec.TemplateSource)
	}
	gvk, metadata := e.Spec.GeneratedGVK, map[string]any{}
	maps.Copy(metadata, nested.Map(source, "metadata"))
	metadata["name"], metadata["namespace"] = strings.ToLower(ref.Name+"-"+gvk.Kind), ref.Namespace
	if ref.Namespace == "" {
		delete(metadata, "namespace")
	}
	owner := map[string]any{"apiVersion": ref.APIVersion, "kind": ref.Kind, "name": ref.Name, "uid": ""}
	if owners, _ := metadata["ownerReferences"].([]any); ref.Name != "" {
		metadata["ownerReferences"] = append(slices.Clip(owners), owner)
	}
	child := maps.Clone(source)
	child["apiVersion"], child["kind"], child["metadata"] = strings.TrimPrefix(gvk.Group+"/"+gvk.Version, "/"), gvk.Kind, metadata
	return child, nil
}
