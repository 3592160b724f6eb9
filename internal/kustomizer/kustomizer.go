// Package kustomizer runs kustomize in this process, one build at a time.
//
// Kustomize keeps its schema in a global, so every caller goes through [Run].
// Kustomize fetches any URL that it is given: the caller must have taken them out.
package kustomizer

import (
	"context"
	"fmt"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
)

var (
	turn = make(chan struct{}, 1)
	// Each "copy" in a JSON patch can double an object. This is as much as etcd stores.
	limitCopies = sync.OnceFunc(func() { jsonpatch.AccumulatedCopySizeLimit = 3 << 19 })
)

// Run builds the kustomization in dir, with no plugin but the built-in ones. CustomSchema says that one of its kustomizations sets openapi.
func Run(ctx context.Context, files filesys.FileSystem, dir string, customSchema bool) (built resmap.ResMap, err error) {
	select {
	case turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer func() { <-turn }()
	limitCopies()
	if customSchema {
		// As in Flux, a schema adds to the built-in one, and is gone by the next build.
		openapi.ResetOpenAPI()
		openapi.Schema()
		defer openapi.ResetOpenAPI()
	}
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
	silent := &quiet{FileSystem: files}
	defer silent.restore()
	return krusty.MakeKustomizer(options).Run(silent, dir)
}
