package gatekeeper

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/kustomizer"
	"github.com/remit/remit/internal/yamldoc"
)

const ignoreKustomizationHint = "or list the kustomization under exclude in remit.yaml, so that the files are read as they stand"

// kustomization is one kustomization file. Its entries have been cut down to files of the policy.
type kustomization struct {
	resource
	types.Kustomization
	// bases are the folders that it builds on, resources the files of objects, and patches all other files that it reads.
	bases, resources, patches []string
	problems                  []diag.Problem
}

// kustomizations builds the kustomizations that hold Gatekeeper's resources.
type kustomizations struct {
	*Set
	files    map[string][]byte
	parsed   map[string][]resource
	byFolder map[string]*kustomization
	// built has the resources that the builds gave, and used the files that went into them.
	built []resource
	used  map[string]bool
	// complete holds the folders whose build says which Constraints there are. One that lists only templates is a library.
	complete map[string]bool
}

func isKustomization(name string) bool {
	base := path.Base(name)
	return base == "kustomization.yaml" || base == "kustomization.yml"
}

// kustomize builds each kustomization that no other one builds on.
func (s *Set) kustomize(files map[string][]byte, parsed map[string][]resource) *kustomizations {
	all := &kustomizations{Set: s, files: files, parsed: parsed, byFolder: map[string]*kustomization{}, used: map[string]bool{}, complete: map[string]bool{}}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if isKustomization(name) && len(parsed[name]) > 0 {
			all.byFolder[path.Dir(name)] = &kustomization{resource: parsed[name][0]}
		}
	}
	isBase := map[string]bool{}
	for _, k := range all.byFolder {
		all.read(k)
	}
	for folder := range all.byFolder {
		for _, k := range all.tree(folder, map[string]bool{})[1:] {
			// In a cycle each folder is a base. It is built all the same, so that kustomize reports the cycle.
			inCycle := slices.Contains(all.tree(path.Dir(k.file), map[string]bool{}), all.byFolder[folder])
			isBase[path.Dir(k.file)] = isBase[path.Dir(k.file)] || !inCycle
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(all.byFolder)) {
		if !isBase[folder] {
			all.build(folder)
		}
	}
	return all
}

// read decodes a kustomization, and leaves it nothing to load but the policy's own files.
func (all *kustomizations) read(k *kustomization) {
	refuse := func(message, hint string, at ...string) {
		k.problems = append(k.problems, diag.Problem{Position: k.position(at...), Check: diag.CheckCompile, Level: diag.Error, Message: message, Hint: hint + "; " + ignoreKustomizationHint})
	}
	if err := k.Unmarshal(all.files[k.file]); err != nil {
		refuse("this kustomization cannot be read: "+err.Error(), "correct it")
	}
	for _, key := range []string{"generators", "transformers", "validators", "helmCharts", "helmChartInflationGenerator", "openapi"} {
		if k.at(key) != nil {
			refuse("a policy's kustomization cannot use "+key, "commit the output of kustomize build in its place", key)
		}
	}
	k.modernise()
	// What these generate is no policy, and their files need not be YAML.
	k.ConfigMapGenerator, k.SecretGenerator = nil, nil
	local := func(entry *string, into *[]string) (keep bool) {
		name := path.Join(path.Dir(k.file), *entry)
		switch {
		case path.IsAbs(*entry):
			name = ""
		case all.byFolder[name] != nil:
			into = &k.bases
		case slices.ContainsFunc(all.Excluded, func(file string) bool {
			return file == name || into == &k.resources && strings.HasPrefix(file, name+"/")
		}) && !all.holdsFiles(name):
			return false
		}
		if all.files[name] == nil && all.byFolder[name] == nil {
			refuse(strconv.Quote(*entry)+" is not a YAML file or a kustomization under cluster/", "nothing is fetched for a policy, so copy it in", k.pathTo(*entry)...)
			return false
		}
		// With this prefix kustomize cannot take it for a URL.
		*into, *entry = append(*into, name), "./"+*entry
		return true
	}
	asResource := func(entry *string) bool { return local(entry, &k.resources) }
	asPatch := func(entry *string) bool { return *entry == "" || local(entry, &k.patches) }
	k.Resources, k.Components = keep(k.Resources, asResource), keep(k.Components, asResource)
	k.Crds, k.Configurations = keep(k.Crds, asPatch), keep(k.Configurations, asPatch)
	k.Patches = keep(k.Patches, func(p *types.Patch) bool { return asPatch(&p.Path) })
	k.Replacements = keep(k.Replacements, func(r *types.ReplacementField) bool { return asPatch(&r.Path) })
}

