package argo

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/helm"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/render/unit"
	"github.com/remit/remit/internal/yamldoc"
)

const maxApplications = 10_000

func kindOf(generator map[string]any) string {
	for _, key := range slices.Sorted(maps.Keys(generator)) {
		if key != "selector" {
			return key
		}
	}
	return "empty"
}

func (s *set) generate(generator map[string]any, field []string) (all []unit.Parameters, err error) {
	for _, kind := range slices.Sorted(maps.Keys(generator)) {
		var more []unit.Parameters
		switch at := slices.Concat(field, []string{kind}); kind {
		case "selector":
		case "list":
			more, err = s.list(generator[kind], at)
		case "git":
			more, err = s.git(generator[kind], at)
		case "matrix":
			more, err = s.matrix(nested.List(generator[kind], "generators"), append(at, "generators"))
		case "merge":
			more, err = s.merge(generator[kind], append(at, "generators"))
		case "clusters":
			more, err = s.clusters(generator[kind], at)
		default:
			s.Gap(at, "the Applications of its "+kind+" generator: it asks a cluster, a forge or a plugin", "name them in a list generator")
		}
		if all = append(all, more...); err != nil {
			return nil, err
		}
	}
	return selected(all, generator["selector"])
}

func selected(all []unit.Parameters, written any) ([]unit.Parameters, error) {
	if written == nil {
		return all, nil
	}
	var spec metav1.LabelSelector
	if err := rendered.Decode(written, &spec); err != nil {
		return nil, err
	}
	selector, err := metav1.LabelSelectorAsSelector(&spec)
	if err != nil {
		return nil, fmt.Errorf("selector: %w", err)
	}
	return slices.DeleteFunc(all, func(p unit.Parameters) bool { return !selector.Matches(labels.Set(flatten(p.Values))) }), nil
}

func (s *set) list(spec any, field []string) (all []unit.Parameters, err error) {
	at := s.Unit.Locate.Under(field...)
	for i, element := range nested.List(spec, "elements") {
		all = append(all, unit.Written(helm.Layer{Data: nested.Map(element), Locate: at.Under("elements", strconv.Itoa(i))}))
	}
	docs, err := yamldoc.Parse([]byte(nested.Text(spec, "elementsYaml")))
	for _, doc := range docs {
		for _, element := range nested.List(doc.Value) {
			all = append(all, unit.Written(helm.Layer{Data: nested.Map(element), Locate: at.Under("elementsYaml")}))
		}
	}
	return all, err
}

// matrix pairs two generators. The second may use the parameters of the first.
func (s *set) matrix(generators []any, field []string) (all []unit.Parameters, err error) {
	if len(generators) != 2 {
		return nil, errors.New("a matrix needs exactly two generators")
	}
	firsts, err := s.generate(nested.Map(generators[0]), slices.Concat(field, []string{"0"}))
	if err != nil {
		return nil, err
	}
	for _, first := range firsts {
		filled, err := s.fillAll(generators[1], first.Values)
		if err != nil {
			return nil, err
		}
		seconds, err := s.generate(nested.Map(filled), slices.Concat(field, []string{"1"}))
		if err != nil {
			return nil, err
		}
		for _, second := range seconds {
			all = append(all, first.Over(second))
		}
		if len(all) > maxApplications {
			return nil, fmt.Errorf("the matrix gives more than %d Applications", maxApplications)
		}
	}
	return all, nil
}

// merge lays the parameters of later generators on those of the first that agree with them in the merge keys.
func (s *set) merge(spec any, field []string) (merged []unit.Parameters, err error) {
	generators, keys := nested.List(spec, "generators"), nested.List(spec, "mergeKeys")
	if len(generators) < 2 || len(keys) == 0 {
		return nil, errors.New("a merge needs mergeKeys and at least two generators")
	}
	positions := map[string]int{}
	for i, generator := range generators {
		all, err := s.generate(nested.Map(generator), slices.Concat(field, []string{strconv.Itoa(i)}))
		if err != nil {
			return nil, err
		}
		seen := map[string]bool{}
		for _, p := range all {
			key := s.mergeKey(p, keys)
			if seen[key] {
				return nil, fmt.Errorf("a generator of the merge gives the merge key %s twice", key)
			}
			seen[key] = true
			if i == 0 {
				positions[key], merged = len(merged), append(merged, p)
			} else if at, exists := positions[key]; exists {
				merged[at] = p.Over(merged[at])
			}
		}
	}
	return merged, nil
}

// mergeKey gives the values of the merge keys. With Go templates, Argo CD does not look for a key inside a map.
func (s *set) mergeKey(p unit.Parameters, keys []any) string {
	var values []string
	for _, key := range keys {
		if name := nested.Text(key); s.GoTemplate {
			values = append(values, fmt.Sprint(p.Values[name]))
		} else {
			values = append(values, flatten(p.Values)[name])
		}
	}
	return fmt.Sprintf("%q", values)
}

type gitPattern struct {
	Path    string `json:"path"`
	Exclude bool   `json:"exclude"`
}

