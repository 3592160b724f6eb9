package remit.cluster.allowed_registries_test

import data.remit.cluster.allowed_registries as rule

_paths(spec) := {v.path | some v in found} if {
	registries := ["ghcr.io/acme/", "docker.io/library/nginx", "*.example.com"]
	found := rule.violation with input as {"review": {"object": {"spec": spec}}, "parameters": {"registries": registries}}
}

test_allowed_images if {
	every image in ["ghcr.io/acme/shop/api:1", "nginx", "eu.example.com/api"] {
		_paths({"containers": [{"image": image}]}) == set()
	}
}

test_lookalikes_are_refused if {
	every image in ["ghcr.io/acme-labs/api", "ghcr.io.test/acme/api", "nginx-extra", "a.test/eu.example.com/api", null] {
		_paths({"initContainers": [{"image": image}]}) == {["spec", "initContainers", 0, "image"]}
	}
}

test_an_image_volume if count(_paths({"volumes": [{"image": {"reference": "quay.io/a/b"}}, {"emptyDir": {}}]})) == 1
