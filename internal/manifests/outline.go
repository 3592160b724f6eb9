package manifests

import (
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/yamldoc"
)

// isOnlyJudged reports whether objects of a kind say nothing about how others are rendered, so that their names are enough until they are judged.
func isOnlyJudged(ref bundles.ObjectRef) bool {
	return slices.Contains([]string{"apps/v1", "batch/v1", "networking.k8s.io/v1", "rbac.authorization.k8s.io/v1"}, ref.APIVersion) ||
		ref.APIVersion == "v1" && (ref.Kind == "Pod" || ref.Kind == "Service")
}

// outline cuts down the item that a part gave, and keeps the part's text, which is a tenth of the size, to read it again.
func (it *Item) outline(part yamldoc.Part) {
	ref := it.Object.Ref()
	if it.Request != nil || !isOnlyJudged(ref) {
		return
	}
	// Each string is copied, since it is a slice of another copy of the text.
	metadata := map[string]any{}
	for _, key := range []string{"name", "generateName", "namespace"} {
		if text := it.Object.Text("metadata", key); text != "" {
			metadata[key] = strings.Clone(text)
		}
	}
	it.Object = bundles.Object{"apiVersion": strings.Clone(ref.APIVersion), "kind": strings.Clone(ref.Kind), "metadata": metadata}
	it.Reread = func() bundles.Object {
		reader := readers.Get().(*yamldoc.Reader)
		defer readers.Put(reader)
		docs, _ := reader.Values(part) // The same text gave one object before.
		return nested.Map(docs[0].Value)
	}
}
