package kube

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/remit/remit/bundles"
)

// Handler is told about the objects of a resource, from one goroutine. It must not change them.
type Handler struct {
	Put    func(bundles.Object)
	Delete func(bundles.Object)
	// Resync, if not zero, is how often every object is put again.
	Resync time.Duration
	// OnTrouble, if set, is called from any goroutine when [Watch.Err] begins or ceases to report a failed request.
	OnTrouble func()
}

// Watch follows one resource until it is stopped.
type Watch struct {
	informer cache.SharedIndexInformer
	synced   func() bool
	cancel   context.CancelFunc
	done     chan struct{}
	link     *link
}

// Watch starts to follow a resource in all namespaces.
func (c *Client) Watch(ctx context.Context, resource schema.GroupVersionResource, h Handler) *Watch {
	objects := c.Dynamic.Resource(resource)
	list := func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return objects.List(ctx, o) }
	tell := func(to func(bundles.Object), item any) {
		if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = missed.Obj
		}
		if object, ok := item.(*unstructured.Unstructured); ok {
			to(object.Object)
		}
	}
	return startWatch(ctx, resource, &unstructured.Unstructured{}, list, objects.Watch, h, cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { tell(h.Put, item) },
		UpdateFunc: func(_, item any) { tell(h.Put, item) },
		DeleteFunc: func(item any) { tell(h.Delete, item) },
	})
}

// WatchDefinitions calls changed whenever a CustomResourceDefinition comes, changes or goes.
func (c *Client) WatchDefinitions(ctx context.Context, changed func()) *Watch {
	resource := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	names := c.metadata.Resource(resource)
	list := func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) { return names.List(ctx, o) }
	return startWatch(ctx, resource, &metav1.PartialObjectMetadata{}, list, names.Watch, Handler{}, cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { changed() },
		UpdateFunc: func(_, _ any) { changed() },
		DeleteFunc: func(any) { changed() },
	})
}

func startWatch(ctx context.Context, resource schema.GroupVersionResource, example runtime.Object,
	list cache.ListWithContextFunc, follow cache.WatchFuncWithContext, h Handler, handler cache.ResourceEventHandler,
) *Watch {
	ctx, cancel := context.WithCancel(ctx)
	w := &Watch{cancel: cancel, done: make(chan struct{}), link: &link{resource: resource.GroupResource(), onChange: h.OnTrouble}}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			return persist(ctx, w.link, func() (runtime.Object, error) { return list(ctx, o) })
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			stream, err := persist(ctx, w.link, func() (watch.Interface, error) { return follow(ctx, o) })
			if apierrors.IsForbidden(err) {
				w.link.setErr(err)
			}
			if err != nil {
				return nil, err
			}
			return w.link.track(stream), nil
		},
	}
	w.informer = cache.NewSharedIndexInformer(source, example, h.Resync, cache.Indexers{})
	// These three fail only on an informer that has been started.
	_ = w.informer.SetTransform(dropManagedFields)
	_ = w.informer.SetWatchErrorHandlerWithContext(func(_ context.Context, _ *cache.Reflector, err error) {
		if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			w.link.setErr(err)
		}
	})
	registration, _ := w.informer.AddEventHandler(handler)
	w.synced = registration.HasSynced
	go func() {
		defer close(w.done)
		w.informer.RunWithContext(ctx)
	}()
	return w
}

func dropManagedFields(item any) (any, error) {
	if object, ok := item.(metav1.Object); ok {
		object.SetManagedFields(nil)
	}
	return item, nil
}

// Err returns what keeps the watch from being up to date, or nil.
func (w *Watch) Err() error {
	if !w.Synced() { // What has not been read yet cannot lag.
		return w.link.failure()
	}
	return w.link.problem(time.Now())
}

// Lag returns for how long changes may have gone unseen. It is zero while the watch is connected.
func (w *Watch) Lag() time.Duration { return w.link.lag(time.Now()) }

// Synced reports whether the handler has seen every object that existed at the start.
func (w *Watch) Synced() bool { return w.synced() }

// Get returns the cluster-scoped object of that name, or nil if the watch has not seen it.
func (w *Watch) Get(name string) bundles.Object {
	item, _, _ := w.informer.GetStore().GetByKey(name) // A store in memory never fails.
	if object, ok := item.(*unstructured.Unstructured); ok {
		return object.Object
	}
	return nil
}

// Stop ends the watch and returns the objects that it knew. The handler is not called afterwards.
func (w *Watch) Stop() []bundles.Object {
	w.cancel()
	<-w.done
	var known []bundles.Object
	for _, item := range w.informer.GetStore().List() {
		if object, ok := item.(*unstructured.Unstructured); ok {
			known = append(known, object.Object)
		}
	}
	return known
}
