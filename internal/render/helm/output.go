package helm

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	kubejson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/yamldoc"
)

var sourceComment = regexp.MustCompile(`(?m)^# Source: [^/\n]+/(.+)$`)

// objects reads what helm printed.
func (c *chart) objects(output []byte, release Release) (drafts []rendered.Draft, err error) {
	text, err := yamldoc.Text(output)
	if err != nil {
		return nil, fmt.Errorf("the chart's output: %w", err)
	}
	defaults := sync.OnceValue(func() Layer {
		doc := c.document("values.yaml")
		return Layer{nested.Map(doc.Value), rendered.In(path.Join(c.dir, "values.yaml"), doc)}
	})
	var template string
	for _, part := range yamldoc.Split(text) {
		if found := sourceComment.FindSubmatch(part.Text); found != nil {
			template = string(found[1])
		}
		objects, err := parsePart(part)
		if err != nil {
			return nil, fmt.Errorf("the output of %s: %w", template, err)
		}
		locate := func(rendered.Locator, []string) rendered.Position { return rendered.Position{} }
		for _, object := range objects {
			if release.Traced {
				locate = c.locator(template, object, defaults)
			}
			if !release.SkipTests || !isTest(object) {
				drafts = append(drafts, rendered.Draft{Value: object, Locate: locate})
			}
		}
	}
	return drafts, nil
}

func (c *chart) locator(template string, object map[string]any, defaults func() Layer) func(rendered.Locator, []string) rendered.Position {
	return func(_ rendered.Locator, field []string) rendered.Position {
		if at, ok := setBy([]Layer{defaults()}, object, field); ok {
			return at
		}
		source, ok := c.files[template]
		if !ok {
			return rendered.Position{File: path.Join(c.dir, ChartFile), Line: 1}
		}
		_, depth := nested.Reach(object, field)
		return rendered.Position{File: path.Join(c.dir, template), Line: lineOf(source, field[:depth])}
	}
}

// lineOf follows a field's keys down a template, which is not YAML until it is rendered.
func lineOf(template []byte, field []string) int {
	lines, at := bytes.Split(template, []byte("\n")), 0
	for _, key := range field {
		if i := slices.IndexFunc(lines[at:], func(line []byte) bool {
			return bytes.HasPrefix(bytes.TrimLeft(line, " -"), []byte(key+":"))
		}); i >= 0 {
			at += i
		}
	}
	return at + 1
}

// Hook gives the events at which Helm applies an object apart from the rest, or "".
func Hook(object map[string]any) string {
	return nested.Text(object, "metadata", "annotations", "helm.sh/hook")
}

// isTest is narrower than helm's --skip-tests, which also drops a test that runs at install.
func isTest(object map[string]any) bool {
	return (Hook(object) == "test" || Hook(object) == "test-success") &&
		nested.Get(object, "metadata", "annotations", "argocd.argoproj.io/hook") == nil
}

// Layer is one source of a release's values.
type Layer struct {
	Data   map[string]any
	Locate rendered.Locator
}

// ReadValues reads a values file.
func ReadValues(fsys tree.FS, name string) (Layer, error) {
	data, err := tree.Read(fsys, name)
	if err != nil {
		return Layer{}, err
	}
	file := fsys.Origin(path.Clean(name))
	layer, err := parseValues(data, func(doc *yamldoc.Document) rendered.Locator { return rendered.In(file, doc) })
	if err != nil {
		return Layer{}, rendered.FileFailure(file, err)
	}
	return layer, nil
}

// ParseValues reads values that are the text of a field.
func ParseValues(text string, field rendered.Locator) (Layer, error) {
	return parseValues([]byte(text), func(doc *yamldoc.Document) rendered.Locator {
		return func(path ...string) rendered.Position { return rendered.InText(field(), doc)(path...) }
	})
}

func parseValues(data []byte, locator func(*yamldoc.Document) rendered.Locator) (Layer, error) {
	docs, err := yamldoc.Parse(data)
	switch {
	case err != nil || len(docs) == 0:
		return Layer{}, err
	case len(docs) > 1 || nested.Map(docs[0].Value) == nil:
		// Versions of Helm differ on whether a second document counts.
		return Layer{}, &yamldoc.Error{Line: docs[len(docs)-1].Node.Line, Msg: "values must be one YAML document that holds a map"}
	}
	return Layer{nested.Map(docs[0].Value), locator(docs[0])}, nil
}

// Attribute gives a position to each field that has none: the value that it
// evidently came from, or else the unit that holds the release.
func Attribute(objects []*rendered.Object, layers []Layer, unit rendered.Locator) {
	for _, o := range objects {
		value, patched := map[string]any(o.Value), o.Locate
		o.Locate = func(field ...string) rendered.Position {
			if at := patched(field...); at.File != "" {
				return at
			}
			if at, ok := setBy(layers, value, field); ok {
				return at
			}
			return unit()
		}
	}
}

// Override points each field that evidently came from one of the layers there, and not into the chart.
func Override(objects []*rendered.Object, layers []Layer) {
	for _, o := range objects {
		value, inChart := map[string]any(o.Value), o.Locate
		o.Locate = func(field ...string) rendered.Position {
			if at, ok := setBy(layers, value, field); ok {
				return at
			}
			return inChart(field...)
		}
	}
}

// setBy finds the value that equals a field and whose path ends most like the field's. Later layers win.
func setBy(layers []Layer, object map[string]any, field []string) (at rendered.Position, ok bool) {
	want, depth := nested.Reach(object, field)
	if depth < len(field) || !nested.IsScalar(want) {
		return at, false
	}
	best, locate := 1, rendered.Locator(nil)
	for _, layer := range layers {
		nested.Leaves(layer.Data, func(path []string, leaf any) {
			shared := 0
			for shared < min(len(path), len(field)) && strings.EqualFold(path[len(path)-1-shared], field[len(field)-1-shared]) {
				shared++
			}
			if shared >= best && fmt.Sprint(leaf) == fmt.Sprint(want) {
				best, locate = shared, layer.Locate.Under(slices.Clone(path)...)
			}
		})
	}
	if locate == nil {
		return at, false
	}
	return locate(), true
}

// parsePart reads a document as Helm does. Published charts often set a key twice, and there the last one wins.
func parsePart(part yamldoc.Part) (objects []map[string]any, err error) {
	var value any
	data, err := yaml.YAMLToJSON(part.Text)
	if err == nil {
		err = kubejson.Unmarshal(data, &value)
	}
	if err != nil || value == nil {
		return nil, err
	}
	objects = rendered.Flatten(nested.Map(value))
	for _, object := range objects {
		if nested.Text(object, "kind") == "" {
			return nil, errors.New("a document has no kind")
		}
	}
	return objects, nil
}
