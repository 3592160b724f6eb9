package argo

import (
	"fmt"
	"regexp"
	"strings"
	"text/template"

	"sigs.k8s.io/yaml"

	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/unit"
)

var placeholder = regexp.MustCompile(`\{\{(.*?)\}\}`)

// functions are those that Argo CD adds to Sprig's.
var functions = template.FuncMap{
	"normalize": normalize,
	"toYaml": func(value any) (string, error) {
		data, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(data), "\n"), err
	},
	"fromYaml": func(text string) (value map[string]any, err error) {
		err = yaml.Unmarshal([]byte(text), &value)
		return value, err
	},
}

// fillAll fills in every string and key of a template. Each stays a string.
func (s *set) fillAll(value any, values map[string]any) (_ any, err error) {
	switch v := value.(type) {
	case string:
		return s.fill(v, values)
	case []any:
		filled := make([]any, len(v))
		for i := 0; err == nil && i < len(v); i++ {
			filled[i], err = s.fillAll(v[i], values)
		}
		return filled, err
	case map[string]any:
		filled := make(map[string]any, len(v))
		for key, item := range v {
			if key, err = s.fill(key, values); err == nil {
				filled[key], err = s.fillAll(item, values)
			}
			if err != nil {
				return nil, err
			}
		}
		return filled, nil
	}
	return value, nil
}

func (s *set) fill(text string, values map[string]any) (string, error) {
	switch {
	case !strings.Contains(text, "{{"):
		return text, nil
	case s.GoTemplate:
		return unit.Execute(unit.NewTemplate().Funcs(functions).Option(s.GoTemplateOptions...), text, values)
	}
	flat := flatten(values)
	return placeholder.ReplaceAllStringFunc(text, func(tag string) string {
		if value, ok := flat[strings.TrimSpace(tag[2:len(tag)-2])]; ok {
			return value
		}
		return tag
	}), nil
}

// flatten gives each parameter under its dotted path.
func flatten(values map[string]any) map[string]string {
	flat := map[string]string{}
	nested.Leaves(values, func(field []string, leaf any) { flat[strings.Join(field, ".")] = fmt.Sprint(leaf) })
	return flat
}
