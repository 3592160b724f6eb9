package manifests

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
)

var namespaceName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

// CheckNamespace refuses a name that no namespace can have.
func CheckNamespace(name string) error {
	if namespaceName.MatchString(name) {
		return nil
	}
	return diag.WithHint(fmt.Errorf("%q is not a valid namespace", name), "use at most 63 lower-case letters, digits and dashes")
}

// Scopes tells namespaced kinds from the others without asking a cluster. The zero value knows the built-in kinds.
type Scopes struct {
	defined map[[2]string]bool
}

// Learn takes note of o if it is a CustomResourceDefinition.
func (s *Scopes) Learn(o bundles.Object) {
	if o.Text("kind") != "CustomResourceDefinition" {
		return
	}
	if s.defined == nil {
		s.defined = map[[2]string]bool{}
	}
	s.defined[[2]string{o.Text("spec", "group"), o.Text("spec", "names", "kind")}] = o.Text("spec", "scope") != "Cluster"
}

// Namespaced reports whether objects of the kind live in a namespace. A custom
// kind whose definition was not seen does, unless it is named like ClusterIssuer.
func (s *Scopes) Namespaced(ref bundles.ObjectRef) bool {
	group := ref.Group()
	if namespaced, known := s.defined[[2]string{group, ref.Kind}]; known {
		return namespaced
	}
	if kinds, listed := clusterScoped[group]; listed {
		return kinds != nil && !slices.Contains(kinds, ref.Kind)
	}
	return ref.Kind == "Cluster" || !strings.HasPrefix(ref.Kind, "Cluster")
}

// clusterScoped lists kinds by API group. Nil stands for all of the group's.
var clusterScoped = map[string][]string{
	"":                             {"Namespace", "Node", "PersistentVolume", "ComponentStatus"},
	"admissionregistration.k8s.io": nil,
	"apiextensions.k8s.io":         nil,
	"apiregistration.k8s.io":       nil,
	"certificates.k8s.io":          {"CertificateSigningRequest", "ClusterTrustBundle"},
	"cluster.x-k8s.io":             {},
	"constraints.gatekeeper.sh":    nil,
	"flowcontrol.apiserver.k8s.io": nil,
	"gateway.networking.k8s.io":    {"GatewayClass"},
	"mutations.gatekeeper.sh":      nil,
	"networking.k8s.io":            {"IngressClass", "IPAddress", "ServiceCIDR"},
	"node.k8s.io":                  nil,
	"policy":                       {"PodSecurityPolicy"},
	"rbac.authorization.k8s.io":    {"ClusterRole", "ClusterRoleBinding"},
	"resource.k8s.io":              {"DeviceClass", "DeviceTaintRule", "ResourceSlice"},
	"scheduling.k8s.io":            {"PriorityClass"},
	"snapshot.storage.k8s.io":      {"VolumeSnapshotClass", "VolumeSnapshotContent"},
	"storage.k8s.io":               {"StorageClass", "CSIDriver", "CSINode", "VolumeAttachment", "VolumeAttributesClass"},
	"templates.gatekeeper.sh":      nil,
}
