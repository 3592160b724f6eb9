package attribute

import (
	"context"
	"reflect"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/workload"
)

// byChanges follows a violation that the server cannot reproduce, such as one of another
// gate's rule. All that it can see is which commits changed the object, or the field if the gate names one.
func (t *trail) byChanges(ctx context.Context, deniedBy string) error {
	path := t.Violations[0].Path
	if err := t.place(ctx, path); err != nil {
		return err
	}
	applied := t.applied()
	if applied < 0 {
		return t.lastChange(ctx, path)
	}
	changes, err := t.changes(ctx, applied, path)
	switch {
	case err != nil:
		return err
	case len(changes) == 1:
		return t.blame(ctx, changes[0], "This is the only commit since the last one applied that changes the object.")
	case len(changes) > 1:
		return t.suspect(ctx, "Each of these commits changes the object, and Remit cannot run the rule to tell them apart.", changes...)
	case deniedBy == api.DeniedByRemit && t.policy.bundle != nil:
		return t.suspect(ctx, "The object in git passes the rule, and has not changed. The rule may depend on something that is only in the cluster.")
	}
	t.answer.Cause, t.answer.Explanation = api.CausePolicy, "The object has not changed since it was last applied, so the gate's policy has, and no author is at fault."
	return nil
}

// lastChange serves where no commit is known to have been applied.
func (t *trail) lastChange(ctx context.Context, path []string) error {
	n, err := t.unchangedFor(ctx, len(t.commits), path)
	if err != nil {
		return err
	}
	var before form
	if n < len(t.commits) {
		if before, err = t.formAt(ctx, n, t.object, t.sameSpec); err != nil {
			return err
		}
	}
	if before.placed == nil && !before.hidden && t.Kind == api.SightingApply && t.neverApplied() {
		return t.blame(ctx, n-1, "This commit added the object, which has never been applied.")
	}
	return t.suspect(ctx, "This is the last commit that changed the object. Remit cannot run the rule to tell whether it passed before.", n-1)
}

func (t *trail) neverApplied() bool {
	for _, s := range t.Sighting.Unit.Sources {
		if s.Applied.Name != "" {
			return false
		}
	}
	return true
}

// unchangedFor counts the newest commits, of n, that render the object as the newest does.
func (t *trail) unchangedFor(ctx context.Context, n int, path []string) (int, error) {
	return runLength(n, walkedCommits, func(i int) (bool, error) {
		then, err := t.formAt(ctx, i, t.object, t.sameSpec)
		return same(then.placed, t.object, path), err
	})
}

// changes lists, oldest first, the places before n at which the object differs from the commit before.
func (t *trail) changes(ctx context.Context, n int, path []string) (places []int, err error) {
	before, err := t.formAt(ctx, n, t.object, t.sameSpec)
	for i := n - 1; i >= 0 && err == nil && len(places) <= maxSuspects; i-- {
		var after form
		if after, err = t.formAt(ctx, i, t.object, t.sameSpec); !same(before.placed, after.placed, path) {
			places = append(places, i)
		}
		before = after
	}
	return places, err
}

func (t *trail) sameSpec(p *placed) bool {
	return p.Value["spec"] != nil && reflect.DeepEqual(p.Value["spec"], t.object.Value["spec"])
}

func same(a, b *placed, path []string) bool {
	if a == nil || b == nil {
		return a == b
	}
	return reflect.DeepEqual(workload.At(a.Value, path...), workload.At(b.Value, path...))
}
