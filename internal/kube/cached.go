package kube

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/remit/remit/bundles"
)

// Recent reads objects like [Client.Get], and remembers the last few hundred for a while.
type Recent struct {
	client  *Client
	maxAge  time.Duration
	objects *cache.LRUExpireCache
}

// Recent returns a reader whose answers are at most maxAge old.
func (c *Client) Recent(maxAge time.Duration) *Recent {
	return &Recent{client: c, maxAge: maxAge, objects: cache.NewLRUExpireCache(256)}
}

// Get returns nil if there is no such object.
func (r *Recent) Get(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (bundles.Object, error) {
	key := [3]string{resource.String(), namespace, name}
	if known, ok := r.objects.Get(key); ok {
		object, _ := known.(bundles.Object)
		return object, nil
	}
	object, err := r.client.Get(ctx, resource, namespace, name)
	if err == nil {
		r.objects.Add(key, object, r.maxAge)
	}
	return object, err
}
