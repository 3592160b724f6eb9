package units

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/kube"
)

const (
	// repeat is how often an unchanged state is sent again, for a server that missed or lost it.
	repeat = time.Hour
	// resync is how soon a unit is looked at again when its source could not be read.
	resync        = 5 * time.Minute
	lookupTimeout = 10 * time.Second
	maxListed     = 100
)

// Watcher reports the state of every unit.
type Watcher struct {
	Client    *kube.Client
	Directory *Directory
	// Emit may be called from several goroutines, but from one for each unit.
	Emit func(api.UnitEvent)
	// OnResult is told regularly what keeps the watcher from seeing everything, or nil.
	OnResult func(error)
}

// Run watches the kinds of unit that the cluster serves, as they come and go, until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	watches := map[schema.GroupVersionResource]*kube.Watch{}
	for ctx.Err() == nil {
		served := map[schema.GroupVersionResource]bool{}
		for _, kind := range []schema.GroupKind{kustomization, helmRelease, application} {
			if r, ok := w.Directory.Catalog().Find(kind); ok {
				if served[r.GroupVersionResource] = true; watches[r.GroupVersionResource] == nil {
					watches[r.GroupVersionResource] = w.Client.Watch(ctx, r.GroupVersionResource, w.handler(ctx))
				}
			}
		}
		var problems []error
		for resource, watch := range watches {
			if !served[resource] {
				watch.Stop()
				delete(watches, resource)
			} else if err := watch.Err(); err != nil {
				problems = append(problems, fmt.Errorf("watch %s: %w", resource.GroupResource(), err))
			}
		}
		w.OnResult(errors.Join(problems...))
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
	for _, watch := range watches {
		watch.Stop()
	}
}

func (w *Watcher) handler(ctx context.Context) kube.Handler {
	type sending struct {
		digest [sha256.Size]byte
		time   time.Time
	}
	sent := map[bundles.ObjectRef]sending{}
	describe := func(live bundles.Object) api.Unit {
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		// A denial without its source is still news, and the source follows at the next resync.
		unit, err := w.Directory.describe(ctx, live)
		if err != nil {
			w.OnResult(fmt.Errorf("find the source of %s: %w", unit, err))
		}
		return unit
	}
	return kube.Handler{
		Resync: resync,
		Put: func(live bundles.Object) {
			event := state(live)
			if event.State == "" {
				return
			}
			event.Unit = describe(live)
			if event.State == api.UnitDenied {
				w.Directory.completeRefusal(ctx, live, &event)
			}
			raw, _ := json.Marshal(event) // Plain structs always encode.
			now := sending{sha256.Sum256(raw), time.Now()}
			if last := sent[live.Ref()]; ctx.Err() == nil && (last.digest != now.digest || now.time.Sub(last.time) >= repeat) {
				sent[live.Ref()] = now
				w.Emit(event)
			}
		},
		Delete: func(live bundles.Object) {
			delete(sent, live.Ref())
			w.Emit(api.UnitEvent{Unit: describe(live), State: api.UnitDeleted})
		},
	}
}

// state returns what a unit's status proves. Its State is empty if that is nothing.
func state(live bundles.Object) api.UnitEvent {
	var event api.UnitEvent
	switch live.Text("kind") {
	case api.KindKustomization:
		event = kustomizationState(live)
	case api.KindHelmRelease:
		event = helmReleaseState(live)
	case api.KindApplication:
		event, _ = applicationState(live)
	}
	event.Denials = event.Denials[:min(len(event.Denials), maxListed)]
	event.Applied = event.Applied[:min(len(event.Applied), maxListed)]
	event.HeldBack = event.HeldBack[:min(len(event.HeldBack), maxListed)]
	return event
}
