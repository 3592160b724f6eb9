package remit.lib.memory_test

import data.remit.lib.memory

test_every_memory_key_of_a_quota_and_no_other if {
	keys := {"memory", "requests.memory", "limits.memory", "hugepages-2Mi", "requests.hugepages-1Gi"}
	others := {"cpu", "requests.storage", "requests.example.com/memory"}
	quota := {"spec": {"hard": {key: "1" | some key in (keys | others)}}}
	{setting.path[2] | some setting in memory.settings(quota)} == keys
}

test_a_limit_range_gives_paths_and_values if {
	limits := [{"type": "PersistentVolumeClaim", "max": {"storage": "9Ti"}}, {"type": "Pod", "min": {"memory": "1Gi"}}]
	memory.settings({"spec": {"limits": limits}}) == {{"path": ["spec", "limits", 1, "min", "memory"], "value": "1Gi"}}
}

test_missing_and_null_give_nothing if {
	every resource in [null, {}, {"spec": {"hard": null}}, {"spec": {"hard": {"memory": null}}}] {
		memory.settings(resource) == set()
	}
}
