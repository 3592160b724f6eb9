package attribute

import (
	"context"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
)

// removal is where an object left a unit's manifests, after which the reconciler tries to prune it.
type removal struct {
	*history
	// last is the object as git last described it.
	last *placed
	// absent counts the newest commits that lack it.
	absent int
}

// findRemoval looks in each of the unit's repositories. It returns nil if none has dropped the object.
func (q *Inquiry) findRemoval(ctx context.Context, object bundles.ObjectRef, s api.Sighting, enforced policy) (*removal, error) {
	for _, from := range q.sources(s.Unit) {
		h, err := q.history(ctx, from, enforced)
		if err != nil {
			return nil, err
		}
		found := map[int]*placed{}
		lacks := func(i int) (bool, error) {
			then, err := h.at(ctx, i)
			if err == nil {
				found[i] = then.find(object, s.Cluster, s.Unit, from)
			}
			return found[i] == nil, err
		}
		// The applied commit, if it has the object, keeps a long search from stepping over the object's whole life.
		limit := len(h.commits)
		if applied := h.index(from.Applied.Commit); applied > 0 {
			if lacking, err := lacks(applied); err == nil && !lacking {
				limit = applied + 1
			}
		}
		absent, err := runLength(limit, walkedCommits, lacks)
		if err != nil {
			return nil, err
		}
		if absent > 0 && absent < limit {
			return &removal{history: h, last: found[absent], absent: absent}, nil
		}
	}
	return nil, nil
}

func (r *removal) blame(ctx context.Context, s api.Sighting, answer *Answer) error {
	t := r.trail(s, r.last, answer)
	answer.Removed = true
	if err := t.place(ctx, nil); err != nil {
		return err
	}
	// An object is also missing from a commit that does not build, and the reconciler prunes nothing then.
	unrendered := 0
	for ; unrendered < min(r.absent-1, maxSuspects); unrendered++ {
		then, err := r.at(ctx, r.absent-1-unrendered)
		if err != nil {
			return err
		}
		if !then.failsBeyond(r.last.in) {
			break
		}
	}
	return t.blameOldest(ctx, r.absent, unrendered, "This commit took the object out of what the reconciler applies, so the reconciler tries to delete it.")
}
