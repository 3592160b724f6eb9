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

func startChild(limits limits) (*child, error) {
	// On Linux this names the running program even after an upgrade has replaced its file.
	program, err := "/proc/self/exe", error(nil)
	if runtime.GOOS != "linux" {
		if program, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	home, err := os.MkdirTemp("", homePrefix)
	if err != nil {
		return nil, err
	}
	c := &child{limits: limits, done: make(chan struct{})}
	cmd := &exec.Cmd{
		Path: program, Args: []string{"remit-render"}, Env: environment(home, limits), Stderr: &c.stderr,
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true}, WaitDelay: time.Second,
	}
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err = errors.Join(inErr, outErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(home))
	}
	c.process, c.client = cmd.Process, rpc.NewClient(pipes{stdout, stdin})
	go func() {
		defer close(c.done)
		_ = cmd.Wait() // Its standard error says more than its status.
		c.killGroup()
		_ = os.RemoveAll(home) // Nothing depends on it.
	}()
	return c, nil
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
	const hint = "if the repository really needs more, raise render.%s in the routing file"
	late := diag.WithHint(fmt.Errorf("%w at its time limit of %s", ErrStopped, c.limits.Time), fmt.Sprintf(hint, "timeLimit"))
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
		return diag.WithHint(fmt.Errorf("%w at its memory limit of %d MiB", ErrStopped, c.limits.Memory>>20), fmt.Sprintf(hint, "memoryLimitMiB"))
	case said != "":
		return fmt.Errorf("%w: %s", ErrStopped, forge.Shorten(said, 200))
	}
	return fmt.Errorf("%w: %w", ErrStopped, err)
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
