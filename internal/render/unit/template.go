package unit

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"

	sprig "github.com/go-task/slim-sprig/v3"

	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/helm"
	"github.com/remit/remit/internal/render/rendered"
)

const maxTemplateBytes = 1 << 20

// ErrFunction marks a template that may be sound, and calls a function that cannot be run here.
var ErrFunction = errors.New("the template calls a function that is not available here")

var undefinedFunction = regexp.MustCompile(`function (".*") not defined`)

// sprigFunctions leaves out those that read the environment, the network, the clock or chance.
var sprigFunctions = sync.OnceValue(func() template.FuncMap {
	all := sprig.HermeticTxtFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName", "randInt", "ago"} {
		delete(all, name)
	}
	return all
})

// NewTemplate starts a Go template with the functions of Sprig that always give the same result.
func NewTemplate() *template.Template { return template.New("").Funcs(sprigFunctions()) }

// Execute parses text into a template and runs it on a copy of data.
func Execute(t *template.Template, text string, data map[string]any) (string, error) {
	t, err := t.Parse(text)
	if err != nil {
		if found := undefinedFunction.FindStringSubmatch(err.Error()); found != nil {
			err = fmt.Errorf("%w, %s", ErrFunction, found[1])
		}
		return "", err
	}
	var out limited
	err = t.Execute(&out, Clone(data))
	return out.text.String(), err
}

// Clone copies a value to any depth. A template can change a map that it is given.
func Clone(value any) any {
	switch v := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(v))
		for key, item := range v {
			copied[key] = Clone(item)
		}
		return copied
	case []any:
		copied := make([]any, len(v))
		for i, item := range v {
			copied[i] = Clone(item)
		}
		return copied
	}
	return value
}

type limited struct{ text strings.Builder }

func (l *limited) Write(p []byte) (int, error) {
	if l.text.Len()+len(p) > maxTemplateBytes {
		return 0, fmt.Errorf("a template gives more than %d MiB", maxTemplateBytes>>20)
	}
	return l.text.Write(p)
}

// Parameters are the values that a template is filled in with once.
type Parameters struct {
	Values map[string]any
	// Written are the list elements and files that they were read from.
	Written []helm.Layer
}

// Written gives parameters that were all read from one place.
func Written(layer helm.Layer) Parameters { return Parameters{layer.Data, []helm.Layer{layer}} }

// Over gives the parameters laid over others.
func (p Parameters) Over(below Parameters) Parameters {
	return Parameters{nested.Merge(below.Values, p.Values), slices.Concat(p.Written, below.Written)}
}

// Origin finds the parameter that is the whole value of a templated field. Of several, it takes one that the template names.
func (p Parameters) Origin(value any, template string) (at rendered.Position, ok bool) {
	text, named := fmt.Sprint(value), false
	if value == nil || !nested.IsScalar(value) || text == "" || template == "" || text == template {
		return at, false
	}
	for _, layer := range p.Written {
		nested.Leaves(layer.Data, func(field []string, leaf any) {
			isNamed := len(field) > 0 && strings.Contains(template, field[len(field)-1])
			if fmt.Sprint(leaf) == text && (!ok || isNamed && !named) {
				at, ok, named = layer.Locate(slices.Clone(field)...), true, isNamed
			}
		})
	}
	return at, ok
}
