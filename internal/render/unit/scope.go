// Package unit is what packages flux and argo share to render a unit: a Flux
// Kustomization or HelmRelease, or an Argo CD Application or ApplicationSet.
//
// A [Scope] answers the unit's questions about the repository and the cluster,
// runs its builds through a [Memo], and collects what comes of them.
package unit

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/redact"
	"github.com/remit/remit/internal/render/helm"
	"github.com/remit/remit/internal/render/kustomize"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
)

// Key names an object in a cluster, whatever its version.
type Key struct{ Group, Kind, Namespace, Name string }

// KeyOf gives an object's key.
func KeyOf(o bundles.Object) Key {
	ref := o.Ref()
	return Key{ref.Group(), ref.Kind, ref.Namespace, ref.Name}
}

func (k Key) String() string {
	return bundles.ObjectRef{Kind: k.Kind, Namespace: k.Namespace, Name: k.Name}.String()
}

// Env is what stays the same for all the units of a repository.
type Env struct {
	Tree tree.FS
	// Top is the folder that a unit's paths start from.
	Top       string
	Memo      *Memo
	Kustomize kustomize.Builder
	Helm      helm.Runner
	// Clusters are those that the policy names, and Home is the one that holds the unit.
	Clusters []bundles.Cluster
	Home     string
	// Capabilities says what a cluster tells a chart that may look for the APIs of some groups.
	Capabilities func(cluster string, groups []string) helm.Capabilities
	// Own reports whether a git URL means this repository. The path is what the unit wants from it.
	Own func(url, path string) bool
	// Tracks reports whether a git ref means the tree being rendered.
	Tracks  func(ref string) bool
	Sources Sources
}

// Lookup gives the distinct definitions of an object in the unit's cluster. If the
// unit cannot do without the object, one in a file that nothing applies will do.
type Lookup func(key Key, required bool) []*rendered.Object

// Scope is the rendering of one unit.
type Scope struct {
	Env
	Unit   *rendered.Object
	lookup Lookup
	// Ahead says that the unit is rendered before its turn, beside others, only to fill the memo.
	Ahead bool
	// FS is the repository, for what is read outside a build.
	FS tree.FS

	// Objects are what the unit applies. Implied ones are made only if the cluster lacks them.
	Objects, Implied []*rendered.Object
	Gaps             []rendered.Gap
	// Folders are those that the unit takes its objects from, as paths in the source.
	Folders []string
	// Chart names the remote chart, if there is one.
	Chart string
	// Cluster is where the objects go, if not into the unit's own.
	Cluster string
	// Secrets are values that came from a Secret. They are masked in the objects and in errors.
	Secrets redact.Values
	// Placeholders are texts that stand in for unknown values. A field that holds one is unknown.
	Placeholders []string
	// Given digests what the unit's builds were given and the objects that it looked up.
	Given []string
	// Reads lists the objects that the unit looked up, found or not.
	Reads []Key
	// Namespace is where the unit puts its objects, if it names one place for them.
	Namespace string
	// Partial says that some input is not known, so a failed build proves nothing.
	Partial bool

	// Follows lists the refs that the unit was rendered from and that can move.
	Follows []rendered.Followed

	fetched        []fetchedFor
	recorders      []*tree.Recorder
	builds, reused int
}

// NewScope prepares to render a unit. For a root that has none, the unit only gives a position.
func NewScope(env Env, unit *rendered.Object, lookup Lookup) *Scope {
	recorder := tree.Record(env.Tree)
	return &Scope{Env: env, Unit: unit, lookup: lookup, FS: tree.Sub(recorder, env.Top), recorders: []*tree.Recorder{recorder}}
}

// Build gives the objects of a build. The key must hold everything that the
// build depends on, other than the files that it reads from fsys.
func (s *Scope) Build(ctx context.Context, key any, build func(fsys tree.FS) (rendered.Product, error)) ([]*rendered.Object, error) {
	return s.BuildAt(ctx, s.Unit.Locate, key, build)
}

// BuildAt is [Scope.Build] for a build whose options are found with the given locator.
func (s *Scope) BuildAt(ctx context.Context, unit rendered.Locator, key any, build func(fsys tree.FS) (rendered.Product, error)) ([]*rendered.Object, error) {
	digest := Digest([]any{s.Top, key})
	s.Given = append(s.Given, digest)
	done := s.buildForCluster(ctx, digest, func(fsys tree.FS) (rendered.Product, error) {
		return build(tree.Sub(fsys, s.Top))
	})
	s.recorders, s.Placeholders = append(s.recorders, done.recorder), append(s.Placeholders, done.Placeholders...)
	if s.builds++; done.reused {
		s.reused++
	}
	for _, gap := range done.Gaps {
		// A gap depends on its own build and on what was read to prepare it, but not on the unit's other builds.
		gap.Inputs = slices.DeleteFunc(append(done.recorder.Inputs(), s.recorders[0].Inputs()...), func(name string) bool {
			return slices.Contains(gap.Unrelated, name)
		})
		s.Gaps = append(s.Gaps, gap)
	}
	s.Follows = append(s.Follows, done.Follows...)
	objects := make([]*rendered.Object, len(done.Drafts))
	for i, draft := range done.Drafts {
		objects[i] = &rendered.Object{Value: draft.Value, Locate: func(path ...string) rendered.Position { return draft.Locate(unit, path) }}
	}
	return objects, done.err
}

