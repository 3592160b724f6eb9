package attribute

import (
	"context"
	"reflect"
	"slices"

	"github.com/remit/remit/bundles"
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
	}
	return t.unchanged(ctx, deniedBy, path)
}

// unchanged explains the refusal of an object that is the same in git as at the commit that the unit calls applied.
func (t *trail) unchanged(ctx context.Context, deniedBy string, path []string) error {
	n, err := t.unchangedFor(ctx, len(t.commits), path)
	if err != nil {
		return err
	}
	bySettings, err := t.changesSettings(ctx, n-1)
	switch {
	case err != nil:
		return err
	case bySettings && t.Sighting.Unit.SettingsChanged && t.object.Knows(path...):
		return t.blame(ctx, n-1, "This commit changed the object through the unit's own settings, which reached the unit after it had recorded the commit as applied.")
	case bySettings:
		return t.suspect(ctx, "This commit last changed the object, through the unit's own settings. A unit can record a commit as applied before those reach it.", n-1)
	case !t.object.Knows():
		return t.suspect(ctx, "The object has not changed in git, but a part of it comes from elsewhere, such as a variable from a Secret. That value or the policy may have changed.")
	case deniedBy == api.DeniedByRemit && t.policy.bundle != nil:
		return t.suspect(ctx, "The object in git passes the rule, and has not changed. The rule may depend on something that is only in the cluster.")
	case deniedBy == api.DeniedByRemit:
		return t.suspect(ctx, "The object has not changed since it was last applied. This server does not hold the release that refused it, so it cannot tell whether that is the cause.")
	case t.Sighting.Unit.SettingsChanged:
		return t.suspect(ctx, "The object has not changed in this repository, but the unit's patches or variables have changed elsewhere.")
	}
	return t.suspect(ctx, "The object has not changed since it was last applied, so the gate's policy has, or something else that the gate reads.")
}

// byTemplate follows another gate's refusal of a workload's Pods, among the changes to the Pod template that have not had a Pod admitted.
func (t *trail) byTemplate(ctx context.Context) error {
	_, path, _ := bundles.PodTemplate(t.object.Value)
	if err := t.place(ctx, path); err != nil {
		return err
	}
	var changes []int
	for i := 0; t.Admitted != (api.PodsAdmitted{}) && i < len(t.commits) && len(changes) < maxSuspects; {
		template, err := t.formAt(ctx, i, t.object, t.sameSpec)
		if err != nil {
			return err
		}
		if template.placed == nil {
			break
		}
		n, err := runLength(len(t.commits)-i, walkedCommits, func(back int) (bool, error) {
			then, err := t.formAt(ctx, i+back, t.object, t.sameSpec)
			return same(then.placed, template.placed, path), err
		})
		if err != nil {
			return err
		}
		i += n
		l, err := t.landing(ctx, i-1)
		if err != nil {
			return err
		}
		if !l.time.After(t.Admitted.Template) {
			break
		}
		changes = slices.Insert(changes, 0, i-1)
	}
	switch len(changes) {
	case 0:
		return t.lastChange(ctx, path)
	case 1:
		return t.blame(ctx, changes[0], "This commit brought the Pod template, and the cluster has admitted no Pod of it.")
	}
	return t.suspect(ctx, "Each of these commits changes the Pod template, and Remit cannot run the rule to tell them apart.", changes...)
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
