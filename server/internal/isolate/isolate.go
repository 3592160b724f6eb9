// Package isolate renders untrusted commits, and builds policies, in a child process.
//
// The server may hold signing keys and tokens, and Go can stop neither a
// goroutine nor an allocation. So a [Renderer] or [Build] starts this program again,
// with none of the server's variables that could hold a secret, and with limits
// on its time and memory. A build that runs away costs that one child.
//
// The child runs as the server's user, so this is no defence against code that
// it could be made to run: the renderer's own rule is that nothing in a repository is executed.
package isolate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/routing"
)

// limits bound the child: the time of one call, and its memory.
type limits struct {
	Time   time.Duration
	Memory int64 // Bytes.
	// Stopped is the error for a child that ends before it answers. The hints say what to do about each limit.
	Stopped              error
	TimeHint, MemoryHint string
}

// ErrStopped marks a render that ended because its process did.
var ErrStopped = errors.New("the renderer was stopped")

// Renderer renders a series of commits in one child, so that each can reuse the
// builds of an earlier one. It is safe for concurrent use, and must be closed.
type Renderer struct {
	config routing.Render
	limits limits

	mu      sync.Mutex
	child   *child
	results map[weak.Pointer[render.Result]]*lease
}

// lease is a result that a child keeps, for as long as its copy here, or one of its objects, is in use.
type lease struct {
	child *child
	id    int
}

// New returns a renderer. It starts a child at first use, and another if that one is stopped.
func New(config routing.Render) *Renderer {
	const hint = "if the repository really needs more, raise render.%s in the routing file"
	return &Renderer{
		config: config, results: map[weak.Pointer[render.Result]]*lease{},
		limits: limits{
			Time: cmp.Or(time.Duration(config.TimeLimit), 5*time.Minute), Memory: int64(cmp.Or(config.MemoryLimitMiB, 2048)) << 20,
			Stopped: ErrStopped, TimeHint: fmt.Sprintf(hint, "timeLimit"), MemoryHint: fmt.Sprintf(hint, "memoryLimitMiB"),
		},
	}
}

// Close ends the child. The objects of earlier results can then no longer be located.
func (r *Renderer) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.child != nil {
		r.child.stop()
	}
}

// Commit is [render.Commit] in the child. Options.Previous must come from this renderer.
func (r *Renderer) Commit(ctx context.Context, dir, revision string, opts render.Options) (*render.Result, error) {
	c, previous, err := r.prepare(opts)
	if err != nil {
		return nil, err
	}
	opts.Previous = nil
	// The policy's authors do not decide what the server contacts.
	opts.Settings.Render.ChartRepositories, opts.Settings.Render.Bases = r.config.ChartRepositories, r.config.Bases
	opts.Settings.Render.Sources, opts.Settings.Render.Mirrors = r.config.Sources, nil
	opts.Origin = gitrepo.Remote{} // It holds the forge's token.
	request := RenderRequest{Dir: dir, Revision: revision}
	if previous != nil {
		request.Previous = previous.id
	}
	if request.Options, err = new(encoder).encode(&opts); err != nil {
		return nil, err
	}
	var reply RenderReply
	err = c.call(ctx, "Render", request, &reply)
	runtime.KeepAlive(previous)
	if err != nil {
		return nil, err
	}
	if reply.Fault != nil {
		c.stop() // A build that passed a limit may still be running.
		return nil, diag.WithHint(errors.New(reply.Fault.Message), reply.Fault.Hint)
	}
	held := &lease{child: c, id: reply.ID}
	runtime.AddCleanup(held, func(id int) { go c.release(id) }, held.id)
	result := new(render.Result)
	if err := decode(reply.Result, result, held.locate); err != nil {
		return nil, fmt.Errorf("read the renderer's answer: %w", err)
	}
	r.remember(result, held)
	return result, nil
}

// prepare returns a running child, and the lease of the previous result if that child holds it.
func (r *Renderer) prepare(opts render.Options) (_ *child, previous *lease, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.child == nil || r.child.ended() {
		if r.child, err = startWithHome(r.limits); err != nil {
			return nil, nil, fmt.Errorf("start the renderer: %w", err)
		}
	}
	if held := r.results[weak.Make(opts.Previous)]; held != nil && held.child == r.child {
		return r.child, held, nil
	}
	// Without Proposed, the previous result only saves time.
	if opts.Previous != nil && opts.Proposed {
		return nil, nil, fmt.Errorf("%w after it rendered the commit before the change", ErrStopped)
	}
	return r.child, nil, nil
}

func (r *Renderer) remember(result *render.Result, held *lease) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := weak.Make(result)
	r.results[key] = held
	runtime.AddCleanup(result, func(key weak.Pointer[render.Result]) {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.results, key)
	}, key)
}

// locate asks the child where a field was set. If the child is gone, the position is unknown.
func (l *lease) locate(locator int, path []string) (at diag.Position) {
	if l.child.call(context.Background(), "Locate", LocateRequest{Result: l.id, Locator: locator, Path: path}, &at) != nil {
		at = diag.Position{}
	}
	runtime.KeepAlive(l)
	return at
}
