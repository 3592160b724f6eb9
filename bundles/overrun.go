package bundles

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/remit/remit/bundles/internal/engine"
)

// maxOverruns lets a rule run out of time on an odd object or two, and still judge the others.
const maxOverruns = 3

// ForOneBatch returns a bundle for reviewing many objects in one go. Once a rule has run out of
// time on three of them, it is not run on the rest, and each of those gets a finding marked Failed.
// The bundle never tries that rule again, so do not keep it beyond the batch.
func (b *Bundle) ForOneBatch() *Bundle {
	batch := b.withRules(b.rules)
	batch.overruns = &overruns{objects: map[overrunClass][]ObjectRef{}}
	return batch
}

// overruns holds the objects on which rules ran out of time.
type overruns struct {
	mu      sync.RWMutex
	objects map[overrunClass][]ObjectRef
}

// overrunClass is all that decides what follows from a rule's failure. Overruns count only within
// a class, so those that are exempt or only warn never lead to a refusal of another object.
type overrunClass struct {
	rule            *rule
	stage           Stage
	enforcement     Enforcement
	exempt, unknown bool
}

// evaluate runs a rule, unless this batch has given up on it.
func (b *Bundle) evaluate(ctx context.Context, call engine.Call, v *view, class overrunClass) ([]engine.Violation, error) {
	o := b.overruns
	if o == nil {
		return b.engine.Eval(ctx, call)
	}
	_, class.exempt = v.exemption(class.rule)
	o.mu.RLock()
	earlier := o.objects[class]
	o.mu.RUnlock()
	if len(earlier) >= maxOverruns {
		return nil, fmt.Errorf("it was %w, after running out of time on %d other objects, such as %v", errNotRun, maxOverruns, earlier[0])
	}
	violations, err := b.engine.Eval(ctx, call)
	if errors.Is(err, engine.ErrOverrun) {
		o.mu.Lock()
		defer o.mu.Unlock()
		if !slices.Contains(o.objects[class], v.Ref) || v.Ref.Name == "" {
			o.objects[class] = append(o.objects[class], v.Ref)
		}
	}
	return violations, err
}

var errNotRun = errors.New("not run")
