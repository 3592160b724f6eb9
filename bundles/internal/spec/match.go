package spec

import (
	"slices"
	"strings"
)

// Match is a Gatekeeper Constraint's spec.match, less its kinds, which the rule's stages hold.
type Match struct {
	Source             string         `json:"source,omitempty"`
	Scope              string         `json:"scope,omitempty"`
	Name               string         `json:"name,omitempty"`
	Namespaces         []string       `json:"namespaces,omitempty"`
	ExcludedNamespaces []string       `json:"excludedNamespaces,omitempty"`
	LabelSelector      *LabelSelector `json:"labelSelector,omitempty"`
	NamespaceSelector  *LabelSelector `json:"namespaceSelector,omitempty"`
}

// LabelSelector is Kubernetes' selector of the same name.
type LabelSelector struct {
	MatchLabels      map[string]string `json:"matchLabels,omitempty"`
	MatchExpressions []Requirement     `json:"matchExpressions,omitempty"`
}

// Requirement is one of a selector's matchExpressions.
type Requirement struct {
	Key      string   `json:"key"`
	Operator string   `json:"operator"`
	Values   []string `json:"values,omitempty"`
}

// Candidate is what a [Match] looks at.
type Candidate struct {
	Name, GenerateName string
	// Namespace is a Namespace's own name, and empty for other cluster-scoped objects.
	Namespace   string
	IsNamespace bool
	// Generated marks the Pod made from a workload's template.
	Generated bool
	Labels    map[string]any
	// NamespaceLabels count only if NamespaceKnown.
	NamespaceLabels map[string]any
	NamespaceKnown  bool
}

// Selects reports whether the Constraint applies. A namespaceSelector that
// cannot be tried, because the Namespace is not known, is assumed to match.
func (m *Match) Selects(c *Candidate) bool {
	namespaced := c.Namespace != "" && !c.IsNamespace
	switch {
	case m.Source == "Original" && c.Generated, m.Source == "Generated" && !c.Generated,
		m.Scope == "Cluster" && namespaced, m.Scope == "Namespaced" && !namespaced,
		!m.selectsName(c), !m.selectsNamespace(c.Namespace), !m.LabelSelector.matches(c.Labels):
		return false
	case c.IsNamespace:
		return m.NamespaceSelector.matches(c.Labels)
	}
	return !namespaced || !c.NamespaceKnown || m.NamespaceSelector.matches(c.NamespaceLabels)
}

// Assumes reports whether [Match.Selects] had to assume its answer.
func (m *Match) Assumes(c *Candidate) bool {
	return !m.NamespaceSelector.IsEmpty() && c.Namespace != "" && !c.IsNamespace && !c.NamespaceKnown
}

// Reads reports whether matching looks at the value at path in an object.
func (m *Match) Reads(path []string) bool {
	if len(path) < 2 || path[0] != "metadata" {
		return false
	}
	byNamespace := len(m.Namespaces)+len(m.ExcludedNamespaces) > 0 || !m.NamespaceSelector.IsEmpty()
	switch path[1] {
	case "name":
		return m.Name != ""
	case "namespace":
		return byNamespace
	case "labels":
		return len(path) == 2 && !m.LabelSelector.IsEmpty() || len(path) > 2 && slices.Contains(m.LabelSelector.Keys(), path[2])
	}
	return false
}

func (m *Match) selectsName(c *Candidate) bool {
	// Only an open-ended pattern can tell what a generated name will become.
	return m.Name == "" || Glob(m.Name, c.Name) || strings.HasSuffix(m.Name, "*") && Glob(m.Name, c.GenerateName)
}

func (m *Match) selectsNamespace(name string) bool {
	s := Selector{Namespaces: m.Namespaces, ExcludedNamespaces: m.ExcludedNamespaces}
	return !s.Excludes(Place{Namespace: name})
}

// IsEmpty reports whether the selector, which may be nil, selects everything.
func (s *LabelSelector) IsEmpty() bool {
	return s == nil || len(s.MatchLabels)+len(s.MatchExpressions) == 0
}

// Keys lists the labels that the selector, which may be nil, looks at.
func (s *LabelSelector) Keys() []string {
	if s == nil {
		return nil
	}
	var keys []string
	for key := range s.MatchLabels {
		keys = append(keys, key)
	}
	for _, r := range s.MatchExpressions {
		keys = append(keys, r.Key)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (s *LabelSelector) matches(labels map[string]any) bool {
	if s == nil {
		return true
	}
	for key, want := range s.MatchLabels {
		if have, ok := labels[key].(string); !ok || have != want {
			return false
		}
	}
	for _, r := range s.MatchExpressions {
		value, present := labels[r.Key]
		text, isText := value.(string)
		listed := isText && slices.Contains(r.Values, text)
		switch {
		case r.Operator == "In" && !listed, r.Operator == "NotIn" && listed,
			r.Operator == "Exists" && !present, r.Operator == "DoesNotExist" && present:
			return false
		}
	}
	return true
}
