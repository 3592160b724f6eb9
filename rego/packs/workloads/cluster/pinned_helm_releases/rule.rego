# METADATA
# title: HelmReleases name one version of their chart
# description: |
#   With a range, or no version, Flux installs a new chart that nobody reviewed.
#   A chartRef is followed to its OCIRepository or HelmChart. A chart in a
#   GitRepository or a Bucket has no version to pin, and is left alone.
# custom:
#   id: pinned-helm-releases
#   kinds: [helm.toolkit.fluxcd.io/HelmRelease]
#   fix: Write one version, such as 1.4.2, and let an update bot propose the next.
#   parameters:
#     type: object
#     properties:
#       requireDigest:
#         description: Whether an OCIRepository must name a digest. If not, a tag that is a version will do.
#         type: boolean
#         default: false
package remit.cluster.pinned_helm_releases

violation contains {"msg": msg, "path": ["spec", "chart", "spec", "version"]} if {
	msg := sprintf("the chart has %s", [_unpinned(input.review.object.spec.chart.spec)])
}

violation contains {"msg": msg, "path": ["spec", "chartRef", "name"]} if {
	_reference.kind == "HelmChart"
	some objects in _beside_the_source
	msg := sprintf("the HelmChart %s has %s", [_reference.name, _unpinned(objects.HelmChart[_reference.name].spec)])
}

violation contains {"msg": msg, "path": ["spec", "chartRef", "name"], "fix": fix} if {
	_reference.kind == "OCIRepository"
	wanted := {true: "a digest", false: "a digest or one version"}[input.parameters.requireDigest]
	some objects in _beside_the_source
	source := objects.OCIRepository[_reference.name]
	not _pinned(object.get(source, ["spec", "ref"], {}))
	msg := sprintf("the OCIRepository %s does not name %s", [_reference.name, wanted])
	fix := sprintf("Set spec.ref of the OCIRepository %s to %s.", [_reference.name, wanted])
}

_reference := input.review.object.spec.chartRef

_namespace := object.get(_reference, "namespace", object.get(input.review, "namespace", ""))

# The inventory files a manifest that names no namespace with the cluster-scoped objects.
_beside_the_source := data.inventory.namespace[_namespace] if {
	_namespace != ""
} else := data.inventory.cluster

_unpinned(chart) := _describe(version) if {
	not object.get(chart, ["sourceRef", "kind"], "") in {"GitRepository", "Bucket"}
	version := object.get(chart, "version", "")
	not _exact(version)
}

_describe(version) := "no version, so Flux takes the newest" if {
	version in {"", null}
} else := sprintf("the version %s, which is a range", [json.marshal(version)])

# Flux takes a digest before a range, and a range before a tag.
_pinned(ref) if regex.match(`^\w+:[0-9a-f]+$`, ref.digest)

_pinned(ref) if {
	not input.parameters.requireDigest
	is_object(ref)
	_exact(object.get(ref, "semver", object.get(ref, "tag", "")))
}

_exact(version) if regex.match(`^=?\s*v?\d+\.\d+\.\d+(-[\w.-]+)?([+_][\w.-]+)?$`, sprintf("%v", [version]))
