package follow

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing/fstest"
	"time"

	"github.com/remit/remit/internal/gitrepo"
)

// The limits on a policy directory.
const (
	maxEntries   = 100_000
	maxFileBytes = gitrepo.MaxOutputBytes
)

// settleTime is how long files must stay the same before they are built, so that a checkout is not caught halfway.
const settleTime = 200 * time.Millisecond

// dirSource is polled, which unlike file notifications works on every volume and through every link.
type dirSource string

func (d dirSource) String() string        { return string(d) }
func (d dirSource) period() time.Duration { return 500 * time.Millisecond }

func (d dirSource) Contains(ctx context.Context, tip, commit string) (contains, known bool) {
	return repoContains(ctx, gitrepo.Open(string(d)), tip, commit)
}

func (d dirSource) look(context.Context) (state, error) {
	first, err := d.scan()
	if err != nil {
		return state{}, err
	}
	return state{fingerprint: first.fingerprint(), read: func(ctx context.Context) (fstest.MapFS, string, error) {
		files, readErr := d.load(first)
		commit := gitrepo.Open(string(d)).CleanHead(ctx)
		select {
		case <-ctx.Done():
			return nil, "", ctx.Err()
		case <-time.After(settleTime):
		}
		if again, err := d.scan(); err != nil || again.fingerprint() != first.fingerprint() {
			return nil, "", errInFlux
		}
		return files, commit, readErr
	}}, nil
}

// listing is the policy files of a directory, in order.
type listing struct {
	names   []string
	stamps  []byte
	entries int
	bytes   int64
}

func (l *listing) fingerprint() string { return fmt.Sprintf("%x", sha256.Sum256(l.stamps)) }

func (d dirSource) scan() (*listing, error) {
	root, err := os.Stat(string(d))
	if err != nil {
		return nil, err
	}
	found := &listing{}
	return found, d.walk(found, ".", []fs.FileInfo{root})
}

// walk follows links, as the author's own remit lint does.
func (d dirSource) walk(found *listing, dir string, parents []fs.FileInfo) error {
	entries, err := os.ReadDir(filepath.Join(string(d), dir))
	if err != nil {
		return ignoreOutsideRules(dir, err)
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if found.entries++; found.entries > maxEntries {
			return fmt.Errorf("%s holds over %d files", d, maxEntries)
		}
		if isHidden(name) || entry.Type().IsRegular() && !isPolicyFile(name) {
			continue
		}
		if err := d.visit(found, name, parents); err != nil {
			return err
		}
	}
	return nil
}

func (d dirSource) visit(found *listing, name string, parents []fs.FileInfo) error {
	info, err := os.Stat(filepath.Join(string(d), name))
	switch {
	case err != nil:
		return ignoreOutsideRules(name, err)
	case info.IsDir() && slices.ContainsFunc(parents, func(p fs.FileInfo) bool { return os.SameFile(p, info) }):
		return ignoreOutsideRules(name, errors.New(name+" is a link to a folder that holds it"))
	case info.IsDir():
		return d.walk(found, name, append(parents, info))
	case !info.Mode().IsRegular() || !isPolicyFile(name):
		return nil
	}
	if found.bytes += info.Size(); found.bytes > maxFileBytes {
		return fmt.Errorf("%s holds over %d MiB of Rego, YAML and JSON", d, maxFileBytes>>20)
	}
	found.names = append(found.names, name)
	found.stamps = fmt.Appendf(found.stamps, "%q %d %d %d\n", name, info.Size(), info.ModTime().UnixNano(), info.Mode())
	return nil
}

// ignoreOutsideRules lets lost+found and its like be unreadable, but nothing that could hold policy.
func ignoreOutsideRules(name string, err error) error {
	if name == "." || inRuleFolder(name) || isPolicyFile(name) {
		return err
	}
	return nil
}

func (d dirSource) load(found *listing) (fstest.MapFS, error) {
	files := fstest.MapFS{}
	for _, name := range found.names {
		content, err := os.ReadFile(filepath.Join(string(d), name))
		if err != nil {
			return nil, err
		}
		files[name] = &fstest.MapFile{Data: content, Mode: 0o444}
	}
	return files, nil
}
