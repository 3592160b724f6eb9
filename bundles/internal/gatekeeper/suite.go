package gatekeeper

import (
	"path"
	"slices"
	"strings"
)

var sampleFolders = []string{"sample", "samples", "example", "examples", "test", "tests", "testdata", "fixtures"}

// suiteFixtures returns the files that suites refer to as test data: objects,
// inventory, and Constraints kept in a folder of samples. A template or any
// other Constraint stays policy, since testing a policy must not switch it off.
func suiteFixtures(parsed map[string][]resource) map[string]bool {
	fixtures := map[string]bool{}
	for name, resources := range parsed {
		for _, r := range resources {
			if r.group() != "test.gatekeeper.sh" || r.text("kind") != "Suite" {
				continue
			}
			for _, test := range list(r.at("tests")) {
				for _, file := range testFixtures(path.Dir(name), test) {
					fixtures[file] = true
				}
			}
		}
	}
	return fixtures
}

func testFixtures(dir string, test resource) []string {
	var files []string
	add := func(value any) {
		if file, ok := value.(string); ok && file != "" {
			files = append(files, path.Join(dir, file))
		}
	}
	isSample := func(folder string) bool { return slices.Contains(sampleFolders, folder) }
	if slices.ContainsFunc(strings.Split(path.Dir(path.Join(dir, test.text("constraint"))), "/"), isSample) {
		add(test.at("constraint"))
	}
	add(test.at("expansion"))
	for _, c := range list(test.at("cases")) {
		add(c.at("object"))
		inventory, _ := c.at("inventory").([]any)
		for _, file := range inventory {
			add(file)
		}
	}
	return files
}

func list(value any) []resource {
	items, _ := value.([]any)
	resources := make([]resource, len(items))
	for i, item := range items {
		resources[i].value, _ = item.(map[string]any)
	}
	return resources
}
