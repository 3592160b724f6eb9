// Package inventory keeps data.inventory up to date with the cluster.
//
// [Needs] works out which resources a bundle's rules read, and a [Cache] watches
// those and no others. [Cache.Sync] succeeds only once all of them have been
// read in full, so a rule never takes "not synced" for "empty".
package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/kube"
)

// ErrSyncing says that a resource is still being read for the first time.
var ErrSyncing = errors.New("the inventory has not synced yet")

// Needs returns the resources that rules read. A kind that the cluster does not
// serve needs none. The extra kinds stand in for those that a rule computes.
func Needs(rules []bundles.Rule, extra []string, catalog kube.Catalog) ([]schema.GroupVersionResource, error) {
	var needed []schema.GroupVersionResource
	for _, rule := range rules {
		if rule.NeedsNamespaceObject() {
			needed = append(needed, kube.Namespaces)
		}
		kinds, open := rule.InventoryKinds()
		if open {
			if err := checkExtra(rule.ID, extra, catalog); err != nil {
				return nil, err
			}
		}
		for _, kind := range kinds {
			found := serving(kind, catalog)
			if len(found) == 0 && kind.APIVersion != "" && slices.Contains(catalog.Unavailable, kind.Group()) {
				return nil, fmt.Errorf("rule %s reads %s, and the API group %s does not answer", rule.ID, kind.Kind, kind.Group())
			}
			needed = append(needed, found...)
		}
	}
	for _, kind := range extra {
		for _, r := range catalog.Matching(kube.ParseKind(kind)) {
			needed = append(needed, r.GroupVersionResource)
		}
	}
	return needed, nil
}

// checkExtra says why the extra kinds cannot stand in for those that a rule computes.
func checkExtra(rule string, extra []string, catalog kube.Catalog) error {
	if len(extra) == 0 {
		return diag.WithHint(fmt.Errorf("rule %s reads data.inventory without naming a kind, so the agent cannot tell what to watch", rule),
			"name the kind in the rule, or list the kinds with --inventory-kind")
	}
	for _, kind := range extra {
		pattern := kube.ParseKind(kind)
		if slices.Contains(catalog.Unavailable, pattern.Group) && len(catalog.Matching(pattern)) == 0 {
			return fmt.Errorf("rule %s may read %s, and the API group %s does not answer", rule, kind, pattern.Group)
		}
	}
	return nil
}

func serving(kind bundles.ObjectRef, catalog kube.Catalog) []schema.GroupVersionResource {
	var found []schema.GroupVersionResource
	for _, r := range catalog.Resources {
		version := r.GroupVersion().String() == kind.APIVersion || (kind.APIVersion == "" && r.Preferred)
		if r.Stored && r.Kind.Kind == kind.Kind && version {
			found = append(found, r.GroupVersionResource)
		}
	}
	return found
}

// Cache fills an inventory from watches. Its methods are for one goroutine, except [Cache.Lag].
type Cache struct {
	Inventory *bundles.Inventory
	client    *kube.Client
	onTrouble func()
	mu        sync.Mutex // It is held to change watches, and to read them from another goroutine.
	watches   map[schema.GroupVersionResource]*kube.Watch
}

// NewCache returns a cache that watches nothing yet. It calls onTrouble when a watch begins or ceases to fail.
func NewCache(client *kube.Client, onTrouble func()) *Cache {
	return &Cache{Inventory: bundles.NewInventory(), client: client, onTrouble: onTrouble, watches: map[schema.GroupVersionResource]*kube.Watch{}}
}

// Sync starts the watches that are missing, which run until ctx ends. It does
// not wait: while one is under way it returns [ErrSyncing].
func (c *Cache) Sync(ctx context.Context, resources []schema.GroupVersionResource) error {
	for _, resource := range resources {
		if c.watches[resource] == nil {
			c.mu.Lock()
			c.watches[resource] = c.client.Watch(ctx, resource, kube.Handler{
				Put:       c.Inventory.Put,
				Delete:    func(o bundles.Object) { c.Inventory.Delete(o.Ref()) },
				OnTrouble: c.onTrouble,
			})
			c.mu.Unlock()
		}
	}
	var pending error
	for _, resource := range resources {
		w := c.watches[resource]
		if err := w.Err(); err != nil {
			return fmt.Errorf("watch %s: %w", resource.GroupResource(), err)
		}
		if !w.Synced() {
			pending = fmt.Errorf("%w: reading %s", ErrSyncing, resource.GroupResource())
		}
	}
	return pending
}

// Lag returns the longest time for which a watch may have missed changes.
func (c *Cache) Lag() (longest time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.watches {
		longest = max(longest, w.Lag())
	}
	return longest
}

// Namespaces returns a way to look up Namespaces from any goroutine, or nil if they are not watched.
func (c *Cache) Namespaces() func(name string) bundles.Object {
	if w := c.watches[kube.Namespaces]; w != nil {
		return w.Get
	}
	return nil
}

// Retain stops every other watch and forgets its objects.
func (c *Cache) Retain(resources []schema.GroupVersionResource) {
	for resource, w := range c.watches {
		if slices.Contains(resources, resource) {
			continue
		}
		for _, object := range w.Stop() {
			c.Inventory.Delete(object.Ref())
		}
		c.mu.Lock()
		delete(c.watches, resource)
		c.mu.Unlock()
	}
}
