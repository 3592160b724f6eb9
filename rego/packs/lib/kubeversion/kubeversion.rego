# METADATA
# title: Kubernetes versions
package remit.lib.kubeversion

# METADATA
# description: The minor number of a version such as v1.31. That of "latest" is above all others.
minor(version) := 1000000 if {
	version == "latest"
} else := to_number(split(version, ".")[1])