// modernise rewrites the deprecated fields that policies still use, of which kustomize would warn on standard error.
//
//nolint:staticcheck // It exists to read those fields.
func (k *kustomization) modernise() {
	k.FixKustomization()
	var first []types.Patch
	for _, patch := range k.PatchesStrategicMerge {
		if text := string(patch); strings.Contains(text, "\n") {
			first = append(first, types.Patch{Patch: text})
		} else {
			first = append(first, types.Patch{Path: text})
		}
	}
	k.Patches = slices.Concat(first, k.Patches, k.PatchesJson6902)
	if len(k.CommonLabels) > 0 {
		k.Labels = append(k.Labels, types.Label{Pairs: k.CommonLabels, IncludeSelectors: true})
	}
	k.PatchesStrategicMerge, k.PatchesJson6902, k.CommonLabels = nil, nil, nil
}

func (all *kustomizations) holdsFiles(folder string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(all.files)), func(name string) bool { return strings.HasPrefix(name, folder+"/") })
}

// pathTo finds an entry among the lists of the kustomization as it was written.
func (k *kustomization) pathTo(entry string) []string {
	for key, value := range k.value {
		items, _ := value.([]any)
		for i, item := range items {
			if fields, _ := item.(map[string]any); fields == nil && item == entry || fields["path"] == entry {
				return []string{key, strconv.Itoa(i)}
			}
		}
	}
	return nil
}

// keep lets a function change each item, and drops those that it refuses.
func keep[T any](items []T, vet func(*T) bool) (kept []T) {
	for _, item := range items {
		if vet(&item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// tree lists the kustomization of a folder, and then all that it builds on.
func (all *kustomizations) tree(folder string, seen map[string]bool) []*kustomization {
	if seen[folder] {
		return nil
	}
	seen[folder] = true
	tree := []*kustomization{all.byFolder[folder]}
	for _, base := range tree[0].bases {
		tree = append(tree, all.tree(base, seen)...)
	}
	return tree
}

func (all *kustomizations) build(folder string) {
	tree := all.tree(folder, map[string]bool{})
	var sources []resource
	var problems []diag.Problem
	for _, k := range tree {
		problems = append(problems, k.problems...)
		for _, name := range k.resources {
			sources = append(sources, all.parsed[name]...)
		}
	}
	if len(problems) == 0 && !slices.ContainsFunc(sources, resource.isGatekeepers) {
		for _, k := range tree {
			all.used[k.file] = true
		}
		all.note(resource{file: tree[0].file}, diag.Notice, "", "skipped: this kustomization lists nothing of Gatekeeper's")
		return
	}
	files := filesys.MakeFsInMemory()
	for _, k := range tree {
		for _, name := range slices.Concat(k.resources, k.patches) {
			all.used[name] = true
			_ = files.WriteFile("/"+name, all.files[name]) // A file that is missing then fails the build.
		}
		vetted, _ := json.Marshal(k.Kustomization) // It was decoded from JSON.
		all.used[k.file] = true
		_ = files.WriteFile("/"+k.file, vetted)
	}
	objects, err := run(files, folder, problems)
	if all.Problems = append(all.Problems, problems...); err != nil {
		all.refuse(tree[0].resource, nil, "correct it, "+ignoreKustomizationHint, "this kustomization does not build: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	if err != nil || len(problems) > 0 {
		objects = sources // So that their own faults are reported too, and no Constraint seems to lack its template.
	}
	for _, object := range objects {
		object = locate(object, sources, tree[0].resource)
		if !slices.ContainsFunc(all.built, func(other resource) bool { return reflect.DeepEqual(other.value, object.value) }) {
			all.built = append(all.built, object)
		}
		for _, k := range tree {
			all.complete[path.Dir(k.file)] = all.complete[path.Dir(k.file)] || object.isConstraint()
		}
	}
}

// run gives the objects of a build, which have no place yet. It builds nothing that has problems, since that may still name a URL.
func run(files filesys.FileSystem, folder string, problems []diag.Problem) (objects []resource, err error) {
	if len(problems) > 0 {
		return nil, nil
	}
	built, err := kustomizer.Run(context.Background(), files, "/"+folder, false)
	if err != nil {
		return nil, err
	}
	for _, object := range built.Resources() {
		raw, err := object.MarshalJSON()
		if err != nil {
			return nil, err
		}
		docs, err := yamldoc.Parse(raw)
		if err != nil {
			return nil, err
		}
		value, _ := docs[0].Value.(map[string]any)
		objects = append(objects, resource{value: value})
	}
	return objects, nil
}

// locate places a built object where it was written. A kustomization may have added to its name.
func locate(object resource, sources []resource, fallback resource) resource {
	place, longest := fallback, -1
	for _, source := range sources {
		name := source.text("metadata", "name")
		if source.text("kind") == object.text("kind") && strings.Contains(object.text("metadata", "name"), name) && len(name) > longest {
			place, longest = source, len(name)
		}
	}
	place.value = object.value
	return place
}

// leavesOut reports whether a file lies in the folder of a build that says which Constraints there are.
func (all *kustomizations) leavesOut(name string) bool {
	for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
		if all.complete[folder] {
			return true
		}
	}
	return false
}
