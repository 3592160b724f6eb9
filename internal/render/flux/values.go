package flux

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/helm"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/unit"
)

type valuesReference struct {
	reference
	ValuesKey  string `json:"valuesKey"`
	TargetPath string `json:"targetPath"`
	Optional   bool   `json:"optional"`
	Literal    bool   `json:"literal"`
}

// addValues gives the release its values: valuesFrom in order, then spec.values,
// then each targetPath.
func (in *installation) addValues(s *unit.Scope, spec *releaseSpec) error {
	for i, ref := range spec.ValuesFrom {
		field := []string{"spec", "valuesFrom", strconv.Itoa(i)}
		text, at, err := ref.read(s, field)
		switch {
		case err != nil:
			return s.Fail(field, err)
		case at == nil:
		case ref.TargetPath != "":
			setting := ref.setting(text)
			setting.At = at
			in.Settings = append(in.Settings, setting)
			ref.keepSecret(s, []any{text, setting.Value})
		default:
			layer, err := helm.ParseValues(text, at)
			if err != nil {
				return ref.unreadable(at(), err)
			}
			in.Values = append(in.Values, helm.Values{Layer: layer})
			ref.keepSecret(s, layer.Data)
		}
	}
	in.Values = append(in.Values, helm.Values{Layer: helm.Layer{Data: spec.Values, Locate: s.Unit.Locate.Under("spec", "values")}})
	return nil
}

// read gives the text that a reference names, and where it is. There is no place if there is no text to go by.
func (ref valuesReference) read(s *unit.Scope, field []string) (text string, at rendered.Locator, err error) {
	key, name := unit.Key{Kind: ref.Kind, Namespace: s.Unit.Value.Ref().Namespace, Name: ref.Name}, cmp.Or(ref.ValuesKey, "values.yaml")
	source, why := s.Find(key, true)
	if source == nil {
		return ref.unknown(s, field, why)
	}
	section := "data"
	if nested.Get(source.Value["stringData"], name) != nil {
		section = "stringData"
	}
	text, exists := nested.Get(source.Value[section], name).(string)
	switch {
	case !source.Knows(section, name):
		return ref.unknown(s, field, name+" of "+key.String()+" is encrypted or holds an unresolved variable")
	case !exists && ref.Optional:
		return "", nil, nil
	case !exists:
		return "", nil, fmt.Errorf("%s has no key %s", key, name)
	case ref.Kind == "Secret" && section == "data":
		plain, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return "", nil, fmt.Errorf("%s of %s is not base64", name, key)
		}
		text = string(plain)
	}
	return text, source.Locate.Under(section, name), nil
}

// unknown reports values that are out of sight. A single one gets a stand-in, by which the fields that it reaches are known.
func (ref valuesReference) unknown(s *unit.Scope, field []string, why string) (text string, at rendered.Locator, err error) {
	s.Partial = true
	s.Gap(field, "the effect of some of its values: "+why, "keep the values that rules read in the repository, unencrypted").Source =
		unit.Key{Kind: ref.Kind, Namespace: s.Unit.Value.Ref().Namespace, Name: ref.Name}.String()
	if ref.TargetPath == "" {
		return "", nil, nil
	}
	text = "(unknown value of " + ref.Name + ")"
	s.Placeholders = append(s.Placeholders, text)
	return text, s.Unit.Locate.Under(field...), nil
}

func (ref valuesReference) keepSecret(s *unit.Scope, values any) {
	nested.Leaves(values, func(_ []string, leaf any) {
		if _, isBool := leaf.(bool); ref.Kind == "Secret" && leaf != nil && !isBool {
			s.Secrets.Add(fmt.Sprint(leaf))
		}
	})
}

func (ref valuesReference) unreadable(at rendered.Position, err error) error {
	if ref.Kind == "Secret" { // The parser may quote it.
		return diag.At(at, fmt.Errorf("the values in Secret %s are not a YAML map", ref.Name))
	}
	return diag.At(at, fmt.Errorf("the values in ConfigMap %s: %w", ref.Name, err))
}

// setting reads a single value as helm-controller does: like --set, in quotes like --set-string, and as it is if it is literal.
func (ref valuesReference) setting(text string) helm.Setting {
	path := ref.TargetPath
	if ref.Literal {
		return helm.Setting{Flag: helm.SetFile, Name: path, Value: text}
	}
	for _, quote := range []string{`'`, `"`} {
		if strings.HasPrefix(text, quote) && strings.HasSuffix(text, quote) {
			return helm.Setting{Flag: helm.SetString, Name: path, Value: strings.Trim(text, `'"`)}
		}
	}
	return helm.Setting{Flag: helm.Set, Name: path, Value: text}
}
