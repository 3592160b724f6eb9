package tree

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"path"
	"strconv"
	"strings"
	"sync"

	"github.com/remit/remit/internal/gitrepo"
)

const maxCommitEntries = 1_000_000

// Commit is the tree of a git commit. It is read from the object store, so no
// hook, filter or attribute of the repository comes into play.
type Commit struct {
	index
	blobs map[string]string // Path to object id.
	read  *Blobs

	mu  sync.Mutex
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

// OpenCommit opens the tree of a revision in the repository at dir, which may be bare.
func OpenCommit(ctx context.Context, dir, revision string) (*Commit, error) {
	c := &Commit{index: newIndex(), blobs: map[string]string{}, read: &Blobs{}}
	if err := c.list(ctx, dir, revision); err != nil {
		return nil, fmt.Errorf("read commit %s: %w", revision, err)
	}
	c.cmd = gitrepo.Open(dir).Command(context.WithoutCancel(ctx), "cat-file", "--batch")
	in, inErr := c.cmd.StdinPipe()
	out, outErr := c.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	c.in, c.out = in, bufio.NewReader(out)
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Commit) list(ctx context.Context, dir, revision string) error {
	listing, err := gitrepo.Open(dir).Run(ctx, "ls-tree", "-r", "-t", "-z", "--full-tree", "--end-of-options", revision)
	if err != nil {
		return err
	}
	defer c.sort()
	kinds := map[string]Kind{"040": Dir, "100": File, "120": Link, "160": Submodule}
	for record := range strings.FieldsFuncSeq(string(listing), func(r rune) bool { return r == 0 }) {
		head, name, _ := strings.Cut(record, "\t")
		fields := strings.Fields(head)
		switch {
		case len(fields) != 3 || len(fields[0]) != 6:
			return fmt.Errorf("unexpected entry %q", record)
		case !fs.ValidPath(name) || c.kinds[name] != Missing || c.kinds[path.Dir(name)] != Dir:
			// Git can store such a tree, and its readers disagree on what it holds.
			return fmt.Errorf("the path %q is malformed or appears twice", name)
		case len(c.kinds) > maxCommitEntries:
			return fmt.Errorf("it has more than %d files", maxCommitEntries)
		}
		c.add(name, kinds[fields[0][:3]])
		c.blobs[name] = fields[2]
	}
	return nil
}

// ReadFile implements [FS].
func (c *Commit) ReadFile(name string) ([]byte, error) {
	if kind := c.kinds[name]; kind != File && kind != Link {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	if data, ok := c.read.get(c.blobs[name]); ok {
		return data, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, err := fmt.Fprintln(c.in, c.blobs[name]); err != nil {
		return nil, fmt.Errorf("read %s from git: %w", name, err)
	}
	head, _ := c.out.ReadString('\n')
	size, err := strconv.Atoi(strings.TrimSpace(head[strings.LastIndexByte(head, ' ')+1:]))
	if err != nil {
		return nil, fmt.Errorf("read %s from git: the clone lacks the file (%q)", name, strings.TrimSpace(head))
	}
	if size > MaxFileBytes {
		_, err := c.out.Discard(size + 1)
		return nil, errors.Join(tooLarge(name), err)
	}
	data := make([]byte, size+1)
	if _, err := io.ReadFull(c.out, data); err != nil {
		return nil, fmt.Errorf("read %s from git: %w", name, err)
	}
	c.read.put(c.blobs[name], data[:size:size])
	return data[:size:size], nil
}

// Origin implements [FS].
func (*Commit) Origin(name string) string { return name }

// Close ends the git process.
func (c *Commit) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return errors.Join(c.in.Close(), c.cmd.Wait())
}
