package bundles

import (
	"slices"

	"github.com/remit/remit/bundles/internal/engine"
)

// PatchOperation is one step of the patch that a cluster rule offers with a violation.
// It is passed on as the rule wrote it, so whoever applies it must check it.
type PatchOperation struct {
	// Op is "add", "replace" or "remove", as in a JSON Patch, or "create" for a new object beside this one.
	Op string `json:"op"`
	// Path is written as [Finding.Path] is. It is empty if the rule gave no list.
	Path []string `json:"path,omitempty"`
	// Value is made of the same types as an [Object].
	Value any `json:"value"`
}

// patchAt moves a rule's patch from the Pod that the rule saw into the workload, whose template is at prefix.
func patchAt(prefix []string, operations []engine.Operation) (patch []PatchOperation) {
	for _, o := range operations {
		if len(o.Path) > 0 {
			o.Path = slices.Concat(prefix, o.Path)
		}
		patch = append(patch, PatchOperation(o))
	}
	return patch
}
