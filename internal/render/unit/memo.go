package unit

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
)

// Memo holds the builds of one render, so that none is made twice. It is safe for concurrent use.
type Memo struct {
	mu              sync.Mutex
	builds, earlier map[string]outcome
	running         singleflight.Group
	converted       sync.Map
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
func (m *Memo) Finish() {
	m.earlier = nil
	m.converted.Clear()
}

// Convert gives what a function makes of a text, which must not be changed. The name stands for the function.
// A unit is rendered in several passes, and as a rule it converts the same texts in each.
func (m *Memo) Convert(name string, convert func([]byte) ([]byte, error), text []byte) ([]byte, error) {
	key := [2]string{name, string(text)}
	if known, ok := m.converted.Load(key); ok {
		return known.([]byte), nil
	}
	result, err := convert(text)
	if err == nil {
		m.converted.Store(key, result)
	}
	return result, err
}

func (m *Memo) forget(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.builds, key)
}

func (m *Memo) build(ctx context.Context, fsys tree.FS, key string, build func(tree.FS) (rendered.Product, error)) outcome {
	done, _, _ := m.running.Do(key, func() (any, error) {
		m.mu.Lock()
		done, ok := m.builds[key]
		m.mu.Unlock()
		if !ok {
			done = m.makeBuild(ctx, fsys, key, build)
			m.mu.Lock()
			defer m.mu.Unlock()
			m.builds[key] = done
		}
		return done, nil
	})
	return done.(outcome)
}

func (m *Memo) makeBuild(ctx context.Context, fsys tree.FS, key string, build func(tree.FS) (rendered.Product, error)) outcome {
	done, ok := m.earlier[key]
	fetchFailed := slices.ContainsFunc(done.Gaps, func(gap rendered.Gap) bool { return gap.Fetch.Failure != "" })
	if ok && done.err == nil && !fetchFailed && done.recorder.Unchanged(fsys) {
		done.reused = true
		return done
	}
	done = outcome{recorder: tree.Record(fsys)}
	done.Product, done.err = build(done.recorder)
	if ctx.Err() != nil {
		done.err = context.Cause(ctx)
	}
	return done
}
