package spec

import "strings"

// Expansion is what one Gatekeeper ExpansionTemplate, or a chain of them, makes of objects of one type.
type Expansion struct {
	// By names the last template of the chain, and Enforcement is that template's, if it sets one.
	By          string `json:"by"`
	Enforcement string `json:"enforcement,omitempty"`
	From        Type   `json:"from"`
	// Path leads from such an object to the one that is generated.
	Path []string `json:"path"`
	To   Type     `json:"to"`
	// Owner generated it: the object itself, or the step before in the chain.
	Owner Type `json:"owner"`
}

// Type is an object's apiVersion and kind.
type Type struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Suffix is what Gatekeeper adds to the name of the first object, to name one that it generates.
	Suffix string `json:"suffix"`
}

// GroupKind gives the type without its version.
func (t Type) GroupKind() Kind {
	group, _, grouped := strings.Cut(t.APIVersion, "/")
	if !grouped {
		group = ""
	}
	return Kind{group, t.Kind}
}

// Expands reports whether the stage judges what the expansion generates. One
// that takes in the pod templates of that kind anyway would only say everything twice.
func (s *Stage) Expands(e *Expansion, added []Workload) bool {
	return s.Judges(e.To.GroupKind()) && (e.To.GroupKind() != Pod || !s.JudgesTemplate(e.From.GroupKind(), added))
}
