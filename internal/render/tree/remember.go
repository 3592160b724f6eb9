package tree

import (
	"sync"
	"sync/atomic"
)

// maxRememberedBytes is enough for the files of most repositories, and little beside the memory that a large one needs.
const maxRememberedBytes = 8 << 20

// Remember gives a tree that asks what is at each path only once, and keeps the first files that it reads.
// On disk, each question walks all the folders above its path.
func Remember(fsys FS) FS { return &remembering{FS: fsys} }

type remembering struct {
	FS
	kinds, files sync.Map
	bytesRead    atomic.Int64
}

func (r *remembering) Lstat(name string) (Kind, error) {
	if kind, ok := r.kinds.Load(name); ok {
		return kind.(Kind), nil
	}
	kind, err := r.FS.Lstat(name)
	if err == nil {
		r.kinds.Store(name, kind)
	}
	return kind, err
}

func (r *remembering) ReadFile(name string) ([]byte, error) {
	if data, ok := r.files.Load(name); ok {
		return data.([]byte), nil
	}
	data, err := r.FS.ReadFile(name)
	if err == nil && r.bytesRead.Add(int64(len(data))) <= maxRememberedBytes {
		r.files.Store(name, data)
	}
	return data, err
}
