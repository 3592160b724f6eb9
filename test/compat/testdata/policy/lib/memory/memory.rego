# METADATA
# title: The memory that an object grants
package remit.lib.memory

# METADATA
# description: |
#   Every memory figure of a ResourceQuota or LimitRange, as {"path", "value"}.
#   Huge pages are memory too. A null grants nothing, and is left out.
settings(resource) := _quota_settings(resource) | _range_settings(resource)

_quota_settings(resource) := {{"path": ["spec", "hard", key], "value": value} |
	some key, value in resource.spec.hard
	_is_memory(key)
	value != null
}

_range_settings(resource) := {{"path": ["spec", "limits", i, field, key], "value": value} |
	some i, item in resource.spec.limits
	some field in {"max", "min", "default", "defaultRequest", "maxLimitRequestRatio"}
	some key, value in item[field]
	_is_memory(key)
	value != null
}

_is_memory(key) if regex.match(`^((requests|limits)\.)?(memory|hugepages-.+)$`, key)
