package tree

import "sync"

const maxBlobBytes = 64 << 20

// Blobs keeps files that were read from git, by object id, up to a limit.
// Its zero value is empty, and it is safe for concurrent use.
type Blobs struct {
	mu   sync.Mutex
	byID map[string][]byte
	size int
}

func (b *Blobs) get(id string) ([]byte, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	data, ok := b.byID[id]
	return data, ok
}

func (b *Blobs) put(id string, data []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size+len(data) > maxBlobBytes {
		return
	}
	if b.byID == nil {
		b.byID = map[string][]byte{}
	}
	b.byID[id] = data
	b.size += len(data)
}

// Inherit takes over those of another commit's files that this one has too, and gives all that this one reads.
// The earlier files may be nil.
func (c *Commit) Inherit(earlier *Blobs) *Blobs {
	if earlier != nil && earlier != c.read {
		for _, id := range c.blobs {
			_, has := c.read.get(id)
			if data, ok := earlier.get(id); ok && !has {
				c.read.put(id, data)
			}
		}
	}
	return c.read
}

// ObjectID gives git's name for the content at a path, or "" if there is none.
func (c *Commit) ObjectID(name string) string { return c.blobs[name] }
