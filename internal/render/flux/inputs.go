package flux

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/helm"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/unit"
)

const (
	providerKind = "ResourceSetInputProvider"
	maxInputs    = 10_000
	// unknownID starts the stand-in for an input's id, which the operator derives from a UID.
	unknownID = "unknown-id-"
)

type inputsSpec struct {
	InputStrategy struct {
		Name string `json:"name"`
	} `json:"inputStrategy"`
	InputsFrom []struct {
		Name     string                `json:"name"`
		Selector *metav1.LabelSelector `json:"selector"`
	} `json:"inputsFrom"`
}

// provider is a ResourceSet or a static ResourceSetInputProvider, with the inputs that it gives.
type provider struct {
	name   string
	inputs []unit.Parameters
}

func newProvider(o *rendered.Object, fields ...[]string) provider {
	ref := o.Value.Ref()
	p := provider{name: ref.Name}
	for _, field := range fields {
		input := unit.Written(helm.Layer{Data: nested.Map(map[string]any(o.Value), field...), Locate: o.Locate.Under(field...)})
		input.Values = nested.With(input.Values, map[string]any{"apiVersion": ref.APIVersion, "kind": ref.Kind, "name": ref.Name, "namespace": ref.Namespace}, "provider")
		p.inputs = append(p.inputs, input)
	}
	return p
}

// resourceSetInputs gives the inputs that are in the repository, and reports a gap for the others.
func resourceSetInputs(s *unit.Scope) (inputs []unit.Parameters, err error) {
	var spec inputsSpec
	if err := s.DecodeSpec(&spec); err != nil {
		return nil, err
	}
	var own [][]string
	for i := range nested.List(s.Unit.Value["spec"], "inputs") {
		own = append(own, []string{"spec", "inputs", strconv.Itoa(i)})
	}
	if len(own)+len(spec.InputsFrom) == 0 {
		return []unit.Parameters{{}}, nil
	}
	s.Placeholders = append(s.Placeholders, unknownID)
	others, complete, err := spec.providers(s)
	if err != nil {
		return nil, err
	}
	providers := append([]provider{newProvider(s.Unit, own...)}, others...)
	if spec.InputStrategy.Name != "Permute" {
		for _, p := range providers {
			inputs = append(inputs, p.inputs...)
		}
		return inputs, nil
	}
	if !complete {
		return nil, nil
	}
	return permute(providers)
}

// providers follows inputsFrom, and says whether the inputs of all its providers are known.
func (spec *inputsSpec) providers(s *unit.Scope) (providers []provider, complete bool, err error) {
	complete = true
	for i, from := range spec.InputsFrom {
		field := []string{"spec", "inputsFrom", strconv.Itoa(i)}
		selector, err := metav1.LabelSelectorAsSelector(from.Selector)
		if err != nil {
			return nil, false, s.Fail(field, err)
		}
		key := unit.Key{Group: operatorGroup, Kind: providerKind, Namespace: s.Unit.Value.Ref().Namespace, Name: from.Name}
		found := slices.DeleteFunc(s.FindAll(key), func(o *rendered.Object) bool {
			var has labels.Set
			return from.Name == "" && (rendered.Decode(nested.Get(o.Value["metadata"], "labels"), &has) != nil || !selector.Matches(has))
		})
		if len(found) == 0 {
			s.Gap(field, "what it applies for the inputs of a provider that is not in the repository", "commit that "+providerKind)
			complete = false
		}
		for _, o := range found {
			if o.Value.Text("spec", "type") != "Static" || !o.Knows("spec", "defaultValues") {
				s.Gap(field, "what it applies for the inputs of "+o.Value.Ref().String()+": they are not in the repository", "check its output where that is made")
				complete = false
				continue
			}
			p := newProvider(o, []string{"spec", "defaultValues"})
			p.inputs[0].Values["id"] = unknownID + p.name
			providers = append(providers, p)
		}
	}
	slices.SortFunc(providers, func(a, b provider) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(providers, func(a, b provider) bool { return a.name == b.name }), complete, nil
}

var notInKey = regexp.MustCompile(`[^a-z0-9]+`)

// permute gives every combination of one input from each provider, each under its provider's name.
func permute(providers []provider) ([]unit.Parameters, error) {
	combinations := []unit.Parameters{{}}
	for _, p := range providers {
		if len(p.inputs) == 0 {
			continue
		}
		if len(combinations)*len(p.inputs) > maxInputs {
			return nil, fmt.Errorf("its inputs have more than %d combinations", maxInputs)
		}
		var longer []unit.Parameters
		for _, combination := range combinations {
			for _, input := range p.inputs {
				input.Values = map[string]any{notInKey.ReplaceAllString(p.name, "_"): input.Values, "id": unknownID + strconv.Itoa(len(longer))}
				longer = append(longer, input.Over(combination))
			}
		}
		combinations = longer
	}
	return combinations, nil
}
