package decide

import "github.com/remit/remit/bundles"

const rbacGroup = "rbac.authorization.k8s.io"

// addBoundRoles gives each changed binding of one cluster the role that it grants, changed or not.
func addBoundRoles(in *bundles.ForgeInput, cluster string, all []Transition) {
	for i := range in.Objects {
		change := &in.Objects[i]
		binding := change.After.Ref()
		if change.Cluster != cluster || binding.Group() != rbacGroup || change.After["roleRef"] == nil {
			continue
		}
		for _, t := range all {
			role := t.After.Ref()
			named := role.Group() == rbacGroup && role.Kind == change.After.Text("roleRef", "kind") && role.Name == change.After.Text("roleRef", "name")
			if named && (role.Kind == "ClusterRole" || role.Namespace == binding.Namespace) {
				change.Roles = append(change.Roles, t.After)
			}
		}
	}
}
