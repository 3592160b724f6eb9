package compile

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"slices"
)

// Source is a policy directory that has been read. Nothing more is read from the directory afterwards.
type Source struct{ build *build }

// Read reads the policy directory at the root of fsys.
func Read(fsys fs.FS) Source {
	b := newBuild()
	b.readFiles(fsys)
	return Source{b}
}

// Digest covers all that [Source.Compile] depends on: the files, the names of
// those that are excluded, and what went wrong in reading them. Call it first.
func (s Source) Digest() []byte {
	h := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(s.build.files)) {
		text := s.build.files[name]
		_, _ = fmt.Fprintf(h, "file %q %d\n%s", name, len(text), text)
	}
	_, _ = fmt.Fprintf(h, "excluded %q\n", s.build.excluded)
	for _, p := range s.build.problems {
		_, _ = fmt.Fprintf(h, "problem %q %q %q\n", p.File, p.Level, p.Message)
	}
	return h.Sum(nil)
}

// Compile compiles the policy. It may be called once.
func (s Source) Compile() Result {
	b := s.build
	b.loadData()
	b.loadGatekeeper()
	b.parseRego()
	b.findRules()
	b.checkIDs()
	exemptions := b.applyConfig()
	b.checkRecords()
	return b.complete(exemptions)
}
