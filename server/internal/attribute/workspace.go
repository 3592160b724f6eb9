package attribute

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/server/internal/isolate"
)

// Workspace is where a refused object can be corrected: the branch that describes it, as it is now.
type Workspace struct {
	Git         *gitrepo.Repo
	Branch, Tip string
	// Bundle is the release that refused the object, and Cluster the name under which it did.
	Bundle  *bundles.Bundle
	Cluster string
	// Object is as the refused commit had it.
	Object *render.Object
	// Options render the repository as the search for the cause did.
	Options render.Options
	// Renderer is the inquiry's own.
	Renderer *isolate.Renderer
}

// ErrNoWorkspace says that the server cannot render and judge a denial's object, however often it tries.
var ErrNoWorkspace = errors.New("the server cannot run the rule on the object in git")

// Workspace fetches the repository of a denial that is still open.
func (q *Inquiry) Workspace(ctx context.Context, d api.Denial) (*Workspace, error) {
	s := d.Sightings[max(0, slices.IndexFunc(d.Sightings, func(s api.Sighting) bool { return s.Ended == nil }))]
	enforced, err := q.policy(ctx, s.Policy)
	if err != nil {
		return nil, err
	}
	if d.DeniedBy != api.DeniedByRemit || enforced.bundle == nil {
		return nil, ErrNoWorkspace
	}
	t, err := q.pickUp(ctx, d.Object, s, enforced, &Answer{})
	if errors.Is(err, errStray) || err == nil && (t == nil || t.repository.id != d.Attribution.Repository) {
		return nil, ErrNoWorkspace
	}
	if err != nil {
		return nil, err
	}
	tip, err := t.git.Resolve(ctx, "refs/heads/"+t.branch)
	if err != nil {
		return nil, err
	}
	return &Workspace{Git: t.git.Repo, Branch: t.branch, Tip: tip, Bundle: enforced.bundle, Cluster: s.Cluster, Object: t.object.Object, Options: t.renderOptions(), Renderer: q.renderer}, nil
}

// Mirror fetches a repository, named as in [api.Attribution].
func (q *Inquiry) Mirror(ctx context.Context, id string) (*gitrepo.Repo, error) {
	if q.byID[id] == nil {
		return nil, fmt.Errorf("the routing file no longer names %s", id)
	}
	git, err := q.fetched(ctx, q.byID[id])
	return git.Repo, err
}
