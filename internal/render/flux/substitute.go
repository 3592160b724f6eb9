package flux

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/unit"
)

const (
	substituteSwitch = KustomizeGroup + "/substitute"
	// marker holds the place of an unresolved expression while the text is read as YAML.
	marker = "x0remit0unresolved0"
)

var (
	variableName = regexp.MustCompile(`^[_[:alpha:]]\w*$`)
	markers      = regexp.MustCompile(marker + `(\d+)x`)
	hasDefault   = regexp.MustCompile(`^\$\{\w+:?[-=]`)
)

type postBuild struct {
	Substitute         map[string]string `json:"substitute"`
	SubstituteFrom     []reference       `json:"substituteFrom"`
	SubstituteStrategy string            `json:"substituteStrategy"`
}

type variable struct {
	value string
	known bool
	at    rendered.Locator
}

// variables is what a Kustomization substitutes.
type variables struct {
	byName map[string]variable
	// open says that some source is not in the repository, and may set any other name.
	open bool
}

func (p postBuild) apply(s *unit.Scope, vars variables) error {
	if len(vars.byName) == 0 && !vars.open && p.SubstituteStrategy != "Always" {
		unit.MarkVariables(s.Objects)
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(vars.byName)) {
		if !variableName.MatchString(name) {
			return diag.At(vars.byName[name].at(), fmt.Errorf("%q is not a valid name for a variable", name))
		}
	}
	var objects []*rendered.Object
	for _, o := range s.Objects {
		if err := vars.substitute(o, s.Memo); err != nil {
			return diag.At(o.Locate(), fmt.Errorf("substitute variables in %s: %w", o.Value.Ref(), err))
		}
		// A variable can turn an object into a list, which Flux then unpacks.
		if _, isList := o.Value["items"].([]any); !isList {
			objects = append(objects, o)
			continue
		}
		for _, item := range rendered.Flatten(o.Value) {
			inner := &rendered.Object{Value: item, Locate: o.Locate}
			inner.MarkVariables()
			objects = append(objects, inner)
		}
	}
	s.Objects = objects
	return nil
}

// variables reads the sources in order, and then the unit's own. A Secret's values
// count as unknown even where they are not encrypted, so none can reach the output.
func (p postBuild) variables(s *unit.Scope) variables {
	vars := variables{byName: map[string]variable{}}
	set := func(o *rendered.Object, field ...string) {
		for name, value := range nested.Map(map[string]any(o.Value), field...) {
			at := append(slices.Clone(field), name)
			text, isText := value.(string)
			vars.byName[name] = variable{strings.ReplaceAll(text, "\n", ""), isText && o.Knows(at...) && o.Value["kind"] != "Secret", o.Locate.Under(at...)}
		}
	}
	for _, ref := range p.SubstituteFrom {
		source, _ := s.Find(unit.Key{Kind: ref.Kind, Namespace: s.Unit.Value.Ref().Namespace, Name: ref.Name}, true)
		if source == nil || slices.ContainsFunc(source.Unknown, func(path []string) bool { return len(path) < 2 }) {
			vars = variables{byName: map[string]variable{}, open: true}
			continue
		}
		set(source, "data")
		set(source, "stringData")
	}
	set(s.Unit, "spec", "postBuild", "substitute")
	return vars
}

// substitute works on the object's YAML text, as Flux does: so "${ON}" can become a boolean.
func (v variables) substitute(o *rendered.Object, memo *unit.Memo) error {
	if o.Value.Text("metadata", "labels", substituteSwitch) == "disabled" || o.Value.Text("metadata", "annotations", substituteSwitch) == "disabled" {
		return nil
	}
	data, err := json.Marshal(o.Value)
	if err != nil || !bytes.ContainsRune(data, '$') {
		return err
	}
	if data, err = memo.Convert("to YAML", yaml.JSONToYAML, data); err != nil {
		return err
	}
	text, unresolved := v.setAside(string(data))
	text, resolved, err := v.evaluate(text)
	if err != nil {
		return err
	}
	var value map[string]any
	if data, err = memo.Convert("to JSON", yaml.YAMLToJSON, []byte(text)); err != nil || kubejson.Unmarshal(data, &value) != nil {
		// The parser's own message may quote a Secret.
		return errors.New("the result is not valid YAML")
	}
	if !resolved && v.open {
		o.Unknown = append(o.Unknown, []string{})
	}
	o.Locate = v.locator(o.Value, o.Locate)
	o.Value = nested.Map(restore(o, value, nil, unresolved))
	return nil
}

// evaluate substitutes, and says whether every variable was known.
func (v variables) evaluate(text string) (result string, resolved bool, err error) {
	resolved = true
	result, err = envsubst.Eval(text, func(name string) (string, bool) {
		resolved = resolved && v.byName[name].known
		return v.byName[name].value, true
	})
	return result, resolved, err
}

// resolves reports whether an expression's value is certain. One that names an
// unset variable and gives no default is not: Flux makes it empty or fails, by a flag of the controller.
func (v variables) resolves(expression string) bool {
	certain, optional := true, hasDefault.MatchString(expression)
	_, err := envsubst.Eval(expression, func(name string) (string, bool) {
		found, set := v.byName[name]
		certain = certain && (found.known || !set && !v.open && optional)
		return found.value, true
	})
	return certain || err != nil
}

// setAside puts a marker in place of each expression that cannot be resolved.
func (v variables) setAside(text string) (rest string, unresolved []string) {
	var out strings.Builder
	for text != "" {
		size := 1
		if strings.HasPrefix(text, "$$") {
			size = 2
		} else if strings.HasPrefix(text, "${") {
			size = expressionSize(text)
		}
		if part := text[:size]; size <= 2 || v.resolves(part) {
			out.WriteString(part)
		} else {
			out.WriteString(marker + strconv.Itoa(len(unresolved)) + "x")
			unresolved = append(unresolved, part)
		}
		text = text[size:]
	}
	return out.String(), unresolved
}

func expressionSize(text string) int {
	depth := 0
	for i := range len(text) {
		if strings.HasPrefix(text[i:], "${") {
			depth++
		} else if text[i] == '}' {
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

// restore writes the unresolved expressions back, and notes their paths as unknown. One in a key makes its whole map unknown.
func restore(o *rendered.Object, value any, path, unresolved []string) any {
	text := func(marked string) string {
		if !strings.Contains(marked, marker) {
			return marked
		}
		o.Unknown = append(o.Unknown, slices.Clone(path))
		return markers.ReplaceAllStringFunc(marked, func(found string) string {
			if i, err := strconv.Atoi(found[len(marker) : len(found)-1]); err == nil && i < len(unresolved) {
				return unresolved[i]
			}
			return found
		})
	}
	switch v := value.(type) {
	case string:
		return text(v)
	case []any:
		for i := range v {
			v[i] = restore(o, v[i], append(path, strconv.Itoa(i)), unresolved)
		}
	case map[string]any:
		restored := make(map[string]any, len(v))
		for _, marked := range slices.Sorted(maps.Keys(v)) {
			key := text(marked)
			restored[key] = restore(o, v[marked], append(path, key), unresolved)
		}
		return restored
	}
	return value
}

// locator points a field that is nothing but a variable to where the variable was set.
func (v variables) locator(before map[string]any, written rendered.Locator) rendered.Locator {
	return func(path ...string) rendered.Position {
		value, _ := nested.Reach(before, path)
		text := nested.Text(value)
		if found := rendered.Variable.FindStringSubmatch(text); found != nil && found[0] == text && v.byName[found[1]].known {
			return v.byName[found[1]].at()
		}
		return written(path...)
	}
}
