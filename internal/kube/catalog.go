package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// Resource is one endpoint of the API server.
type Resource struct {
	schema.GroupVersionResource
	Subresource string
	// Kind is what the endpoint takes. For a subresource it may differ from the parent's, also in group.
	Kind       schema.GroupKind
	Namespaced bool
	// Stored is false for subresources and for kinds that cannot be listed and watched, such as TokenReview.
	Stored bool
	// Preferred marks the one version in which to read the resource.
	Preferred bool
}

// Catalog is what a cluster serves at one moment.
type Catalog struct {
	Resources []Resource
	// Unavailable lists the API groups that did not answer, so their kinds are unknown.
	Unavailable []string
}

// Discover asks the API server what it serves.
func (c *Client) Discover(ctx context.Context) (Catalog, error) {
	groups, lists, err := c.discovery.ServerGroupsAndResourcesWithContext(ctx)
	partial, isPartial := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err)
	if err != nil && !isPartial {
		return Catalog{}, fmt.Errorf("ask %s what it serves: %w", c.Host, err)
	}
	catalog := newCatalog(groups, lists)
	if isPartial {
		for version := range partial.Groups {
			catalog.Unavailable = append(catalog.Unavailable, version.Group)
		}
		slices.Sort(catalog.Unavailable)
	}
	return catalog, nil
}

func newCatalog(groups []*metav1.APIGroup, lists []*metav1.APIResourceList) Catalog {
	served := map[string][]metav1.APIResource{}
	for _, list := range lists {
		served[list.GroupVersion] = list.APIResources
	}
	var catalog Catalog
	for _, group := range groups {
		seen := map[string]bool{}
		for _, version := range group.Versions { // In order of preference.
			for _, r := range served[version.GroupVersion] {
				name, subresource, _ := strings.Cut(r.Name, "/")
				catalog.Resources = append(catalog.Resources, Resource{
					GroupVersionResource: schema.GroupVersionResource{Group: group.Name, Version: version.Version, Resource: name},
					Subresource:          subresource,
					Kind:                 schema.GroupKind{Group: cmp.Or(r.Group, group.Name), Kind: r.Kind},
					Namespaced:           r.Namespaced,
					Stored:               subresource == "" && slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "watch"),
					Preferred:            !seen[r.Name],
				})
				seen[r.Name] = true
			}
		}
	}
	slices.SortStableFunc(catalog.Resources, func(a, b Resource) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Subresource, b.Subresource))
	})
	return catalog
}

// Find returns the resource that stores a kind, in its preferred version.
func (c Catalog) Find(kind schema.GroupKind) (Resource, bool) {
	for _, r := range c.Resources {
		if r.Stored && r.Preferred && r.Kind == kind {
			return r, true
		}
	}
	return Resource{}, false
}

// Matching returns the stored resources that a rule's kind selects. Leases are
// never among them, and Events only when named: both are written all the time,
// and a cluster does not survive their being held up.
func (c Catalog) Matching(pattern KindPattern) []Resource {
	var found []Resource
	for _, r := range c.Resources {
		lease := r.Group == "coordination.k8s.io"
		event := r.Resource == "events" && pattern.Kind == "*"
		if r.Stored && r.Preferred && pattern.Matches(r.Kind) && !lease && !event {
			found = append(found, r)
		}
	}
	return found
}

// KindPattern is a kind as a rule declares it. Either part may be "*".
type KindPattern struct{ Group, Kind string }

// ParseKind reads "Kind", which is in the core group, or "group/Kind".
func ParseKind(declared string) KindPattern {
	group, kind, qualified := strings.Cut(declared, "/")
	if !qualified {
		return KindPattern{Kind: declared}
	}
	return KindPattern{Group: group, Kind: kind}
}

// Matches reports whether the pattern selects a kind.
func (p KindPattern) Matches(kind schema.GroupKind) bool {
	return (p.Group == "*" || p.Group == kind.Group) && (p.Kind == "*" || p.Kind == kind.Kind)
}
