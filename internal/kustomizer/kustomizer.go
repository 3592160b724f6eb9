// Package kustomizer runs kustomize in this process, on every core.
//
// Kustomize keeps its schema in a global, so every caller goes through [Run],
// which lets builds run together only while none of them can change it.
// Kustomize fetches any URL that it is given: the caller must have taken them out.
package kustomizer

import (
	"context"
	"fmt"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
)

// Each "copy" in a JSON patch can double an object. This is as much as etcd stores.
var limitCopies = sync.OnceFunc(func() { jsonpatch.AccumulatedCopySizeLimit = 3 << 19 })

// Run builds the kustomization in dir, with no plugin but the built-in ones. CustomSchema says that one of its kustomizations sets openapi.
func Run(ctx context.Context, files filesys.FileSystem, dir string, customSchema bool) (resmap.ResMap, error) {
	limitCopies()
	if !customSchema {
		leave, err := join(ctx)
		if err != nil {
			return nil, err
		}
		watched := &quiet{FileSystem: files}
		built, err := build(watched, dir)
		leave()
		if !watched.warns {
			return built, err
		}
	}
	return runAlone(ctx, files, dir, customSchema)
}

// runAlone is for a build that changes what the whole process shares: the schema, or where warnings go.
func runAlone(ctx context.Context, files filesys.FileSystem, dir string, customSchema bool) (resmap.ResMap, error) {
	if err := acquire(ctx, allSeats); err != nil {
		return nil, err
	}
	defer seats.Release(allSeats)
	if customSchema {
		// As in Flux, a schema adds to the built-in one, and is gone by the next build.
		schemaLoaded.Store(false)
		openapi.ResetOpenAPI()
		openapi.Schema()
		defer openapi.ResetOpenAPI()
	}
	silent := &quiet{FileSystem: files, alone: true}
	defer silent.restore()
	return build(silent, dir)
}

func build(files filesys.FileSystem, dir string) (built resmap.ResMap, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("kustomize broke on its input: %v", cause)
		}
	}()
	options := &krusty.Options{
		Reorder:          krusty.ReorderOptionNone,
		LoadRestrictions: types.LoadRestrictionsNone,
		PluginConfig:     types.DisabledPluginConfig(),
	}
	return krusty.MakeKustomizer(options).Run(files, dir)
}

// OriginalID gives the name by which kustomize's errors refer to a resource. Working it out reads the schema.
func OriginalID(ctx context.Context, r *resource.Resource) (string, error) {
	leave, err := join(ctx)
	if err != nil {
		return "", err
	}
	defer leave()
	return r.OrgId().String(), nil
}
