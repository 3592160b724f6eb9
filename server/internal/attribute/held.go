package attribute

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/gitrepo"
)

const (
	// maxHeldCommits is how many of the newest unapplied commits are looked at in one go.
	maxHeldCommits = 100
	rememberedHeld = 10_000
)

// Backlog finds the merged pull requests that Flux Kustomizations have not applied. It remembers
// what each commit changes, because a unit may stay refused for days. It is not safe for concurrent use.
type Backlog struct {
	commits *lru.Cache[unitCommit, *unitChange]
}

type unitCommit struct{ repository, cluster, unit, path, commit string }

// unitChange is what one commit does to one unit.
type unitChange struct {
	// written and removed are the objects that differ from the commit before.
	written, removed []bundles.ObjectRef
	// first says that the unit had no objects before.
	first bool
	pull  int
}

// NewBacklog returns an empty one.
func NewBacklog() *Backlog {
	commits, _ := lru.New[unitCommit, *unitChange](rememberedHeld) // It fails for a size below 1.
	return &Backlog{commits: commits}
}

// Holds lists the pull requests that change what a unit applies, and that it has not applied. The event is the
// unit's last, in which it is either refused itself or waiting for the unit refused. Only Flux's Kustomizations
// count: Helm and Argo CD apply a part of a refused change, and their status does not say which.
func (b *Backlog) Holds(ctx context.Context, q *Inquiry, cluster string, event api.Event, refused api.Unit) (holds []api.Hold, err error) {
	unit := event.Unit.Unit
	h, err := q.unapplied(ctx, event, refused)
	if h == nil || err != nil {
		return nil, ignoreStray(err)
	}
	end := h.index(h.Applied.Commit)
	if h.Applied.Name == "" {
		end = len(h.commits) // The unit has never been applied.
	}
	for i := range min(end, maxHeldCommits, len(h.commits)-1) {
		change, err := b.change(ctx, h, cluster, unit, i)
		if err != nil {
			return holds, err
		}
		if change.heldBy(*event.Unit) {
			if change.pull == 0 {
				landed, err := h.landing(ctx, i)
				if err != nil {
					return holds, err
				}
				change.pull = cmp.Or(landed.Pull, &api.PullRequest{}).Number
			}
			if change.pull != 0 && !slices.ContainsFunc(holds, func(other api.Hold) bool { return other.Pull == change.pull }) {
				name := api.Unit{Kind: unit.Kind, Namespace: unit.Namespace, Name: unit.Name}
				holds = append(holds, api.Hold{Repository: h.repository.id, Pull: change.pull, Commit: h.commits[i], Cluster: cluster, Unit: name})
			}
		}
		if change.first {
			break
		}
	}
	return holds, nil
}

func ignoreStray(err error) error {
	if errors.Is(err, errStray) || errors.Is(err, gitrepo.ErrNoSuchCommit) {
		return nil
	}
	return err
}

// unapplied returns a unit's history from the newest commit that it should have applied, or nil if that is not known.
func (q *Inquiry) unapplied(ctx context.Context, event api.Event, refused api.Unit) (*history, error) {
	unit := event.Unit.Unit
	if unit.Kind != api.KindKustomization || len(unit.Sources) == 0 {
		return nil, nil
	}
	from := source{UnitSource: unit.Sources[0], repository: q.repositoryOf(unit), unit: &unit}
	if from.repository == nil {
		return nil, nil
	}
	if event.Unit.State == api.UnitWaiting {
		// A unit that waits attempts nothing, so its status does not name the newest commit.
		branch := branchIn(from.Applied)
		if from.Attempted = (api.SourceRevision{}); q.repositoryOf(refused) == from.repository && (branch == "" || branch == branchIn(refused.Sources[0].Attempted)) {
			from.Attempted = refused.Sources[0].Attempted
		} else if branch != "" {
			from.Attempted = api.SourceRevision{Name: from.Applied.Name, Commit: "refs/heads/" + branch}
		}
	}
	if from.Attempted.Commit == "" {
		return nil, nil
	}
	enforced, err := q.policy(ctx, event.Policy)
	if err != nil {
		return nil, err
	}
	return q.history(ctx, from, enforced)
}

