package kustomizer

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"sigs.k8s.io/kustomize/kyaml/filesys"
)

func filesOf(t *testing.T, texts map[string]string) filesys.FileSystem {
	t.Helper()
	files := filesys.MakeFsInMemory()
	for name, text := range texts {
		if err := files.WriteFile("/a/"+name, []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func TestABuildWaitsForOneThatRunsAlone(t *testing.T) {
	files := filesOf(t, map[string]string{"kustomization.yaml": "configMapGenerator: [{name: settings}]"})
	if !seats.TryAcquire(allSeats) {
		t.Fatal("a build is running")
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if _, err := Run(stopped, files, "/a", false); !errors.Is(err, context.Canceled) {
		t.Errorf("while another build runs, the error is %v", err)
	}
	seats.Release(allSeats)
	if built, err := Run(t.Context(), files, "/a", false); err != nil || built.Size() != 1 {
		t.Errorf("built %v, error %v", built, err)
	}
}

// interrupted calls a function before each read.
type interrupted struct {
	filesys.FileSystem
	before func()
}

func (i interrupted) ReadFile(name string) ([]byte, error) {
	i.before()
	return i.FileSystem.ReadFile(name)
}

func TestBuildsRunTogetherOnceTheSchemaIsLoaded(t *testing.T) {
	files := filesOf(t, map[string]string{"kustomization.yaml": "configMapGenerator: [{name: settings}]"})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := loadSchema(ctx); err != nil {
		t.Fatal(err)
	}
	seats.Release(1)
	var inner error
	if _, err := Run(ctx, interrupted{files, func() { _, inner = Run(ctx, files, "/a", false) }}, "/a", false); err != nil || inner != nil {
		t.Errorf("the errors are %v and %v", err, inner)
	}
}

func TestASchemaReachesNoOtherBuild(t *testing.T) {
	const schema = `{"definitions": {"Fleet": {
		"x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Fleet"}],
		"properties": {"ships": {"type": "array", "items": {"type": "object"}, "x-kubernetes-patch-merge-key": "name", "x-kubernetes-patch-strategy": "merge"}}}}}`
	const fleet = "{apiVersion: example.com/v1, kind: Fleet, metadata: {name: a}, ships: [{name: first}]}"
	var builds sync.WaitGroup
	for _, kustomization := range []string{
		"patches: [{path: patch.yaml}]", "patchesStrategicMerge: [patch.yaml]", "patches: [{path: patch.yaml}]\nopenapi: {path: schema.json}", "patches: [{path: patch.yaml}]",
	} {
		files := filesOf(t, map[string]string{
			"kustomization.yaml": "resources: [fleet.yaml]\n" + kustomization, "schema.json": schema,
			"fleet.yaml": fleet, "patch.yaml": strings.Replace(fleet, "first", "second", 1),
		})
		custom := strings.Contains(kustomization, "openapi")
		builds.Go(func() {
			for range 3 {
				built, err := Run(t.Context(), files, "/a", custom)
				if err != nil {
					t.Error(err)
					return
				}
				// Only with the schema is the list merged, and not replaced.
				if text := built.Resources()[0].MustString(); strings.Contains(text, "first") != custom || !strings.Contains(text, "second") {
					t.Errorf("%s gives %s", kustomization, text)
				}
			}
		})
	}
	builds.Wait()
}