type gitSpec struct {
	RepoURL         string         `json:"repoURL"`
	Revision        string         `json:"revision"`
	Directories     []gitPattern   `json:"directories"`
	Files           []gitPattern   `json:"files"`
	PathParamPrefix string         `json:"pathParamPrefix"`
	Values          map[string]any `json:"values"`

	tree tree.FS
}

func (s *set) git(value any, field []string) (all []unit.Parameters, err error) {
	var spec gitSpec
	if err := rendered.Decode(value, &spec); err != nil {
		return nil, err
	}
	patterns := slices.Concat(spec.Directories, spec.Files)
	if len(patterns) == 0 {
		return nil, errors.New("a git generator needs directories or files")
	}
	fixed, _, _ := strings.Cut(patterns[0].Path, "*")
	files, ok, err := s.Open(s.ctx, field, remote.Source{URL: spec.RepoURL, Ref: spec.Revision}, fixed)
	if !ok || err != nil {
		return nil, err
	}
	spec.tree = files.In(s.FS)
	if len(spec.Directories) > 0 {
		all, err = s.directories(&spec)
	} else {
		all, err = s.files(&spec)
	}
	if err != nil {
		return nil, err
	}
	return all, s.addValues(all, spec.Values)
}

// addValues fills in a generator's own values for each set of parameters, and adds them to it.
func (s *set) addValues(all []unit.Parameters, values map[string]any) error {
	for i := 0; values != nil && i < len(all); i++ {
		filled, err := s.fillAll(values, all[i].Values)
		if err != nil {
			return err
		}
		all[i].Values = nested.With(all[i].Values, filled, "values")
	}
	return nil
}

func (s *set) directories(spec *gitSpec) (all []unit.Parameters, err error) {
	var dirs, excluded []string
	for _, pattern := range spec.Directories {
		matches, err := tree.Glob(spec.tree, pattern.Path)
		if err != nil {
			return nil, err
		}
		if dirs = append(dirs, matches...); pattern.Exclude {
			excluded = append(excluded, matches...)
		}
	}
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		hidden := strings.Contains("/"+dir, "/.")
		if kind, _ := spec.tree.Lstat(dir); kind == tree.Dir && !hidden && !slices.Contains(excluded, dir) {
			all = append(all, unit.Parameters{Values: s.pathParameters(spec, dir, "")})
		}
	}
	return all, nil
}

// files matches as "git ls-files" does, which is Argo CD's default: * also spans folders.
func (s *set) files(spec *gitSpec) (all []unit.Parameters, err error) {
	matchers := make([]func(string) bool, len(spec.Files))
	for i, pattern := range spec.Files {
		if matchers[i], err = matcher(pattern.Path, false); err != nil {
			return nil, err
		}
	}
	err = tree.Walk(spec.tree, ".", func(name string, kind tree.Kind) error {
		wanted := false
		for i, matches := range matchers {
			if kind == tree.Dir || matches(name) && spec.Files[i].Exclude {
				return nil
			}
			wanted = wanted || matches(name)
		}
		if !wanted {
			return nil
		}
		more, err := s.file(spec, name)
		all = append(all, more...)
		return err
	})
	return all, err
}

func (s *set) file(spec *gitSpec, name string) (all []unit.Parameters, err error) {
	data, err := tree.Read(spec.tree, name)
	if err != nil {
		return nil, err
	}
	docs, err := yamldoc.Parse(data)
	if err != nil {
		return nil, rendered.FileFailure(spec.tree.Origin(name), err)
	}
	layers := []helm.Layer{{}}
	if len(docs) > 0 {
		at := rendered.In(spec.tree.Origin(name), docs[0])
		if layers[0] = (helm.Layer{Data: nested.Map(docs[0].Value), Locate: at}); layers[0].Data == nil {
			layers = nil
		}
		for i, item := range nested.List(docs[0].Value) {
			layers = append(layers, helm.Layer{Data: nested.Map(item), Locate: at.Under(strconv.Itoa(i))})
		}
	}
	for _, layer := range layers {
		all = append(all, unit.Parameters{Values: s.pathParameters(spec, path.Dir(name), path.Base(name))}.Over(unit.Written(layer)))
	}
	return all, nil
}

func (s *set) pathParameters(spec *gitSpec, dir, file string) map[string]any {
	parts := map[string]any{"basename": path.Base(dir), "basenameNormalized": normalize(path.Base(dir))}
	if file != "" {
		parts["filename"], parts["filenameNormalized"] = file, normalize(file)
	}
	values := map[string]any{"path": parts}
	if segments := strings.Split(dir, "/"); s.GoTemplate {
		parts["path"], parts["segments"] = dir, segments
	} else {
		values["path"] = dir
		for key, value := range parts {
			values["path."+key] = value
		}
		for i, segment := range segments {
			values["path["+strconv.Itoa(i)+"]"] = segment
		}
	}
	if spec.PathParamPrefix != "" {
		return map[string]any{spec.PathParamPrefix: values}
	}
	return values
}

var notInName = regexp.MustCompile(`[^-a-z0-9.]`)

// normalize makes a DNS name of any text.
func normalize(text string) string {
	text = notInName.ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(text[:min(len(text), 253)], "-.")
}
