# METADATA
# title: Pull requests by bots
# description: |
#   For forge rules. A bot is known by the login that the forge gives for the
#   author and for each push, and never by a commit's author or a branch's name.
package remit.lib.automation

import data.remit.lib.changes
import data.remit.lib.images

# METADATA
# description: True if the login is one of the bots.
is_bot(login, bots) if login in {lower(bot) | some bot in bots}

# METADATA
# description: True if only these bots opened and pushed to the pull request, and it changes only image tags.
image_update_by(bots) if {
	count(bots) > 0
	only_image_tags
	is_bot(input.pr.author, bots)
	every login in input.pr.pushers {
		is_bot(login, bots)
	}
}

# METADATA
# description: |
#   True if the render differs only in the tags and digests of images, every
#   changed file goes into that render, and nothing is unknown.
only_image_tags if {
	count(input.objects) > 0
	not input.unknown_sources[0]
	every file in input.changes {
		file.coverage == "judged"
	}
	every change in input.objects {
		retags(change)
	}
}

# METADATA
# description: True if an entry of input.objects differs only in the tags and digests of its images.
retags(change) if {
	is_object(change.before)
	is_object(change.after)
	not change.removal
	count(object.get(change, "unresolved", [])) == 0
	paths := changes.changed_paths(change)
	paths != set()
	every path in paths {
		_retags_at(change, path, concat("/", [sprintf("%v", [step]) | some step in path]))
	}
}

_retags_at(change, path, field) if {
	regex.match(`^spec/(.+/)?(containers|initContainers|ephemeralContainers)/\d+/image$`, field)
	_same_image(change, path)
}

# Where a unit sets a tag, what that does is in the objects that it renders, which are judged as well.
_retags_at(change, _, field) if {
	changes.is_a(change.after, "kustomize.toolkit.fluxcd.io", "Kustomization")
	regex.match(`^spec/images/\d+/(newTag|digest)$`, field)
}

_retags_at(change, path, field) if {
	changes.is_a(change.after, "argoproj.io", "Application")
	regex.match(`^spec/(source|sources/\d+)/kustomize/images/\d+$`, field)
	_same_image(change, path)
}

_retags_at(change, _, field) if {
	_is_chart_value(change, field)
	regex.match(`/(\w*[iI]mages?/(.+/)?(tag|digest)|imageTag)$`, field)
}

_retags_at(change, path, field) if {
	_is_chart_value(change, field)
	endswith(field, "/image")
	_same_image(change, path)
}

_is_chart_value(change, field) if {
	changes.is_a(change.after, "helm.toolkit.fluxcd.io", "HelmRelease")
	startswith(field, "spec/values/")
}

_is_chart_value(change, field) if {
	changes.is_a(change.after, "argoproj.io", "Application")
	regex.match(`^spec/(source|sources/\d+)/helm/valuesObject/`, field)
}

_same_image(change, path) if {
	_untagged(object.get(change.before, path, null)) == _untagged(object.get(change.after, path, null))
}

# Kustomize also takes OLD=NEW.
_untagged(text) := [array.slice(parts, 0, count(parts) - 1), images.parse(parts[count(parts) - 1]).name] if {
	is_string(text)
	parts := split(text, "=")
}
