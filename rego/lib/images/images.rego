# METADATA
# title: The parts of an image name
package remit.lib.images

# METADATA
# description: |
#   Gives {"registry", "repository", "name", "tag", "digest"} as a container runtime reads
#   them: nginx is docker.io/library/nginx. Name joins the first two, and an absent
#   tag or digest is "". It is undefined for anything that is no image name.
parse(image) := parts if {
	is_string(image)
	[[_, name, tag, digest]] := regex.find_all_string_submatch_n(
		`^([^@\s]+?)(?::(\w[\w.-]{0,127}))?(?:@([a-z0-9]+(?:[.+_-][a-z0-9]+)*:[0-9a-fA-F]{32,}))?$`,
		image, 1,
	)
	[registry, path] := _split_registry(name)
	regex.match(`^[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*(/[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*)*$`, path)
	repository := _repository(registry, path)
	parts := {
		"registry": registry,
		"repository": repository,
		"name": concat("/", [registry, repository]),
		"tag": tag,
		"digest": digest,
	}
}

# The first part is a registry if it could not be a user's name on Docker Hub.
_split_registry(name) := [regex.replace(lower(host), `^index\.docker\.io$`, "docker.io"), path] if {
	[[_, host, path]] := regex.find_all_string_submatch_n(
		`^((?:[a-zA-Z0-9.-]+|\[[0-9a-fA-F:]+\])(?::[0-9]+)?)/(.+)$`,
		name, 1,
	)
	regex.match(`[.:A-Z]|^localhost$`, host)
} else := ["docker.io", name]

_repository(registry, path) := concat("/", ["library", path]) if {
	registry == "docker.io"
	not contains(path, "/")
} else := path
