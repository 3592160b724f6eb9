package isolate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/rpc"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/render/rendered"
)

// childVariable marks a process as the child, and gives its memory limit in bytes.
const childVariable = "REMIT_RENDER_CHILD"

// The child takes over before main, so that it works in any program that embeds the server.
func init() {
	limit, err := strconv.ParseInt(os.Getenv(childVariable), 10, 64)
	if err != nil || limit <= 0 {
		return
	}
	if err := serve(limit); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(1)
}

func serve(memory int64) error {
	debug.SetMemoryLimit(memory / 2)
	limit := uint64(memory) //nolint:gosec // It is positive.
	// This fails only under a lower limit, which then holds.
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: limit, Max: limit})
	server := rpc.NewServer()
	if err := server.Register(&Worker{held: map[int]heldResult{}}); err != nil {
		return err
	}
	requests, toServer := io.Pipe()
	go func() {
		_, _ = io.Copy(toServer, os.Stdin) // It ends when the parent does, however that ended.
		if home := os.Getenv("HOME"); strings.HasPrefix(filepath.Base(home), homePrefix) {
			_ = os.RemoveAll(home) // Nothing depends on it.
		}
		_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL) // The child leads a group that holds its git and helm.
		os.Exit(1)
	}()
	const replies = 3 // The first file after standard error.
	syscall.CloseOnExec(replies)
	server.ServeConn(pipes{requests, os.NewFile(replies, "replies")})
	return nil
}

// Worker is what the child serves. It and its messages are exported only because package rpc needs that.
type Worker struct {
	mu   sync.Mutex
	last int
	held map[int]heldResult
}

type heldResult struct {
	result   *render.Result
	locators []rendered.Locator
}

// RenderRequest asks for a commit. Previous is the ID of an earlier reply, or 0.
type RenderRequest struct {
	Dir, Revision string
	Options       []byte
	Previous      int
}

// RenderReply holds a result, or else a fault.
type RenderReply struct {
	ID     int
	Result []byte
	Fault  *struct{ Message, Hint string }
}

// LocateRequest calls one of a result's locators.
type LocateRequest struct {
	Result, Locator int
	Path            []string
}

func (w *Worker) get(id int) heldResult {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.held[id]
}

// Greet only answers.
func (*Worker) Greet(bool, *bool) error { return nil }

// Render renders a commit, and keeps the result until it is released.
func (w *Worker) Render(request RenderRequest, reply *RenderReply) error {
	var opts render.Options
	if err := decode(request.Options, &opts, nil); err != nil {
		return err
	}
	if opts.Previous = w.get(request.Previous).result; opts.Previous == nil && request.Previous != 0 {
		return errors.New("the previous result is gone")
	}
	result, err := render.Commit(context.Background(), request.Dir, request.Revision, opts)
	if err != nil {
		reply.Fault = &struct{ Message, Hint string }{err.Error(), diag.Hint(err)}
		return nil
	}
	var e encoder
	if reply.Result, err = e.encode(result); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.last++
	reply.ID, w.held[w.last] = w.last, heldResult{result, e.locators}
	return nil
}

// Locate gives the position of a field.
func (w *Worker) Locate(request LocateRequest, at *diag.Position) error {
	locators := w.get(request.Result).locators
	if request.Locator >= len(locators) {
		return errors.New("the result is gone")
	}
	*at = locators[request.Locator](request.Path...)
	return nil
}

// Release forgets a result.
func (w *Worker) Release(id int, _ *bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.held, id)
	return nil
}
