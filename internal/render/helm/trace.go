package helm

import (
	"context"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/bound"
	"github.com/remit/remit/internal/render/rendered"
)

// tracer works out, after a release is rendered, which value set a field. Helm does not say,
// so the tracer changes a likely value, renders again, and sees whether the field follows.
type tracer struct {
	runner  Runner
	chart   *chart
	release Release
	// layers gives the chart's defaults, then the values, then the settings.
	layers func() []valueLayer

	mu sync.Mutex
	// trials holds the objects of each further rendering, or nil for one that failed.
	trials map[string]map[bundles.ObjectRef]map[string]any
}

// valueLayer is one source of the values of a rendered release.
type valueLayer struct {
	data map[string]any
	// locate is nil for the defaults of a chart that is not in the repository.
	locate    func(unit rendered.Locator, path []string) rendered.Position
	isDefault bool
	// change gives the release with another value at a path of this layer.
	change func(path []string, value any) Release
}

func newTracer(runner Runner, c *chart, release Release) *tracer {
	// The tracer outlives this rendering of the unit, and must not keep its locators alive.
	release.Values, release.Settings = slices.Clone(release.Values), slices.Clone(release.Settings)
	for i := range release.Values {
		release.Values[i].Locate = nil
	}
	for i := range release.Settings {
		release.Settings[i].At = nil
	}
	t := &tracer{runner: runner, chart: c, release: release, trials: map[string]map[bundles.ObjectRef]map[string]any{}}
	t.layers = sync.OnceValue(func() []valueLayer { return slices.Concat(t.defaultLayers(), t.givenLayers()) })
	return t
}

func (t *tracer) defaultLayers() (layers []valueLayer) {
	defaults := t.chart.defaults
	if defaults == nil {
		doc := t.chart.document("values.yaml")
		defaults = []Layer{{Data: nested.Map(doc.Value)}}
		if t.chart.dir != "" {
			defaults[0].Locate = rendered.In(path.Join(t.chart.dir, "values.yaml"), doc)
		}
	}
	for _, written := range defaults {
		layer := valueLayer{data: written.Data, isDefault: true, change: func(path []string, value any) Release {
			changed := t.release
			under := map[string]any{path[0]: nested.With(written.Data, value, path...)[path[0]]}
			changed.Values = append([]Values{{Layer: Layer{Data: under}}}, changed.Values...)
			return changed
		}}
		if written.Locate != nil {
			layer.locate = func(_ rendered.Locator, path []string) rendered.Position { return written.Locate(path...) }
		}
		layers = append(layers, layer)
	}
	return layers
}

func (t *tracer) givenLayers() (layers []valueLayer) {
	ask := func(list string, i int) func(rendered.Locator, []string) rendered.Position {
		return func(unit rendered.Locator, path []string) rendered.Position {
			return unit.Under(list, strconv.Itoa(i))(path...)
		}
	}
	for i, values := range t.release.Values {
		layers = append(layers, valueLayer{data: values.Data, locate: ask(inValues, i), change: func(path []string, value any) Release {
			changed := t.release
			changed.Values = slices.Clone(changed.Values)
			changed.Values[i].Data = nested.With(values.Data, value, path...)
			return changed
		}})
	}
	for i, setting := range t.release.Settings {
		data := nested.With(nil, strings.ReplaceAll(setting.Value, `\,`, ","), strings.Split(setting.Name, ".")...)
		layers = append(layers, valueLayer{data: data, locate: ask(inSettings, i), change: func(_ []string, value any) Release {
			changed := t.release
			changed.Settings = slices.Clone(changed.Settings)
			changed.Settings[i].Value = strings.ReplaceAll(nested.Text(value), ",", `\,`)
			return changed
		}})
	}
	return layers
}

// locator gives the locator of one object, which the given template made.
func (t *tracer) locator(template string, object map[string]any) func(rendered.Locator, []string) rendered.Position {
	return func(unit rendered.Locator, field []string) rendered.Position {
		if len(field) == 0 && !t.release.DefinedByTemplates {
			return unit()
		}
		q := newQuery(object, field)
		if found, ok := t.origin(q); ok {
			return t.place(found, unit)
		}
		if source, ok := t.chart.files[template]; ok && t.chart.dir != "" {
			return rendered.Position{File: path.Join(t.chart.dir, template), Line: rendered.LineInTemplate(source, field[:q.depth])}
		}
		return unit(inBlock, "")
	}
}

// place gives the position of a value. For a default that is not in the repository, that is where it would be overridden.
func (t *tracer) place(v value, unit rendered.Locator) rendered.Position {
	if locate := t.layers()[v.layer].locate; locate != nil {
		return locate(unit, v.path)
	}
	for depth := len(v.path); depth > 0; depth-- {
		for _, layer := range slices.Backward(t.layers()) {
			if _, reached := nested.Reach(layer.data, v.path); reached >= depth && layer.locate != nil {
				return layer.locate(unit, v.path[:depth])
			}
		}
	}
	return unit(inBlock, "")
}

// try renders a changed release, once for each name, and gives its objects. It gives nil if helm refuses the change.
func (t *tracer) try(name string, changed func() Release) map[bundles.ObjectRef]map[string]any {
	t.mu.Lock()
	defer t.mu.Unlock()
	objects, tried := t.trials[name]
	if tried {
		return objects
	}
	printed, err := bound.Run(context.Background(), t.runner.Limits, func(ctx context.Context) ([]printedObject, error) {
		return t.runner.objects(ctx, t.chart, changed())
	})
	if err == nil {
		objects = map[bundles.ObjectRef]map[string]any{}
		for _, o := range printed {
			objects[bundles.Object(o.value).Ref()] = o.value
		}
	}
	t.trials[name] = objects
	return objects
}
