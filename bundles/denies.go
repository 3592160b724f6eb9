package bundles

import (
	"slices"

	"github.com/remit/remit/bundles/internal/spec"
)

// MayDeny reports whether a rule refuses writes in some namespace of a cluster, which is named as in [Review.Cluster].
func (b *Bundle) MayDeny(id, cluster string) bool {
	i := slices.IndexFunc(b.rules, func(r *rule) bool { return r.ID == id })
	place := spec.Place{Cluster: b.settings.Cluster(cluster)}
	if i < 0 || b.rules[i].Scope.Excludes(place) {
		return false
	}
	denies := b.rules[i].enforcementAt(StageAdmission) == Deny
	for _, o := range b.rules[i].Overrides {
		inAllNamespaces := o.Includes(place)
		o.Namespaces, o.ExcludedNamespaces = nil, nil
		if o.Enforcement != "" && o.Includes(place) {
			denies = Enforcement(o.Enforcement) == Deny || denies && !inAllNamespaces
		}
	}
	return denies
}
