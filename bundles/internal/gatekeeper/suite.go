package gatekeeper

import (
	"path"
	"slices"
	"strings"

	"github.com/remit/remit/bundles/internal/config"
)

// LoadPair reads what one test of a suite names: the first template in one
// file, and the first Constraint in another.
func LoadPair(files map[string][]byte, template, constraint string) *Set {
	s := &Set{}
	first := func(name, what string, wanted func(resource) bool) (resource, bool) {
		resources, err := parse(name, files[name])
		if err != nil {
			s.Problems = append(s.Problems, config.YAMLProblem(name, err))
		} else if i := slices.IndexFunc(resources, wanted); i >= 0 {
			return resources[i], true
		} else {
			s.refuse(resource{file: name}, nil, "check the paths in the suite", "this file holds no %s", what)
		}
		return resource{}, false
	}
	t, hasTemplate := first(template, "ConstraintTemplate", func(r resource) bool { return r.text("kind") == "ConstraintTemplate" })
	c, hasConstraint := first(constraint, "Constraint", func(r resource) bool { return r.group() == "constraints.gatekeeper.sh" })
	if !hasTemplate || !hasConstraint {
		return s
	}
	s.addTemplate(t)
	if kind := s.Templates[0].Kind; c.text("kind") != kind {
		s.refuse(c, []string{"kind"}, "check the paths in the suite", "this is a %s, but %s defines %s", c.text("kind"), path.Base(template), kind)
		return s
	}
	s.addConstraint(c)
	return s
}

var sampleFolders = []string{"sample", "samples", "example", "examples", "test", "tests", "testdata", "fixtures"}

// suiteFixtures returns the files that suites refer to as test data: objects,
// inventory, and Constraints that are meant to be invalid or are kept in a
// folder of samples. A template or any other Constraint stays policy, since
// testing a policy must not switch it off.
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
	if test.at("invalid") == true || slices.ContainsFunc(strings.Split(path.Dir(path.Join(dir, test.text("constraint"))), "/"), isSample) {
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
