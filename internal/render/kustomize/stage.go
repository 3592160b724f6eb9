package kustomize

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
)

const (
	// mountPoint is where kustomize sees the tree.
	mountPoint = "/(repository)"
	// fetchedDir holds, by number, what does not come from the tree. No repository has a .git of its own.
	fetchedDir = ".git"
)

// stage is the tree as kustomize sees it: with the vetted kustomizations in place
// of the written ones, and with what was fetched.
type stage struct {
	tree.FS
	vetted  map[string][]byte
	fetched []fetched
}

type fetched struct {
	tree.FS
	// by is the entry that asked for it.
	by rendered.Position
}

func (s *stage) mount(fsys tree.FS, by rendered.Position) string {
	s.fetched = append(s.fetched, fetched{tree.Record(fsys), by})
	return path.Join(fetchedDir, strconv.Itoa(len(s.fetched)-1))
}

func (s *stage) mountFile(data []byte, by rendered.Position) string {
	const name = "file.yaml"
	return path.Join(s.mount(tree.NewVirtual(map[string]tree.Content{name: {Data: data}}), by), name)
}

// find gives the mount that holds name, if one does.
func (s *stage) find(name string) (*fetched, string) {
	if rest, ok := strings.CutPrefix(name, fetchedDir+"/"); ok {
		number, rest, _ := strings.Cut(rest, "/")
		if i, err := strconv.Atoi(number); err == nil && i >= 0 && i < len(s.fetched) {
			return &s.fetched[i], path.Clean(rest)
		}
	}
	return nil, name
}

func (s *stage) Lstat(name string) (tree.Kind, error) {
	if name == fetchedDir && len(s.fetched) > 0 {
		return tree.Dir, nil
	}
	if mount, name := s.find(name); mount != nil {
		return mount.Lstat(name)
	}
	return s.FS.Lstat(name)
}

func (s *stage) ReadDir(name string) ([]tree.Entry, error) {
	if mount, name := s.find(name); mount != nil {
		return mount.ReadDir(name)
	}
	return s.FS.ReadDir(name)
}

func (s *stage) ReadFile(name string) ([]byte, error) {
	if mount, name := s.find(name); mount != nil {
		return mount.ReadFile(name)
	}
	return s.FS.ReadFile(name)
}

// place gives a position in the stage as one in the repository.
func (s *stage) place(at rendered.Position) rendered.Position {
	if mount, _ := s.find(at.File); mount != nil {
		return mount.by
	}
	at.File = s.Origin(at.File)
	return at
}

// adapter gives kustomize the three calls that a build makes. Any other panics, and fails the build.
type adapter struct {
	filesys.FileSystem
	ctx   context.Context //nolint:containedctx // Kustomize passes none.
	stage *stage
}

func (a adapter) name(absolute string) (string, error) {
	if !tree.Under(absolute, mountPoint) {
		return "", fmt.Errorf("a path %w", tree.ErrOutside)
	}
	return tree.Rel(absolute, mountPoint), a.ctx.Err()
}

func (a adapter) CleanedAbs(absolute string) (filesys.ConfirmedDir, string, error) {
	name, err := a.name(absolute)
	if err != nil {
		return "", "", err
	}
	resolved, kind, err := tree.Resolve(a.stage, name)
	switch {
	case err != nil:
		return "", "", err
	case kind == tree.Dir:
		return filesys.ConfirmedDir(path.Join(mountPoint, resolved)), "", nil
	case kind == tree.File:
		return filesys.ConfirmedDir(path.Join(mountPoint, path.Dir(resolved))), path.Base(resolved), nil
	}
	return "", "", fmt.Errorf("%s: %w", name, fs.ErrNotExist)
}

func (a adapter) IsDir(absolute string) bool {
	_, file, err := a.CleanedAbs(absolute)
	return err == nil && file == ""
}

func (a adapter) ReadFile(absolute string) ([]byte, error) {
	name, err := a.name(absolute)
	if err != nil {
		return nil, err
	}
	if data, ok := a.stage.vetted[name]; ok {
		return data, nil
	}
	// Kustomize never reads a kustomization as it was written, since that may hold a URL.
	if slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name)) {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return tree.Read(a.stage, name)
}
