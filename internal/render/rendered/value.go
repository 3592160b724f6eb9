package rendered

import (
	"encoding/json"
	"slices"

	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/remit/remit/internal/nested"
)

// Draft is an object as a build gives it. It holds nothing of the unit that
// asked for the build, so it can serve again when that unit has only moved.
type Draft struct {
	Value map[string]any
	// Locate is told how to find the unit's own fields.
	Locate func(unit Locator, path []string) Position
}

// Product is the outcome of a build. A gap without a position belongs to the unit.
type Product struct {
	Drafts []Draft
	Gaps   []Gap
	// Follows lists the branches that remote bases were taken from.
	Follows []Followed
	// Placeholders are texts that stand in for unknown values in the drafts.
	Placeholders []string
	// AwaitsCluster says that the build stopped at a chart, which may look for the APIs of ProbedGroups.
	AwaitsCluster bool
	ProbedGroups  []string
}

// Decode fills a struct from a value. Names match by exact case, as they do for the API server.
func Decode(value, into any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return kubejson.Unmarshal(data, into)
}

// Flatten gives the objects that a document stands for: itself, or the items of a list.
// Like the reconcilers, it takes anything with a list of items for a list.
func Flatten(document map[string]any) []map[string]any {
	items, isList := document["items"].([]any)
	if !isList {
		return []map[string]any{document}
	}
	var objects []map[string]any
	if nested.Text(document, "metadata", "name") != "" {
		objects = append(objects, document)
	}
	for _, item := range items {
		if object := nested.Map(item); object != nil {
			objects = append(objects, Flatten(object)...)
		}
	}
	return objects
}

// Under gives the locator of the field at prefix.
func (l Locator) Under(prefix ...string) Locator {
	return func(path ...string) Position { return l(slices.Concat(prefix, path)...) }
}
