package render

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render/bound"
	"github.com/remit/remit/internal/render/unit"
)

// Roots are rendered one at a time and in a fixed order, since one may make what the next reads.
// Parallel work only runs ahead of that: it fills the memo and the fetcher, and its objects are
// thrown away. So a result is the same however the goroutines were scheduled.

// workers is above the number of cores on a small machine, since much of the time goes to waiting for servers.
var workers = min(max(4, runtime.NumCPU()), 8)

// buildAhead builds next, and the other units of its kind that are waiting, in parallel.
func (x *expansion) buildAhead(ctx context.Context, next pending) error {
	kind := next.unit.Value.Ref().Kind
	if x.ahead[next.unit] || !slices.Contains([]string{"Kustomization", "HelmRelease", "Application"}, kind) && !x.fetches() {
		return nil
	}
	env := x.env
	env.Own, env.Capabilities = x.identity.knows, x.capabilities(x.apis)
	var scopes []scoped
	for _, p := range x.queue {
		if p.unit.Value.Ref().Kind == kind && !x.ahead[p.unit] && len(scopes)+x.units < maxUnits {
			x.ahead[p.unit], env.Home = true, p.cluster
			if kind == "Kustomization" {
				// Its build depends on little but its own fields, so a later pass finds it in the memo.
				id := identify(p.unit, "")
				if x.builtAhead[id] {
					continue
				}
				x.builtAhead[id] = true
			}
			peek := func(key unit.Key, required bool) []*Object { return x.index.peek(p.cluster, key, required) }
			scopes = append(scopes, scoped{unit.NewScope(env, p.unit, peek), p.render})
		}
	}
	x.files.written() // It is made at first use, which must not be in two builds at once.
	return x.inParallel(ctx, scopes)
}

// fetches reports whether a unit of any kind may wait for the network.
func (r *renderer) fetches() bool {
	listed := r.Settings.Render
	return len(listed.ChartRepositories)+len(listed.Bases)+len(listed.Sources) > 0
}

// buildEntriesAhead builds the charts and kustomizations among entries in parallel.
func (r *renderer) buildEntriesAhead(ctx context.Context, entries []*entry) error {
	var scopes []scoped
	for _, e := range entries {
		if e.trial == nil && e.kind != plainFiles {
			env, marker := r.entryScope(e)
			env.Home, env.Capabilities = e.cluster, r.capabilities(newCustomAPIs())
			scopes = append(scopes, scoped{unit.NewScope(env, marker, nil), e.render})
		}
	}
	return r.inParallel(ctx, scopes)
}

// scoped is a unit that is ready to be rendered.
type scoped struct {
	*unit.Scope
	render func(context.Context, *unit.Scope) error
}

// inParallel renders each unit within the limits. A unit's error shows again when its turn comes.
func (r *renderer) inParallel(ctx context.Context, scopes []scoped) error {
	if len(scopes) < 2 {
		return nil
	}
	var mu sync.Mutex
	done := -1
	advance := func() {
		mu.Lock()
		defer mu.Unlock()
		if done++; r.Progress != nil {
			r.Progress(done, len(scopes))
		}
	}
	advance()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for _, s := range scopes {
		s.Ahead = true
		group.Go(func() error {
			defer advance()
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			_, err := bound.Run(ctx, r.Limits, func(ctx context.Context) (struct{}, error) {
				err := s.render(ctx, s.Scope)
				if len(s.Gaps) > 0 {
					s.Unit.Locate() // A gap is reported at its unit, and finding that for the first time is slow.
				}
				return struct{}{}, err
			})
			if errors.Is(err, bound.ErrRunaway) {
				return Failure{Fault: diag.AsFault(err), Unit: s.Unit.Value.Ref()}
			}
			return nil
		})
	}
	return group.Wait()
}
