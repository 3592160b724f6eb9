package remit.lib.images_test

import data.remit.lib.images

_digest := "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

test_names_and_tags if {
	every image, want in {
		"nginx": ["docker.io/library/nginx", ""],
		"nginx:1.27": ["docker.io/library/nginx", "1.27"],
		"index.docker.io/nginx": ["docker.io/library/nginx", ""],
		"shop/api:v1_2-rc.1": ["docker.io/shop/api", "v1_2-rc.1"],
		"localhost/api": ["localhost/api", ""],
		"registry:5000/shop/api": ["registry:5000/shop/api", ""],
		"registry:5000": ["docker.io/library/registry", "5000"],
		"[::1]:5000/api:1": ["[::1]:5000/api", "1"],
		"Registry.Example.com/shop/api:1": ["registry.example.com/shop/api", "1"],
	} {
		parts := images.parse(image)
		[parts.name, parts.tag] == want
	}
}

test_a_digest if {
	images.parse(concat("@", ["ghcr.io/shop/api:1", _digest])) == {
		"registry": "ghcr.io", "repository": "shop/api", "name": "ghcr.io/shop/api",
		"tag": "1", "digest": _digest,
	}
}

test_what_is_no_image_name if {
	every image in ["", null, 5, "nginx:", "nginx@sha256:abc", "a b", "ghcr.io/shop/../api", "https://ghcr.io/a", "${A}"] {
		not images.parse(image)
	}
}
