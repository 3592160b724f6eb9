package isolate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
)

// homePrefix starts the name of the folder that is the child's home, and holds its temporary files.
const homePrefix = "remit-render-"

// inherited are the only variables that the child gets from the server.
var inherited = []string{
	"PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO", "REMIT_CREDENTIALS_FILE", "REMIT_MIRRORS",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
}

func environment(home string, limits limits) []string {
	env := []string{fmt.Sprint(childVariable, "=", limits.Memory), "HOME=" + home, "TMPDIR=" + home}
	for _, name := range inherited {
		// An address with an @ in it holds a password.
		if value, set := os.LookupEnv(name); set && (name == "PATH" || !strings.Contains(value, "@")) {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// child is a running copy of this program that serves [Worker].
type child struct {
	limits  limits
	process *os.Process
	client  *rpc.Client
	done    chan struct{}
	stderr  firstBytes // It may be read once done is closed.
}

// pipes joins one end of each of two pipes into a connection.
type pipes struct {
	io.ReadCloser
	io.WriteCloser
}

func (p pipes) Close() error { return errors.Join(p.WriteCloser.Close(), p.ReadCloser.Close()) }

// program names the running program. On Linux it does so even after an upgrade has replaced its file.
var program = func() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

// startWithHome starts a child that has an empty folder of its own.
func startWithHome(limits limits) (*child, error) {
	home, err := os.MkdirTemp("", homePrefix)
	if err != nil {
		return nil, err
	}
	c, err := startChild(limits, home)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(home))
	}
	return c, nil
}

// startChild removes home, which may be "", when the child has ended.
func startChild(limits limits, home string) (*child, error) {
	path, err := program()
	if err != nil {
		return nil, err
	}
	// Replies do not come by standard output, where an embedding program may print as it starts.
	replies, childsEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childsEnd.Close()
	c := &child{limits: limits, done: make(chan struct{})}
	cmd := &exec.Cmd{
		Path: path, Args: []string{"remit-child"}, Env: environment(home, limits), Stderr: &c.stderr, ExtraFiles: []*os.File{childsEnd},
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true}, WaitDelay: time.Second,
	}
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, replies.Close())
	}
	c.process, c.client = cmd.Process, rpc.NewClient(pipes{replies, stdin})
	go func() {
		defer close(c.done)
		_ = cmd.Wait() // Its standard error says more than its status.
		c.killGroup()
		_, _ = replies.Close(), os.RemoveAll(home) // Nothing depends on either.
	}()
	return c, nil
}

// greet fails unless the child has come as far as serving [Worker].
func (c *child) greet(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return c.call(ctx, "Greet", true, new(bool))
}

// killGroup ends the child along with any git or helm that it started.
func (c *child) killGroup() {
	_ = syscall.Kill(-c.process.Pid, syscall.SIGKILL) // It fails if they have all ended.
}

func (c *child) ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *child) stop() {
	if !c.ended() {
		c.killGroup()
	}
	<-c.done
}

// call runs a method of [Worker], and stops the child unless it answers in time.
func (c *child) call(ctx context.Context, method string, request, reply any) error {
	late := diag.WithHint(fmt.Errorf("%w at its time limit of %s", c.limits.Stopped, c.limits.Time), c.limits.TimeHint)
	ctx, cancel := context.WithTimeoutCause(ctx, c.limits.Time, late)
	defer cancel()
	defer context.AfterFunc(ctx, c.stop)()
	err := c.client.Call("Worker."+method, request, reply)
	if err == nil {
		return nil
	}
	c.stop()
	said := string(c.stderr)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case strings.Contains(said, "out of memory") || strings.Contains(said, "cannot allocate memory"):
		return diag.WithHint(fmt.Errorf("%w at its memory limit of %d MiB", c.limits.Stopped, c.limits.Memory>>20), c.limits.MemoryHint)
	case said != "":
		return fmt.Errorf("%w: %s", c.limits.Stopped, forge.Shorten(said, 200))
	}
	return fmt.Errorf("%w: %w", c.limits.Stopped, err)
}

func (c *child) release(id int) {
	_ = c.client.Call("Worker.Release", id, new(bool)) // A child that has ended holds nothing.
}

// firstBytes keeps the start of what is written to it, which is where Go says why it crashed.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	const room = 4 << 10
	*b = append(*b, p[:min(len(p), room-len(*b))]...)
	return len(p), nil
}
