package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Command is a program to run. It inherits the environment, less the variables
// by which the developer's own Remit or git settings would reach it.
type Command struct {
	Path  string
	Args  []string
	Dir   string
	Env   []string // NAME=value.
	Stdin string
	// Unprivileged runs it as [Nobody] when the tests run as root, which Gitea and PostgreSQL refuse.
	Unprivileged bool
}

// Nobody is the user and group id of an unprivileged command under root.
const Nobody = 65534

// Program returns a command for a program on PATH.
func Program(t testing.TB, name string, args ...string) Command {
	t.Helper()
	return Command{Path: Tool(t, name), Args: args}
}

// Remit returns a command for remit, built from this checkout.
func Remit(t testing.TB, args ...string) Command {
	t.Helper()
	return Command{Path: RemitBinary(t), Args: args}
}

// In returns the command with a working directory.
func (c Command) In(dir string) Command {
	c.Dir = dir
	return c
}

// With returns the command with more NAME=value variables.
func (c Command) With(env ...string) Command {
	c.Env = slices.Concat(c.Env, env)
	return c
}

func (c Command) String() string {
	return filepath.Base(c.Path) + " " + strings.Join(c.Args, " ")
}

func (c Command) prepare(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Dir, cmd.Stdin, cmd.WaitDelay = c.Dir, strings.NewReader(c.Stdin), 10*time.Second
	inherited := slices.DeleteFunc(cmd.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "REMIT_") || strings.HasPrefix(setting, "GIT_")
	})
	// The user's own cache folder is no place for a test's files.
	cmd.Env = slices.Concat(inherited, []string{"REMIT_CACHE=off"}, c.Env)
	if c.Unprivileged && os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: Nobody, Gid: Nobody}}
	}
	return cmd
}

// UnprivilegedDir returns a temporary folder that an unprivileged command can reach and owns.
func UnprivilegedDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "remit-test-") // Only its owner can enter t.TempDir.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	if os.Geteuid() == 0 {
		if err := os.Chown(dir, Nobody, Nobody); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

func (r Result) String() string {
	return fmt.Sprintf("exit code %d\n--- stdout\n%s--- stderr\n%s", r.Code, r.Stdout, r.Stderr)
}

// Run runs the command to its end, whatever its exit code.
func (c Command) Run(t testing.TB) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := c.prepare(ctx)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); ctx.Err() != nil || (err != nil && !exited) {
		t.Fatalf("%s: %v\n%s%s", c, errors.Join(err, ctx.Err()), &stdout, &stderr)
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Expect runs the command, and fails the test unless it exits with the code.
func (c Command) Expect(t testing.TB, code int) Result {
	t.Helper()
	result := c.Run(t)
	if result.Code != code {
		t.Fatalf("%s: want exit code %d, got %s", c, code, result)
	}
	return result
}

// Process is a command that runs in the background.
type Process struct {
	name   string
	cmd    *exec.Cmd
	log    lockedBuffer
	exited chan struct{}
}

// Start starts the command, and stops it when the test ends.
func (c Command) Start(t testing.TB) *Process {
	t.Helper()
	p := &Process{name: filepath.Base(c.Path), cmd: c.prepare(context.Background()), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.log, &p.log
	if err := p.cmd.Start(); err != nil {
		t.Fatalf("%s: %v", c, err)
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // Stop reports the exit code.
	}()
	t.Cleanup(func() {
		p.Stop()
		if log := p.Log(); t.Failed() {
			t.Logf("end of the log of %s:\n%s", c, log[max(0, len(log)-8<<10):])
		}
	})
	return p
}

// Log returns what the process has written so far, on both streams.
func (p *Process) Log() string { return p.log.String() }

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// PeakBytes returns the most memory that a process held. Call it once the process has exited.
func (p *Process) PeakBytes() int64 {
	peak := p.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS == "linux" {
		return peak << 10
	}
	return peak
}

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Await is [Eventually], but fails at once if the process exits.
func (p *Process) Await(t testing.TB, what string, check func() error) {
	t.Helper()
	Eventually(t, what, func() error {
		t.Helper()
		if !p.Running() {
			t.Fatalf("%s ended (%v) during the wait for %s", p.name, p.cmd.ProcessState, what)
		}
		return check()
	})
}

// AwaitLog waits until the log holds the text.
func (p *Process) AwaitLog(t testing.TB, text string) {
	t.Helper()
	p.Await(t, fmt.Sprintf("%q in the log of %s", text, p.name), func() error {
		if !strings.Contains(p.Log(), text) {
			return errors.New("it is not there")
		}
		return nil
	})
}

// Stop sends SIGTERM and returns the exit code, which is -1 if the process had to be killed.
func (p *Process) Stop() int {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // Fails only if it has already exited.
	select {
	case <-p.exited:
	case <-time.After(30 * time.Second):
		p.Kill()
	}
	return p.cmd.ProcessState.ExitCode()
}

// Kill ends the process as a crash would.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // Fails only if it has already exited.
	<-p.exited
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
