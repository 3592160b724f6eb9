package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/remit/remit/bundles/internal/readset"
)

// generationBytes bounds each of the cache's two generations.
const generationBytes = 8 << 20

// usualKeyBytes is enough for what most rules read of a Pod.
const usualKeyBytes = 1 << 10

type cacheKey [sha256.Size]byte

// cache keeps what was used in this generation or the one before.
type cache struct {
	mu         sync.Mutex
	young, old map[cacheKey][]Violation
	bytes      int
}

func (c *cache) get(key cacheKey) ([]Violation, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	violations, ok := c.young[key]
	if !ok {
		if violations, ok = c.old[key]; ok {
			c.add(key, violations)
		}
	}
	return violations, ok
}

func (c *cache) put(key cacheKey, violations []Violation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(key, violations)
}

func (c *cache) add(key cacheKey, violations []Violation) {
	size := 96
	for _, v := range violations {
		size += 128 + len(v.Message) + len(v.Fix) + 32*len(v.Path)
		for _, step := range v.Path {
			size += len(step) // A step can be a key of the object, and so of any length.
		}
	}
	if size > generationBytes {
		return
	}
	if c.young == nil || c.bytes+size > generationBytes {
		c.old, c.young, c.bytes = c.young, map[cacheKey][]Violation{}, 0
	}
	c.young[key] = violations
	c.bytes += size
}

// key digests all that the call's result can depend on. The cache belongs to one bundle, so that needs no mention.
func (c *Call) key() cacheKey {
	buf := appendText(slices.Grow(c.Input.scratch[:0], usualKeyBytes), 'q', c.Query.name)
	buf = append(buf, c.Parameters.digest[:]...)
	if c.Query.Data != nil {
		buf = binary.AppendUvarint(buf, c.Inventory.version())
	}
	c.Input.scratch = appendValue(buf, c.Input.fields, c.Query.shape())
	return sha256.Sum256(c.Input.scratch)
}

// shape is a read set in the form that is quickest to walk: with its named children in order.
type shape struct {
	names []string
	named []*shape
	// rest is what is read of every other child.
	rest *shape
}

var wholeShape = newShape(whole, map[*readset.Tree]*shape{})

// newShape converts a tree. Since trees share nodes, made holds those that are converted already.
func newShape(t *readset.Tree, made map[*readset.Tree]*shape) *shape {
	if t == nil || made[t] != nil {
		return made[t]
	}
	s := &shape{names: slices.Sorted(maps.Keys(t.Keys))}
	made[t] = s
	if t.Whole {
		s.names, s.rest = nil, s
		return s
	}
	for _, name := range s.names {
		s.named = append(s.named, newShape(t.Keys[name], made))
	}
	s.rest = newShape(t.Any, made)
	return s
}

func (s *shape) child(name string) *shape {
	if i, found := slices.BinarySearch(s.names, name); found {
		return s.named[i]
	}
	return s.rest
}

// appendValue writes the part of a value that reads covers, so that no two such parts look alike.
func appendValue(buf []byte, value any, reads *shape) []byte {
	if reads == nil {
		return append(buf, '_')
	}
	switch v := value.(type) {
	case nil:
		return append(buf, 'n')
	case bool:
		return strconv.AppendBool(buf, v)
	case string:
		return appendText(buf, 's', v)
	case json.Number:
		return appendText(buf, '#', string(v))
	case map[string]any:
		return appendFields(buf, v, reads)
	case []any:
		buf = append(buf, '[')
		for i, item := range v {
			buf = appendValue(buf, item, reads.child(strconv.Itoa(i)))
		}
		return append(buf, ']')
	}
	plain, err := normalise(value)
	if err != nil {
		return append(buf, '!') // Converting it fails too, and errors are not cached.
	}
	return appendValue(buf, plain, reads)
}

func appendFields(buf []byte, fields map[string]any, reads *shape) []byte {
	buf = append(buf, '{')
	if reads.rest == nil {
		for i, name := range reads.names {
			if value, ok := fields[name]; ok {
				buf = appendValue(appendText(buf, 'k', name), value, reads.named[i])
			}
		}
		return append(buf, '}')
	}
	keys := make([]string, 0, 16)
	for key := range fields {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	for _, key := range keys {
		buf = appendValue(appendText(buf, 'k', key), fields[key], reads.child(key))
	}
	return append(buf, '}')
}

func appendText(buf []byte, tag byte, s string) []byte {
	return append(binary.AppendUvarint(append(buf, tag), uint64(len(s))), s...)
}