func branchIn(revision api.SourceRevision) string {
	branch, _, _ := strings.Cut(strings.TrimPrefix(revision.Name, "refs/heads/"), "@sha")
	return branch
}

func (b *Backlog) change(ctx context.Context, h *history, cluster string, unit api.Unit, i int) (*unitChange, error) {
	key := unitCommit{h.repository.id, cluster, unit.String(), h.Path, h.commits[i]}
	if known, ok := b.commits.Get(key); ok {
		return known, nil
	}
	after, err1 := h.at(ctx, i)
	before, err2 := h.at(ctx, i+1)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	now, then := after.objectsOf(cluster, unit, h.Path), before.objectsOf(cluster, unit, h.Path)
	change := &unitChange{first: len(then) == 0 && len(before.Failures) == 0}
	for key, object := range now {
		if old := then[key]; old == nil || !reflect.DeepEqual(old.Value, object.Value) {
			change.written = append(change.written, object.Value.Ref())
		}
	}
	for key, old := range then {
		if now[key] == nil {
			change.removed = append(change.removed, old.Value.Ref())
		}
	}
	b.commits.Add(key, change)
	return change, nil
}

// objectsOf returns what a Kustomization applies itself, without what its children do.
func (s *snapshot) objectsOf(cluster string, unit api.Unit, path string) map[objectKey]*placed {
	objects := map[objectKey]*placed{}
	for key, p := range s.byKey {
		inPath := path == "." || strings.HasPrefix(key.root+"/", path+"/")
		declared := key.unit.Kind == unit.Kind && key.unit.Name == unit.Name && p.Root.Path == path
		// The repository need not hold the Kustomization that applies it.
		if declared || key.unit.Kind == "" && inPath {
			objects[key] = p
		}
	}
	// Several clusters may build one path, each with patches and variables of its own.
	own := maps.Clone(objects)
	maps.DeleteFunc(own, func(key objectKey, _ *placed) bool { return key.cluster != cluster })
	if len(own) > 0 {
		return own
	}
	return objects
}

// heldBy reports whether a part of the change is certain not to have been applied in the unit's last attempt.
func (c *unitChange) heldBy(last api.UnitEvent) bool {
	switch {
	case last.State == api.UnitWaiting:
		return len(c.written)+len(c.removed) > 0
	case last.Reason == "PruneFailed": // Everything was written, and any other deletion may have gone through.
		return false
	case len(c.removed) > 0:
		return true
	}
	refusedEarly := slices.ContainsFunc(last.Denials, func(d api.UnitDenial) bool { return appliedFirst(d.Object) })
	return slices.ContainsFunc(c.written, func(object bundles.ObjectRef) bool {
		applied := slices.ContainsFunc(last.Applied, func(other bundles.ObjectRef) bool { return other.String() == object.String() })
		return !applied && (refusedEarly || !appliedFirst(object))
	})
}

// appliedFirst reports whether Flux applies an object in a stage before the rest, which a later refusal does not undo.
func appliedFirst(object bundles.ObjectRef) bool {
	return slices.Contains([]string{"CustomResourceDefinition", "Namespace", "ClusterRole"}, object.Kind) || strings.HasSuffix(object.Kind, "Class")
}

// AppliedWith returns the commit that a unit last applied if that includes the held one, and otherwise "".
func (q *Inquiry) AppliedWith(ctx context.Context, unit api.Unit, hold api.Hold) (string, error) {
	r := q.repositoryOf(unit)
	if r == nil || r.id != hold.Repository || unit.Sources[0].Applied.Commit == "" {
		return "", nil
	}
	git, err := q.fetched(ctx, r)
	if err != nil {
		return "", err
	}
	applied, err := git.Resolve(ctx, unit.Sources[0].Applied.Commit)
	if err != nil || !git.Contains(ctx, applied, hold.Commit) {
		return "", cmp.Or(ignoreStray(err), ctx.Err())
	}
	return applied, nil
}
