# METADATA
# title: Which clusters, branches and teams a pull request reaches
# description: For forge rules. In a pattern, * stands for any text.
package remit.lib.reach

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

_in_clusters(change, _) if change.cluster == ""

_in_clusters(change, clusters) if matches(clusters, change.cluster)
