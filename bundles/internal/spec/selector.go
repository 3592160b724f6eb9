package spec

import (
	"path"
	"slices"
	"strings"
	"time"
)

// Selector picks clusters and namespaces. Every part that is set must hold.
// In a name, * stands for any text.
type Selector struct {
	Clusters           []string          `json:"clusters,omitempty"`
	ClusterLabels      map[string]string `json:"clusterLabels,omitempty"`
	Namespaces         []string          `json:"namespaces,omitempty"`
	ExcludedNamespaces []string          `json:"excludedNamespaces,omitempty"`
}

// Place is where an object goes. A nil Cluster or an empty Namespace is not known.
type Place struct {
	Cluster   *ClusterDef
	Namespace string
}

// Excludes reports whether the place is known to lie outside the selector. A
// scope uses it, so that an unknown place is never a way around a rule.
func (s *Selector) Excludes(p Place) bool {
	if p.Cluster != nil && !s.selectsCluster(p.Cluster) {
		return true
	}
	if p.Namespace == "" {
		return false
	}
	return len(s.Namespaces) > 0 && !anyGlob(s.Namespaces, p.Namespace) || anyGlob(s.ExcludedNamespaces, p.Namespace)
}

// Includes reports whether the place is known to lie inside the selector.
func (s *Selector) Includes(p Place) bool {
	if p.Cluster == nil && s.byCluster() || p.Namespace == "" && s.byNamespace() {
		return false
	}
	return !s.Excludes(p)
}

// IsZero reports whether the selector picks everything.
func (s Selector) IsZero() bool { return !s.byCluster() && !s.byNamespace() }

func (s *Selector) byCluster() bool   { return len(s.Clusters)+len(s.ClusterLabels) > 0 }
func (s *Selector) byNamespace() bool { return len(s.Namespaces)+len(s.ExcludedNamespaces) > 0 }

func (s *Selector) selectsCluster(c *ClusterDef) bool {
	for key, want := range s.ClusterLabels {
		if have, ok := c.Labels[key]; !ok || have != want {
			return false
		}
	}
	return len(s.Clusters) == 0 || anyGlob(s.Clusters, c.Name)
}

// Exemption lifts one rule for named objects until it expires.
type Exemption struct {
	Rule    string          `json:"rule"`
	Objects []ObjectPattern `json:"objects"`
	Reason  string          `json:"reason"`
	// Expires is the first instant at which the exemption no longer holds.
	Expires time.Time `json:"expires"`
	Selector
}

// ObjectPattern names objects. Without a Namespace it means any.
type ObjectPattern struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Covers reports whether the exemption names the object, whatever the time.
func (e *Exemption) Covers(p Place, kind, name string) bool {
	return e.Includes(p) && slices.ContainsFunc(e.Objects, func(o ObjectPattern) bool {
		return Glob(o.Kind, kind) && Glob(o.Name, name) && (o.Namespace == "" || Glob(o.Namespace, p.Namespace))
	})
}

// HoldsAt reports whether the exemption has yet to expire. The zero time is no time at all.
func (e *Exemption) HoldsAt(now time.Time) bool { return !now.IsZero() && now.Before(e.Expires) }

// IsGlob reports whether a pattern means the same to [Glob] and to Rego's glob.match.
func IsGlob(pattern string) bool {
	return pattern != "" && !strings.ContainsAny(pattern, `?[]{}\/ `)
}

// Glob matches a name against a pattern that [IsGlob] accepts.
func Glob(pattern, name string) bool {
	ok, _ := path.Match(pattern, name)
	return ok
}

func anyGlob(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool { return Glob(p, name) })
}
