// Package argo renders an Application as Argo CD's repo server does, and turns
// an ApplicationSet into its Applications.
//
// [Renderer] gives the function for an object. Plugins and Jsonnet are never
// run, and generators that ask a cluster or a forge are not followed: each is a gap.
// The clusters that the policy names stand for those that Argo CD has registered.
package argo

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/unit"
)

// Group is the API group of Applications and ApplicationSets.
const Group = "argoproj.io"

// Renderer gives the function that renders what o applies, or nil if o is no unit of Argo CD.
func Renderer(o bundles.Object) func(context.Context, *unit.Scope) error {
	switch {
	case o["kind"] == "Application" && o.Ref().Group() == Group:
		return renderApplication
	case o["kind"] == "ApplicationSet" && o.Ref().Group() == Group:
		return renderSet
	}
	return nil
}

// Paths gives the folders of a git repository that o names.
func Paths(o bundles.Object) (paths []string) {
	if Renderer(o) == nil {
		return nil
	}
	nested.Leaves(o["spec"], func(field []string, leaf any) {
		if text := nested.Text(leaf); len(field) > 0 && field[len(field)-1] == "path" && text != "" {
			dir, _, _ := strings.Cut(text, "*")
			paths = append(paths, dir)
		}
	})
	return paths
}

type applicationSpec struct {
	Destination struct {
		Server    string `json:"server"`
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"destination"`
	SyncPolicy struct {
		SyncOptions []string `json:"syncOptions"`
	} `json:"syncPolicy"`
}

// application is an Application being rendered.
type application struct {
	*unit.Scope
	applicationSpec
	sources []*source
}

func renderApplication(ctx context.Context, s *unit.Scope) error {
	app := &application{Scope: s}
	if err := s.DecodeSpec(&app.applicationSpec); err != nil {
		return err
	}
	app.arrive()
	for _, field := range sourceFields(s.Unit.Value["spec"]) {
		src, err := app.newSource(field)
		if err != nil {
			return err
		}
		app.sources = append(app.sources, src)
	}
	var failed error
	for _, src := range app.sources {
		// It goes on after an error, so that all of its files are known to be its parts.
		objects, err := src.render(ctx)
		if err != nil && failed == nil {
			failed = unit.Placed(err, s.Unit.Locate(src.field...))
		}
		unit.DefaultNamespace(objects, app.Destination.Namespace, s.Unit.Locate.Under("spec", "destination", "namespace"))
		s.Objects = append(withoutNamesakes(s.Objects, objects), objects...)
	}
	return failed
}

func sourceFields(spec any) (fields [][]string) {
	if nested.Map(spec, "sourceHydrator", "drySource") != nil {
		return [][]string{{"spec", "sourceHydrator", "drySource"}}
	}
	for i := range nested.List(spec, "sources") {
		fields = append(fields, []string{"spec", "sources", strconv.Itoa(i)})
	}
	if fields == nil {
		return [][]string{{"spec", "source"}}
	}
	return fields
}

// arrive notes the cluster that the objects go to, and the namespace that Argo CD makes there.
func (app *application) arrive() {
	to := app.Destination
	app.Cluster = destination(app.Clusters, to.Name, to.Server)
	if i := slices.Index(app.SyncPolicy.SyncOptions, "CreateNamespace=true"); i >= 0 && to.Namespace != "" {
		namespace := unit.Namespace(to.Namespace, app.Unit.Locate.Under("spec", "syncPolicy", "syncOptions", strconv.Itoa(i)))
		app.SetMetadata(namespace, "spec", "syncPolicy", "managedNamespaceMetadata")
		app.Implied = append(app.Implied, namespace)
	}
}

// withoutNamesakes drops the objects that a later source defines again, since the last one wins.
func withoutNamesakes(earlier, later []*rendered.Object) []*rendered.Object {
	again := map[unit.Key]bool{}
	for _, o := range later {
		again[unit.KeyOf(o.Value)] = o.Value.Ref().Name != ""
	}
	return slices.DeleteFunc(earlier, func(o *rendered.Object) bool { return again[unit.KeyOf(o.Value)] })
}
