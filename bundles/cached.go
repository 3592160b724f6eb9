package bundles

import (
	"bytes"
	"encoding/gob"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/bundles/internal/archive"
	"github.com/remit/remit/bundles/internal/compile"
	"github.com/remit/remit/bundles/internal/engine"
)

// Cache keeps values from one run of a program for the next. What Get returns is
// run without a lint or a signature, so it must be exactly what the same build
// of the program gave to Put under the same kind and key.
type Cache interface {
	Get(kind string, key []byte) (value []byte, ok bool)
	Put(kind string, key, value []byte)
}

// CompileCached is [Compile] for a caller that needs only some gates' bundles,
// which it returns in order. A policy that passes the lint is kept in the cache
// under the digest of its files. For one that does not, it returns the problems.
func CompileCached(fsys fs.FS, cache Cache, gates ...Gate) ([]*Bundle, []Problem) {
	source := compile.Read(fsys)
	digest := source.Digest()
	kindOf := func(gate Gate) string { return string(gate) + " policy" }

	var loaded []*Bundle
	for _, gate := range gates {
		if entry, ok := cache.Get(kindOf(gate), digest); ok {
			if b, err := resume(entry); err == nil {
				loaded = append(loaded, b)
			}
		}
	}
	if len(loaded) == len(gates) {
		return loaded, nil
	}
	policy, report := newPolicy(source.Compile())
	if policy == nil {
		return nil, report.Problems
	}
	loaded = nil
	for _, gate := range gates {
		b := policy.Bundle(gate)
		var entry bytes.Buffer
		if gob.NewEncoder(&entry).Encode(cachedBundle{b.contents, b.info, b.parts()}) == nil {
			cache.Put(kindOf(gate), digest, entry.Bytes())
		}
		loaded = append(loaded, b)
	}
	return loaded, nil
}

// cachedBundle is a bundle as a [Cache] holds it.
type cachedBundle struct {
	Contents archive.Contents
	Info     Info
	Parts    []engine.Part
}

func resume(entry []byte) (*Bundle, error) {
	var cached cachedBundle
	if err := gob.NewDecoder(bytes.NewReader(entry)).Decode(&cached); err != nil {
		return nil, err
	}
	return loadWith(cached.Contents, cached.Info, func(c archive.Contents) (*engine.Engine, error) { return engine.Resume(c, cached.Parts) })
}

// parts groups the rules by the kinds that they judge, so that a run compiles
// only those for the objects that it meets. How they are grouped affects only speed.
func (b *Bundle) parts() []engine.Part {
	groups, grouped := map[string][]string{}, map[string]bool{}
	for _, r := range b.rules {
		group := strings.Join(r.Kinds, " ")
		if r.describe(b.info.Gate).Judges(StageCheck, "", "Pod") {
			group = "Pod"
		}
		if !grouped[r.Package] {
			grouped[r.Package] = true
			groups[group] = append(groups[group], r.Package)
		}
	}
	var parts []engine.Part
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		parts = append(parts, b.engine.Part(groups[group]))
	}
	return parts
}
