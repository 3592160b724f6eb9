package flux

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"sigs.k8s.io/yaml"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/unit"
)

const resourceSetOwner = "resourceset." + operatorGroup

// resourceTemplate is one entry of a ResourceSet's resources, or its resourcesTemplate.
type resourceTemplate struct {
	text string
	// written is the entry as the ResourceSet holds it. It is nil for a resourcesTemplate.
	written map[string]any
	field   []string
}

// renderResourceSet fills in a ResourceSet's templates once for each of its inputs, as the Flux Operator does.
func renderResourceSet(ctx context.Context, s *unit.Scope) error {
	inputs, err := resourceSetInputs(s)
	if err != nil {
		return err
	}
	seen := map[unit.Key]bool{}
	for _, t := range resourceTemplates(s.Unit.Value) {
		for _, input := range inputs {
			objects, err := t.fill(s, input)
			if errors.Is(err, unit.ErrFunction) {
				s.Gap(t.field, "what it applies: "+err.Error(), "do without that function")
				break
			}
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return s.Fail(t.field, err)
			}
			for _, o := range objects {
				disabled := o.Value.Text("metadata", "annotations", operatorGroup+"/reconcile") == "disabled"
				if key := unit.KeyOf(o.Value); !disabled && !seen[key] {
					seen[key], s.Objects = true, append(s.Objects, o)
				}
			}
		}
	}
	unit.MarkVariables(s.Objects)
	for _, o := range s.Objects {
		copyData(s, o)
	}
	stamp(s, resourceSetOwner)
	return nil
}

// resourceTemplates lists the templates of a ResourceSet and of its steps, in the order in which they take precedence.
func resourceTemplates(set bundles.Object) (templates []resourceTemplate) {
	holders := [][]string{{"spec"}}
	for i := range nested.List(set["spec"], "steps") {
		holders = append(holders, []string{"spec", "steps", strconv.Itoa(i)})
	}
	for _, field := range holders {
		holder := nested.Get(map[string]any(set), field...)
		for i, resource := range nested.List(holder, "resources") {
			text, _ := yaml.Marshal(resource) // It was read as JSON.
			templates = append(templates, resourceTemplate{string(text), nested.Map(resource), slices.Concat(field, []string{"resources", strconv.Itoa(i)})})
		}
		if text := nested.Text(holder, "resourcesTemplate"); text != "" {
			templates = append(templates, resourceTemplate{text: text, field: slices.Concat(field, []string{"resourcesTemplate"})})
		}
	}
	return templates
}

func (t resourceTemplate) fill(s *unit.Scope, input unit.Parameters) (objects []*rendered.Object, err error) {
	values := unit.Clone(input.Values)
	toYAML := func(value any) (string, error) {
		text, err := yaml.Marshal(value)
		return string(text), err
	}
	functions := template.FuncMap{"inputs": func() any { return values }, "slugify": slugify, "toYaml": toYAML, "mustToYaml": toYAML}
	text, err := unit.Execute(unit.NewTemplate().Delims("<<", ">>").Funcs(functions).Option("missingkey=error"), t.text, nil)
	if err != nil {
		return nil, err
	}
	read := manifests.Parse("", []byte(text))
	if len(read.Faults) > 0 {
		return nil, fmt.Errorf("its output: %s", read.Faults[0].Message)
	}
	for _, item := range read.Items {
		if item.Request == nil {
			objects = append(objects, &rendered.Object{Value: item.Object, Locate: t.locator(s.Unit.Locate.Under(t.field...), item.Object, input)})
		}
	}
	return objects, nil
}

// locator points a field that is nothing but an input to that input, and any other to its template.
func (t resourceTemplate) locator(written rendered.Locator, object map[string]any, input unit.Parameters) rendered.Locator {
	return func(field ...string) rendered.Position {
		expression, at := nested.Text(t.written, field...), written(field...)
		if t.written == nil {
			_, depth := nested.Reach(object, field)
			kindAt := max(0, strings.Index(t.text, "kind: "+nested.Text(object, "kind")+"\n"))
			line := strings.Count(t.text[:kindAt], "\n") + rendered.LineInTemplate([]byte(t.text[kindAt:]), field[:depth])
			expression, at = strings.Split(t.text, "\n")[line-1], rendered.LineInText(written(), line)
		}
		if origin, ok := input.Origin(nested.Get(object, field...), expression); ok && strings.Contains(expression, "<<") {
			return origin
		}
		return at
	}
}

var notInSlug = regexp.MustCompile(`[^a-z0-9_]+`)

// slugify covers plain names. The operator's own also spells out symbols and other alphabets, and shortens long text.
func slugify(text string) (string, error) {
	slug := strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(text), "-"), "-_")
	if len(slug) > 63 || strings.ContainsFunc(text, func(r rune) bool { return r > '~' || strings.ContainsRune(`&@"'`, r) }) {
		return "", fmt.Errorf("%w, slugify of more than a plain name", unit.ErrFunction)
	}
	return slug, nil
}

// copyData gives a ConfigMap or a Secret the data of the one that its annotation names.
func copyData(s *unit.Scope, o *rendered.Object) {
	kind := o.Value.Text("kind")
	namespace, name, copies := strings.Cut(o.Value.Text("metadata", "annotations", operatorGroup+"/copyFrom"), "/")
	if !copies || kind != "ConfigMap" && kind != "Secret" {
		return
	}
	source, _ := s.Find(unit.Key{Kind: kind, Namespace: namespace, Name: name}, true)
	if source == nil || kind == "Secret" || !source.Knows("data") {
		o.Unknown = append(o.Unknown, []string{"data"})
		return
	}
	written := o.Locate
	o.Value = nested.With(o.Value, source.Value["data"], "data")
	o.Locate = func(field ...string) rendered.Position {
		if len(field) > 0 && field[0] == "data" {
			return source.Locate(field...)
		}
		return written(field...)
	}
}
