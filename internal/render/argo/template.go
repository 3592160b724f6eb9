package argo

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"text/template"

	sprig "github.com/go-task/slim-sprig/v3"
	"sigs.k8s.io/yaml"

	"github.com/remit/remit/internal/nested"
)

const maxFilledBytes = 1 << 20

var (
	errFunction = errors.New("the template calls a function that is not available here")
	placeholder = regexp.MustCompile(`\{\{(.*?)\}\}`)
	undefined   = regexp.MustCompile(`function (".*") not defined`)
)

// functions are Sprig's, without those that read the environment, the network, the clock or chance.
var functions = sync.OnceValue(func() template.FuncMap {
	all := sprig.HermeticTxtFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName", "randInt", "ago"} {
		delete(all, name)
	}
	all["normalize"] = normalize
	all["toYaml"] = func(value any) (string, error) {
		data, err := yaml.Marshal(value)
		return strings.TrimSuffix(string(data), "\n"), err
	}
	all["fromYaml"] = func(text string) (value map[string]any, err error) {
		err = yaml.Unmarshal([]byte(text), &value)
		return value, err
	}
	return all
})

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
		return s.execute(text, values)
	}
	flat := flatten(values)
	return placeholder.ReplaceAllStringFunc(text, func(tag string) string {
		if value, ok := flat[strings.TrimSpace(tag[2:len(tag)-2])]; ok {
			return value
		}
		return tag
	}), nil
}

func (s *set) execute(text string, values map[string]any) (string, error) {
	t, err := template.New("").Funcs(functions()).Option(s.GoTemplateOptions...).Parse(text)
	if err != nil {
		if found := undefined.FindStringSubmatch(err.Error()); found != nil {
			err = fmt.Errorf("%w, %s", errFunction, found[1])
		}
		return "", err
	}
	var out limited
	// A template can change a map, and these belong to the ApplicationSet.
	err = t.Execute(&out, clone(values))
	return out.text.String(), err
}

func clone(value any) any {
	switch v := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(v))
		for key, item := range v {
			copied[key] = clone(item)
		}
		return copied
	case []any:
		copied := make([]any, len(v))
		for i, item := range v {
			copied[i] = clone(item)
		}
		return copied
	}
	return value
}

// flatten gives each parameter under its dotted path.
func flatten(values map[string]any) map[string]string {
	flat := map[string]string{}
	nested.Leaves(values, func(field []string, leaf any) { flat[strings.Join(field, ".")] = fmt.Sprint(leaf) })
	return flat
}

type limited struct{ text strings.Builder }

func (l *limited) Write(p []byte) (int, error) {
	if l.text.Len()+len(p) > maxFilledBytes {
		return 0, fmt.Errorf("a template gives more than %d MiB", maxFilledBytes>>20)
	}
	return l.text.Write(p)
}
