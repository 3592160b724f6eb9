package remit.lib.pods_test

import data.remit.lib.pods

test_the_name_says_which_kind_of_container if {
	pods.container_name("initContainers", {"name": "migrate"}) == `init container "migrate"`
}

test_a_missing_name_does_not_hide_the_finding if pods.container_name("containers", {}) == `container ""`
