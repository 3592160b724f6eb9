package kustomize

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/json"
	"slices"

	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/remit/remit/internal/cachedir"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/redact"
	"github.com/remit/remit/internal/render/tree"
)

const (
	cacheKind = "kustomize"
	// maxVersions is how many builds of one folder are kept, so that a branch and the changes to it do not displace each other.
	maxVersions = 4
)

// cacheEntry holds the stored builds of one folder with one edit, the newest first.
type cacheEntry struct {
	folder   *cachedir.Folder
	key      []byte
	versions []storedBuild
}

// storedBuild is a build that holds for any tree which gives the same answers.
type storedBuild struct {
	Transcript []byte
	// Objects are encrypted with the digest of those answers, so only somebody who has all the build's files can read them.
	Objects []byte
}

func openCacheEntry(folder *cachedir.Folder, dir string, edit Edit) *cacheEntry {
	written, _ := json.Marshal(edit) // It was read from JSON.
	entry := &cacheEntry{folder: folder, key: slices.Concat(written, []byte(dir))}
	if data, ok := folder.Get(cacheKind, entry.key); ok && json.Unmarshal(data, &entry.versions) != nil {
		entry.versions = nil
	}
	return entry
}

// find gives the objects of the stored build whose inputs the tree still has.
func (e *cacheEntry) find(fsys tree.FS) (objects []map[string]any, found bool) {
	for _, version := range e.versions {
		digest := tree.Replay(fsys, version.Transcript)
		if digest == nil {
			continue
		}
		data, err := e.cipher(digest).Open(nil, nil, version.Objects, nil)
		if err == nil && kubejson.Unmarshal(data, &objects) == nil {
			return objects, true
		}
	}
	return nil, false
}

func (e *cacheEntry) add(inputs *tree.Transcript, objects []map[string]any) {
	transcript, digest := inputs.Result()
	data, err := json.Marshal(objects)
	if digest == nil || err != nil {
		return
	}
	newest := storedBuild{Transcript: transcript, Objects: e.cipher(digest).Seal(nil, nil, data, nil)}
	data, _ = json.Marshal(append([]storedBuild{newest}, e.versions[:min(len(e.versions), maxVersions-1)]...)) // Bytes always encode.
	e.folder.Put(cacheKind, e.key, data)
}

func (e *cacheEntry) cipher(inputs []byte) cipher.AEAD {
	key := sha256.Sum256(slices.Concat(inputs, e.key))
	block, _ := aes.NewCipher(key[:])              // The key has a size that AES takes.
	aead, _ := cipher.NewGCMWithRandomNonce(block) // The block is of AES.
	return aead
}

// mayBeStored reports whether the objects of a build come of its tree and its edit alone, and hold no Secret's value.
func (p *plan) mayBeStored(ctx context.Context, objects []map[string]any) bool {
	selfContained := len(p.gaps) == 0 && len(p.stage.fetched) == 0
	return ctx.Err() == nil && selfContained && len(p.secrets) == 0 && !slices.ContainsFunc(objects, isPlainSecret)
}

func isPlainSecret(object map[string]any) bool {
	return redact.IsSecret(object) && nested.Map(object["sops"])["mac"] == nil
}
