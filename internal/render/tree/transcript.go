package tree

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"hash"
	"slices"
	"sync"
)

// The kinds of question that a tree answers.
const (
	askKind    = 'k'
	askEntries = 'd'
	askContent = 'f'
)

// checkBytes is how much of the running digest follows each question.
const checkBytes = 8

// Transcript writes down the questions that a tree is asked, in order, with a running digest of the
// answers. Unlike a [Recorder] it keeps no answer, so it can be stored, and [Replay] can check it later.
type Transcript struct {
	FS
	mu    sync.Mutex
	asked map[question]bool
	// text holds, for each question, its kind, its path, a zero byte and the start of the digest so far.
	text    []byte
	answers hash.Hash
	failed  bool
}

type question struct {
	kind byte
	name string
}

// Transcribe starts a transcript.
func Transcribe(fsys FS) *Transcript {
	return &Transcript{FS: fsys, asked: map[question]bool{}, answers: sha256.New()}
}

func (t *Transcript) note(q question, answer []byte, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failed = t.failed || err != nil; t.asked[q] {
		return
	}
	t.asked[q] = true
	fmt.Fprintf(t.answers, "%c%d %s%d ", q.kind, len(q.name), q.name, len(answer))
	t.answers.Write(answer)
	t.text = append(append(append(t.text, q.kind), q.name...), 0)
	t.text = append(t.text, t.answers.Sum(nil)[:checkBytes]...)
}

// Lstat implements [FS].
func (t *Transcript) Lstat(name string) (Kind, error) {
	kind, err := t.FS.Lstat(name)
	t.note(question{askKind, name}, []byte{byte(kind)}, err)
	return kind, err
}

// ReadDir implements [FS].
func (t *Transcript) ReadDir(name string) ([]Entry, error) {
	entries, err := t.FS.ReadDir(name)
	var listing []byte
	for _, entry := range entries {
		listing = append(append(listing, entry.Name...), 0, byte(entry.Kind))
	}
	t.note(question{askEntries, name}, listing, err)
	return entries, err
}

// ReadFile implements [FS].
func (t *Transcript) ReadFile(name string) ([]byte, error) {
	data, err := t.FS.ReadFile(name)
	t.note(question{askContent, name}, data, err)
	return data, err
}

// Result gives the transcript so far, and the digest of all its answers, which the text does not give away.
// Both are nil if a question met with an error.
func (t *Transcript) Result() (text, digest []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failed {
		return nil, nil
	}
	return slices.Clone(t.text), t.answers.Sum(nil)
}

// Replay puts the questions of a transcript to a tree, and gives the digest of its answers, or nil if one differs.
// It stops at the first that does. So it asks nothing that the same work, done afresh, would not ask too.
func Replay(fsys FS, text []byte) (digest []byte) {
	t := Transcribe(fsys)
	for len(t.text) < len(text) {
		done := len(t.text)
		name, _, _ := bytes.Cut(text[done+1:], []byte{0})
		// An error is noted in the transcript.
		switch text[done] {
		case askKind:
			_, _ = t.Lstat(string(name))
		case askEntries:
			_, _ = t.ReadDir(string(name))
		case askContent:
			_, _ = t.ReadFile(string(name))
		}
		if t.failed || len(t.text) == done || !bytes.HasPrefix(text[done:], t.text[done:]) {
			return nil
		}
	}
	return t.answers.Sum(nil)
}
