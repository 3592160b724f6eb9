// Package gitrepo runs the git program on repositories whose content is not trusted.
//
// [Open] uses a repository that is already on disk, and [Mirror] keeps a copy
// of a remote one. Git never prompts, runs no hook or transport helper, reads
// no name as an option, and has its time and output bounded. Errors never show
// a password or token.
package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/diag"
)

// The limits on one run of git.
const (
	MaxOutputBytes = 256 << 20
	timeLimit      = 10 * time.Minute
	maxStderrBytes = 4 << 10
)

// Repo is a git repository, bare or not. It is safe for concurrent use.
type Repo struct {
	dir    string
	remote Remote
	// index is a file to use in place of the repository's own index.
	index string
}

// Open returns the repository that holds dir. Whether there is one shows at first use.
func Open(dir string) *Repo { return &Repo{dir: dir} }

// Dir returns the directory in which git runs.
func (r *Repo) Dir() string { return r.dir }

// Error is a run of git that ended with a status other than 0.
type Error struct {
	Command  string
	ExitCode int
	Stderr   string
}

func (e *Error) Error() string {
	return fmt.Sprintf("git %s: %s", e.Command, cmp.Or(e.Stderr, fmt.Sprintf("exit status %d", e.ExitCode)))
}

// Run runs git and returns its standard output. Put "--end-of-options" or "--"
// before any argument that came from outside.
func (r *Repo) Run(ctx context.Context, args ...string) ([]byte, error) {
	return r.RunWithInput(ctx, nil, args...)
}

// RunWithInput is [Repo.Run] with a standard input.
func (r *Repo) RunWithInput(ctx context.Context, stdin io.Reader, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	cmd := r.Command(ctx, args...)
	stdout, stderr := &capped{limit: MaxOutputBytes, full: cancel}, &capped{limit: maxStderrBytes}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr

	err := cmd.Run()
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case stdout.dropped:
		return nil, fmt.Errorf("git %s: output is over %d MiB", args[0], MaxOutputBytes>>20)
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return stdout.kept.Bytes(), nil
	case errors.Is(err, exec.ErrNotFound):
		return nil, diag.WithHint(errors.New("the git program was not found"), "install git and put it on PATH")
	case ctx.Err() != nil:
		return nil, fmt.Errorf("git %s: %w", args[0], context.Cause(ctx))
	case exited:
		said := strings.Join(strings.Fields(r.remote.redact(stderr.kept.String())), " ")
		return nil, &Error{Command: args[0], ExitCode: exit.ExitCode(), Stderr: said}
	}
	return nil, fmt.Errorf("git %s: %w", args[0], err)
}

// Command prepares a run of git for a caller that talks to it through pipes. It has no limit on time or output.
func (r *Repo) Command(ctx context.Context, args ...string) *exec.Cmd {
	safe := []string{
		"-C", r.dir, "--literal-pathspecs", "--no-replace-objects", "-c", "core.hooksPath=" + os.DevNull,
		"-c", "core.fsmonitor=false", "-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false",
	}
	cmd := exec.CommandContext(ctx, "git", append(safe, args...)...)
	cmd.Env = append(environment(), r.remote.environment()...)
	if r.index != "" {
		cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+r.index)
	}
	cmd.WaitDelay = time.Second // A child such as ssh may hold the pipes open.
	return cmd
}

// environment keeps the user's settings, such as credentials and proxies, but
// not those by which a calling hook would point git at another repository.
func environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{
			"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE", "GIT_PREFIX",
			"GIT_EXTERNAL_DIFF",
		}, name)
	})
	return append(env, "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "GIT_ALLOW_PROTOCOL=file:git:http:https:ssh", "LC_ALL=C")
}

// capped keeps the start of what is written to it.
type capped struct {
	kept    bytes.Buffer
	limit   int
	dropped bool
	full    func()
}

func (c *capped) Write(p []byte) (int, error) {
	room := c.limit - c.kept.Len()
	c.kept.Write(p[:min(len(p), room)])
	if len(p) > room {
		c.dropped = true
		if c.full != nil {
			c.full()
		}
	}
	return len(p), nil
}

// Resolve returns the full id of the commit that a branch, tag or id names.
func (r *Repo) Resolve(ctx context.Context, revision string) (string, error) {
	out, err := r.Run(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	if failed, ok := errors.AsType[*Error](err); ok && failed.ExitCode == 1 {
		return "", fmt.Errorf("%w: %q", ErrNoSuchCommit, revision)
	}
	return strings.TrimSpace(string(out)), err
}

// ErrNoSuchCommit is returned for a revision that the repository does not have.
var ErrNoSuchCommit = errors.New("no such commit")

// CleanHead returns the commit that describes the directory's files, or "" if
// there is none: it is outside a repository, untracked, or has changes.
// Given paths, it looks for changes under those alone.
func (r *Repo) CleanHead(ctx context.Context, paths ...string) string {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	if changes, err := r.Run(ctx, append([]string{"status", "--porcelain", "--untracked-files=normal", "--"}, paths...)...); err != nil || len(changes) > 0 {
		return ""
	}
	if tracked, err := r.Run(ctx, "ls-tree", "HEAD"); err != nil || len(tracked) == 0 {
		return ""
	}
	head, _ := r.Resolve(ctx, "HEAD") // An error gives "".
	return head
}
