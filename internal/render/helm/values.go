package helm

import (
	"path"
	"strconv"

	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/yamldoc"
)

// Layer is one source of a release's values.
type Layer struct {
	Data map[string]any
	// Locate is left out of a build's key, since values that have only moved give the same objects.
	Locate rendered.Locator `json:"-"`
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

// A build can be reused after its values have moved, so its objects ask the unit's
// locator for them. These are the first steps of such a question. No object has such a key.
const (
	inValues   = "(values)"
	inSettings = "(settings)"
	inBlock    = "(block)"
)

// Locator gives the locator to hand to the release's objects. It finds the release's values, and
// otherwise the unit's own fields. The block is where a value that nobody has written would go.
func (r Release) Locator(unit, block rendered.Locator) rendered.Locator {
	return func(path ...string) rendered.Position {
		if len(path) < 2 {
			return unit(path...)
		}
		i, _ := strconv.Atoi(path[1])
		switch path[0] {
		case inValues:
			return r.Values[i].Locate(path[2:]...)
		case inSettings:
			return r.Settings[i].At()
		case inBlock:
			return block()
		}
		return unit(path...)
	}
}