// Find gives the object with that key, or else why there is none to go by. See [Lookup] for required.
func (s *Scope) Find(key Key, required bool) (found *rendered.Object, why string) {
	definitions := s.definitions(key, required)
	switch len(definitions) {
	case 0:
		return nil, key.String() + " " + Absent
	case 1:
		return definitions[0], ""
	}
	return nil, key.String() + " is defined more than once, in different ways"
}

// FindAll gives every definition that is provided under a key.
func (s *Scope) FindAll(key Key) []*rendered.Object { return slices.Clone(s.definitions(key, true)) }

func (s *Scope) definitions(key Key, required bool) []*rendered.Object {
	s.Reads = append(s.Reads, key)
	definitions := s.lookup(key, required)
	for _, o := range definitions {
		s.Given = append(s.Given, Content(o))
	}
	return definitions
}

// Absent ends the reason that [Scope.Find] gives for an object that nothing defines.
const Absent = "is not in the repository"

// Content identifies what an object says, whichever unit has put its labels on it.
func Content(o *rendered.Object) string {
	return Digest([]any{withoutSchedule(o.Value["spec"]), o.Value["data"], o.Value["stringData"], o.Unknown})
}

// withoutSchedule drops the fields of a spec that say when a reconciler acts, since they do not change what it applies.
func withoutSchedule(spec any) map[string]any {
	fields := maps.Clone(nested.Map(spec))
	for _, name := range []string{"interval", "retryInterval", "timeout", "dependsOn", "wait", "healthChecks", "revisionHistoryLimit", "info"} {
		delete(fields, name)
	}
	if policy := maps.Clone(nested.Map(fields["syncPolicy"])); policy != nil {
		delete(policy, "retry")
		if fields["syncPolicy"] = policy; len(policy) == 0 {
			delete(fields, "syncPolicy")
		}
	}
	return fields
}

// Reused reports whether all the unit's builds came from an earlier result.
func (s *Scope) Reused() bool { return s.builds > 0 && s.reused == s.builds }

// Inputs lists, sorted, the paths that the unit depends on.
func (s *Scope) Inputs() (inputs []string) {
	for _, recorder := range s.recorders {
		inputs = append(inputs, recorder.Inputs()...)
	}
	slices.Sort(inputs)
	return slices.Compact(inputs)
}

// Claim notes that the unit takes its objects from a folder.
func (s *Scope) Claim(fsys tree.FS, dir string) {
	if dir, err := tree.Folder(fsys, dir); err == nil {
		s.Folders = append(s.Folders, fsys.Origin(dir))
	}
}

// Gap reports something that a field of the unit asks for and that is not followed.
// The caller may describe it further through the result, until the next gap is reported.
func (s *Scope) Gap(field []string, what, hint string) *rendered.Gap {
	s.Gaps = append(s.Gaps, rendered.Gap{Position: s.Unit.Locate(field...), What: what, Hint: hint})
	return &s.Gaps[len(s.Gaps)-1]
}

// Fail places an error at a field of the unit.
func (s *Scope) Fail(field []string, err error) error {
	return diag.At(s.Unit.Locate(field...), err)
}

// Placed gives an error a position, unless it has one.
func Placed(err error, at rendered.Position) error {
	fault := diag.AsFault(err)
	if fault.File == "" {
		fault.Position = at
	}
	return fault
}

// DecodeSpec fills a struct from the unit's spec.
func (s *Scope) DecodeSpec(into any) error {
	if err := rendered.Decode(s.Unit.Value["spec"], into); err != nil {
		return s.Fail([]string{"spec"}, fmt.Errorf("its spec: %w", err))
	}
	return nil
}

// MarkVariables marks the variables in objects that no unit substitutes. The
// reconcilers' own objects are spared, since they pass such text on to programs that expect it.
func MarkVariables(objects []*rendered.Object) {
	for _, o := range objects {
		if group := o.Value.Ref().Group(); !strings.HasSuffix(group, ".fluxcd.io") && group != "argoproj.io" {
			o.MarkVariables()
		}
	}
}

// Digest identifies a value that came from JSON or YAML.
func Digest(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		data = fmt.Appendf(nil, "%#v", value)
	}
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// DefaultNamespace puts the namespaced objects that name no namespace into the given one.
func DefaultNamespace(objects []*rendered.Object, namespace string, at rendered.Locator) {
	var scopes manifests.Scopes
	for _, o := range objects {
		scopes.Learn(o.Value)
	}
	for _, o := range objects {
		if ref := o.Value.Ref(); namespace != "" && ref.Namespace == "" && scopes.Namespaced(ref) {
			Set(o, namespace, at, "metadata", "namespace")
		}
	}
}

// Set changes a field of an object, and makes at the place that set it.
func Set(o *rendered.Object, value any, at rendered.Locator, field ...string) {
	o.Value = nested.With(o.Value, value, field...)
	before := o.Locate
	o.Locate = func(path ...string) rendered.Position {
		if slices.Equal(path, field) {
			return at()
		}
		return before(path...)
	}
}

// Namespace gives the Namespace that a reconciler makes when a field tells it to.
func Namespace(name string, at rendered.Locator) *rendered.Object {
	value := bundles.Object{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}}
	return &rendered.Object{Value: value, Implied: true, Locate: func(...string) rendered.Position { return at() }}
}

// SetMetadata copies the labels and annotations under a field of the unit onto an object.
func (s *Scope) SetMetadata(o *rendered.Object, field ...string) {
	for _, part := range []string{"labels", "annotations"} {
		for key, value := range nested.Map(nested.Get(map[string]any(s.Unit.Value), field...), part) {
			Set(o, value, s.Unit.Locate.Under(field...).Under(part, key), "metadata", part, key)
		}
	}
}
