package attribute

import (
	"cmp"
	"context"
	"reflect"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/workload"
)

// A unit's settings are its own spec and the variables that it reads. Its parent applies them, and
// may do so after the unit has built the same commit with the old ones and recorded it as applied.

// settings returns the settings of the unit that renders the object, as far as the repository has them.
func (p *placed) settings() (all []bundles.Object) {
	if p == nil || p.Root == nil {
		return nil
	}
	lookUp := func(kind, namespace, name string) bundles.Object {
		for _, other := range p.in.objects[kind] {
			if other.cluster == p.cluster && other.key.name == name && cmp.Or(other.key.namespace, namespace) == namespace {
				return other.Value
			}
		}
		return nil
	}
	ref := p.Root.Unit
	unit := lookUp(ref.Kind, ref.Namespace, ref.Name)
	if unit == nil {
		return nil
	}
	all = append(all, bundles.Object{"spec": unit["spec"]})
	for _, from := range workload.Items(unit, "spec", "postBuild", "substituteFrom") {
		all = append(all, lookUp(from.Text("kind"), ref.Namespace, from.Text("name")))
	}
	return all
}

func sameSettings(a, b *placed) bool { return reflect.DeepEqual(a.settings(), b.settings()) }

// changesSettings reports whether the commit at a place changed the settings of a unit that it did not add.
func (t *trail) changesSettings(ctx context.Context, i int) (bool, error) {
	if i+1 >= len(t.commits) {
		return false, nil
	}
	after, err := t.formAt(ctx, i, t.object, t.sameSpec)
	if err != nil {
		return false, err
	}
	before, err := t.formAt(ctx, i+1, t.object, t.sameSpec)
	return before.settings() != nil && !sameSettings(before.placed, after.placed), err
}

// lastSettingsChange gives the newest place, from one on, at which the settings changed, or -1 if there is none nearby.
func (t *trail) lastSettingsChange(ctx context.Context, from int) (int, error) {
	if t.object.settings() == nil {
		return -1, nil
	}
	for i := from; i < min(from+walkedCommits, len(t.commits)); i++ {
		if changed, err := t.changesSettings(ctx, i); changed || err != nil {
			return i, err
		}
	}
	return -1, nil
}

// ranAhead reports whether the unit's status shows that it recorded a commit before it had that
// commit's settings. A value from outside git could explain the same status.
func (t *trail) ranAhead() bool { return t.Sighting.Unit.SettingsChanged && t.object.Knows() }
