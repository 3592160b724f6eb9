package flux

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/render/unit"
)

// maxChain bounds the artifacts that are made of artifacts.
const maxChain = 8

// reference names a source, a ConfigMap or a Secret.
type reference struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

func (r reference) source(namespace string) unit.Key {
	return unit.Key{Group: sourceGroup, Kind: r.Kind, Namespace: cmp.Or(r.Namespace, namespace), Name: r.Name}
}

// artifact says how a source's files come of the repository's. It is part of a build's key.
type artifact struct {
	unit.Files
	Ignore string
	// Sparse lists the path prefixes that are checked out. Empty means all.
	Sparse []string
	// Copies are set for the output of an ArtifactGenerator.
	Copies []copying
}

func (a *artifact) open(repository tree.FS) (tree.FS, error) {
	if a.Copies == nil {
		return NewIgnorer(sparse(a.In(repository), a.Sparse), a.Ignore), nil
	}
	return assemble(repository, a.Copies)
}

// resolver follows the reference in one field of a unit.
type resolver struct {
	*unit.Scope
	ctx   context.Context //nolint:containedctx // A resolver lives for one call.
	field []string
	depth int
}

// artifact gives the files of a source, of which the unit wants the given path. It gives nil after a gap.
func (r resolver) artifact(key unit.Key, wanted string) (*artifact, error) {
	source, why := r.Find(key, true)
	switch {
	case source == nil:
		return r.undefined(key, why, wanted), nil
	case key.Kind == "ExternalArtifact":
		return r.generated(source, key.Name)
	case !r.knows(source, "url", "ref", "ignore", "sparseCheckout", "layerSelector"):
		return nil, nil //nolint:nilnil // The gap says it.
	}
	spec := source.Value["spec"]
	files, ok, err := r.Open(r.ctx, r.field, remoteSource(key.Kind, nested.Map(spec)), wanted)
	if !ok || err != nil {
		return nil, err
	}
	if len(nested.List(spec, "include")) > 0 {
		r.Partial = true
		r.Gap(r.field, "what "+key.String()+" includes from other repositories", "check those repositories").Inputs = []string{}
		// A change to an included source is a change to this gap.
		for _, include := range nested.List(spec, "include") {
			r.Find(unit.Key{Group: sourceGroup, Kind: key.Kind, Namespace: key.Namespace, Name: nested.Text(include, "repository", "name")}, false)
		}
	}
	found := &artifact{Files: files, Ignore: nested.Text(spec, "ignore")}
	for _, dir := range nested.List(spec, "sparseCheckout") {
		found.Sparse = append(found.Sparse, strings.TrimPrefix(nested.Text(dir), "./"))
	}
	return found, nil
}

// remoteSource reads the spec of a GitRepository, an OCIRepository or a Bucket.
func remoteSource(kind string, spec map[string]any) remote.Source {
	source, ref := remote.Source{URL: nested.Text(spec, "url")}, nested.Map(spec, "ref")
	switch kind {
	case "GitRepository":
		source.Ref = gitRef(ref)
	case "Bucket":
		source.URL = "s3://" + nested.Text(spec, "endpoint") + "/" + nested.Text(spec, "bucketName")
	default:
		source.TagFilter, source.Layer = nested.Text(ref, "semverFilter"), nested.Text(spec, "layerSelector", "mediaType")
		if source.Ref = nested.Text(ref, "tag"); nested.Text(ref, "semver") != "" {
			source.Ref = remote.Semver + nested.Text(ref, "semver")
		}
		source.Ref = cmp.Or(nested.Text(ref, "digest"), source.Ref)
	}
	return source
}

// gitRef gives the ref that a GitRepository follows. It is spelt in full, so that a tag is not taken for the branch of the same name.
func gitRef(ref map[string]any) string {
	for _, field := range [][2]string{{"commit", ""}, {"name", ""}, {"semver", remote.Semver}, {"tag", "refs/tags/"}, {"branch", "refs/heads/"}} {
		if value := nested.Text(ref, field[0]); value != "" {
			return field[1] + value
		}
	}
	// This is source-controller's default, whatever the repository's default branch is.
	return "refs/heads/master"
}

// undefined stands in for a source that the repository does not define. Flux is
// often installed from outside, with a source that is this repository.
func (r resolver) undefined(key unit.Key, why, wanted string) *artifact {
	absent := key.Kind == "GitRepository" && strings.HasSuffix(why, unit.Absent)
	switch {
	case absent && key.Name == Bootstrap:
		return &artifact{}
	case absent && fixedPart(wanted) != "." && !tree.Is(r.FS, wanted, tree.Missing):
		r.Gap(r.field, "its source: "+why+", so these files were taken for it", "commit that source").StandIn = true
		return &artifact{}
	}
	r.Gap(r.field, "all that it applies: "+why, "commit one definition of that source")
	return nil
}

// knows reports whether the given fields of an object's spec are known, and a gap if not.
func (r resolver) knows(o *rendered.Object, fields ...string) bool {
	i := slices.IndexFunc(fields, func(field string) bool { return !o.Knows("spec", field) })
	if i >= 0 {
		r.Gap(r.field, "all that it applies: spec."+fields[i]+" of "+o.Value.Ref().String()+" is not known", "set the value in the repository, unencrypted")
	}
	return i < 0
}

type generatorSpec struct {
	Sources []struct {
		reference
		Alias string `json:"alias"`
	} `json:"sources"`
	Artifacts []struct {
		Name string    `json:"name"`
		Copy []copying `json:"copy"`
	} `json:"artifacts"`
}

// generated gives the artifact of that name which an ArtifactGenerator makes.
func (r resolver) generated(generator *rendered.Object, name string) (*artifact, error) {
	var spec generatorSpec
	err := rendered.Decode(generator.Value["spec"], &spec)
	if r.depth++; r.depth > maxChain {
		err = errors.New("artifacts form a cycle: it is made of its own output")
	}
	if err != nil {
		return nil, diag.At(generator.Locate(), err)
	}
	if !r.knows(generator, "sources", "artifacts") {
		return nil, nil //nolint:nilnil // The gap says it.
	}
	sources := map[string]unit.Key{}
	for _, source := range spec.Sources {
		sources[source.Alias] = source.source(generator.Value.Ref().Namespace)
	}
	made := &artifact{Copies: []copying{}}
	for _, output := range spec.Artifacts {
		for i := 0; output.Name == name && i < len(output.Copy); i++ {
			if err := r.addCopy(made, output.Copy[i], sources); err != nil {
				return nil, unit.Placed(err, generator.Locate("spec", "artifacts"))
			}
		}
	}
	if len(made.Copies) == 0 && r.Partial {
		return nil, nil //nolint:nilnil // The gaps say it.
	}
	return made, nil
}

func (r resolver) addCopy(made *artifact, op copying, sources map[string]unit.Key) (err error) {
	alias, pattern := splitAlias(op.From)
	key, ok := sources[alias]
	switch {
	case !ok:
		return errors.New("no source has the alias that " + op.From + " starts with")
	case op.Strategy == "Extract":
		r.Gap(r.field, "the archives that are extracted from "+op.From, "commit their files instead")
	default:
		op.Source, err = r.artifact(key, fixedPart(pattern))
	}
	if op.Source == nil {
		r.Partial = r.Partial || err == nil
		return err
	}
	made.Copies = append(made.Copies, op)
	return nil
}
