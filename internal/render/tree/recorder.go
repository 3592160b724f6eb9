package tree

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"sync"
)

// GitModules is the file that says which repository each submodule comes from.
const GitModules = ".gitmodules"

// Recorder remembers every answer of a tree. It goes on giving those answers
// after the tree is closed.
type Recorder struct {
	FS
	mu     sync.Mutex
	kinds  map[string]Kind
	dirs   map[string][]Entry
	files  map[string][]byte
	failed bool
}

// Record starts recording.
func Record(fsys FS) *Recorder {
	return &Recorder{FS: fsys, kinds: map[string]Kind{}, dirs: map[string][]Entry{}, files: map[string][]byte{}}
}

func remember[T any](r *Recorder, known map[string]T, name string, ask func(string) (T, error)) (T, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if answer, ok := known[name]; ok {
		return answer, nil
	}
	answer, err := ask(name)
	if err != nil {
		r.failed = true
	} else {
		known[name] = answer
	}
	return answer, err
}

// Lstat implements [FS].
func (r *Recorder) Lstat(name string) (Kind, error) { return remember(r, r.kinds, name, r.FS.Lstat) }

// ReadDir implements [FS].
func (r *Recorder) ReadDir(name string) ([]Entry, error) {
	return remember(r, r.dirs, name, r.FS.ReadDir)
}

// ReadFile implements [FS].
func (r *Recorder) ReadFile(name string) ([]byte, error) {
	return remember(r, r.files, name, r.FS.ReadFile)
}

// Inputs lists the files read, the folders listed, the submodules met and the paths not found, in no order.
func (r *Recorder) Inputs() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	inputs := slices.AppendSeq(slices.Collect(maps.Keys(r.files)), maps.Keys(r.dirs))
	for name, kind := range r.kinds {
		switch kind {
		case Missing:
			inputs = append(inputs, name)
		case Submodule:
			inputs = append(inputs, name, GitModules)
		}
	}
	for dir, entries := range r.dirs {
		for _, entry := range entries {
			if entry.Kind == Submodule {
				inputs = append(inputs, path.Join(dir, entry.Name), GitModules)
			}
		}
	}
	return inputs
}

// Unchanged reports whether another tree gives all the recorded answers.
func (r *Recorder) Unchanged(other FS) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.failed &&
		agrees(r.kinds, other.Lstat, func(a, b Kind) bool { return a == b }) &&
		agrees(r.dirs, other.ReadDir, slices.Equal) &&
		agrees(r.files, other.ReadFile, bytes.Equal)
}

func agrees[T any](known map[string]T, ask func(string) (T, error), equal func(a, b T) bool) bool {
	for name, want := range known {
		if got, err := ask(name); err != nil || !equal(got, want) {
			return false
		}
	}
	return true
}
