# METADATA
# title: Which clusters, branches and teams a pull request reaches
# description: For forge rules. In a pattern, * stands for any text.
package remit.lib.reach

import data.remit.lib.changes

# METADATA
# description: True if one of the patterns matches the name.
matches(patterns, name) if {
	some pattern in patterns
	glob.match(pattern, null, name)
}

# METADATA
# description: |
#   The first thing that the pull request changes in one of the clusters, as the keys that locate
#   a violation: an object, or else an unknown source. What is tied to no cluster is in all.
first_change(clusters) := {"object": min(positions)} if {
	positions := [i | some i, change in input.objects; _in_clusters(change, clusters)]
	positions != []
} else := {"file": sources[0].file, "line": sources[0].line} if {
	sources := [source | some source in input.unknown_sources; _in_clusters(source, clusters)]
}

# METADATA
# description: The teams that own a namespace, given a map from each team to patterns.
owners(namespaces_by_team, namespace) := {team |
	namespace != ""
	some team, patterns in namespaces_by_team
	matches(patterns, namespace)
}

# METADATA
# description: Like changes.home, but "" for a cluster-scoped kind that names a namespace, which Kubernetes ignores.
home(change) := "" if {
	_cluster_scoped(changes.subject(change))
} else := changes.home(change)

_cluster_scoped(resource) if {
	some group, kinds in _cluster_scoped_kinds
	resource.kind in kinds
	changes.is_a(resource, group, resource.kind)
}

# A kind named just Cluster, such as a database, lives in a namespace, and so do the kinds of Cluster API.
_cluster_scoped(resource) if {
	regex.match(`^Cluster.`, resource.kind)
	not regex.match(`(^|\.)cluster\.x-k8s\.io/`, object.get(resource, "apiVersion", ""))
}

_cluster_scoped_kinds := {
	"": ["ComponentStatus", "Node", "PersistentVolume"],
	"admissionregistration.k8s.io": [
		"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
	],
	"apiextensions.k8s.io": ["CustomResourceDefinition"],
	"apiregistration.k8s.io": ["APIService"],
	"certificates.k8s.io": ["CertificateSigningRequest"],
	"flowcontrol.apiserver.k8s.io": ["FlowSchema", "PriorityLevelConfiguration"],
	"internal.apiserver.k8s.io": ["StorageVersion"],
	"networking.k8s.io": ["IPAddress", "IngressClass", "ServiceCIDR"],
	"node.k8s.io": ["RuntimeClass"],
	"policy": ["PodSecurityPolicy"],
	"resource.k8s.io": ["DeviceClass", "DeviceTaintRule", "ResourceSlice"],
	"scheduling.k8s.io": ["PriorityClass"],
	"storage.k8s.io": ["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"],
	"storagemigration.k8s.io": ["StorageVersionMigration"],
}

_in_clusters(change, _) if change.cluster == ""

_in_clusters(change, clusters) if matches(clusters, change.cluster)
