package unit

import (
	"context"

	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
)

// Memo holds the builds of one render, so that none is made twice. One goroutine may use it at a time.
type Memo struct {
	builds, earlier map[string]outcome
}

type outcome struct {
	rendered.Product
	err      error
	recorder *tree.Recorder
	reused   bool
}

// NewMemo starts a memo. It takes over each build of an earlier one, which may be nil, whose inputs are unchanged.
func NewMemo(earlier *Memo) *Memo {
	m := &Memo{builds: map[string]outcome{}}
	if earlier != nil {
		m.earlier = earlier.builds
	}
	return m
}

// Finish lets go of the earlier builds, so that a chain of results does not keep them all.
func (m *Memo) Finish() { m.earlier = nil }

func (m *Memo) build(ctx context.Context, fsys tree.FS, key string, build func(tree.FS) (rendered.Product, error)) outcome {
	done, ok := m.builds[key]
	if ok {
		return done
	}
	if done, ok = m.earlier[key]; ok && done.err == nil && done.recorder.Unchanged(fsys) {
		done.reused = true
	} else {
		done = outcome{recorder: tree.Record(fsys)}
		done.Product, done.err = build(done.recorder)
	}
	if done.err != nil && ctx.Err() != nil {
		done.err = context.Cause(ctx)
	}
	m.builds[key] = done
	return done
}
