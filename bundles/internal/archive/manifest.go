package archive

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

const manifestName = ".manifest"

// MaxSequence is the largest sequence that every JSON reader holds exactly.
const MaxSequence = 1<<53 - 1

// Release is what a signature says about a bundle beyond its contents.
type Release struct {
	Channel  string `json:"channel"`
	Commit   string `json:"commit"`
	Format   int    `json:"format"`
	Sequence uint64 `json:"sequence"`
}

// manifest is the part of OPA's bundle manifest that Remit uses.
type manifest struct {
	Revision         string         `json:"revision"`
	Roots            []string       `json:"roots"`
	RegoVersion      int            `json:"rego_version"`
	FileRegoVersions map[string]int `json:"file_rego_versions,omitempty"`
	Metadata         Release        `json:"metadata"`
}

// globEscaper quotes a file name, which OPA reads as a pattern.
var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`)

func versionKey(name string) string { return "/" + globEscaper.Replace(name) }

func encodeManifest(c Contents, release Release) ([]byte, error) {
	m := manifest{
		Revision: c.Revision(), Roots: append([]string{}, c.Roots...), // Null roots would claim all of data.
		RegoVersion: 1, FileRegoVersions: map[string]int{}, Metadata: release,
	}
	for _, name := range c.RegoV0 {
		m.FileRegoVersions[versionKey(name)] = 0
	}
	return json.Marshal(m)
}

// decodeManifest fills in the contents' roots and Rego versions, and checks
// that raw is the very manifest that Write gives them. OPA's digest of a JSON
// file ignores spacing and repeated keys; this and the revision do not.
func decodeManifest(raw []byte, c *Contents) (Release, error) {
	var m manifest
	if err := json.Unmarshal(raw, &m); err != nil {
		return Release{}, refuse(ErrMalformed, "%s: %v", manifestName, err)
	}
	switch format := m.Metadata.Format; {
	case format == 0:
		return Release{}, refuse(ErrFormat, "it was not built by remit")
	case format != Format:
		return Release{}, refuse(ErrFormat, "it has format %d, and this version of remit reads format %d", format, Format)
	case m.Metadata.Sequence > MaxSequence:
		return Release{}, refuse(ErrMalformed, "sequence %d is out of range", m.Metadata.Sequence)
	}
	c.Roots = m.Roots
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		if _, v0 := m.FileRegoVersions[versionKey(name)]; v0 {
			c.RegoV0 = append(c.RegoV0, name)
		}
	}
	want, err := encodeManifest(*c, m.Metadata)
	if err != nil {
		return Release{}, err
	}
	if !bytes.Equal(raw, want) {
		return Release{}, refuse(ErrAltered, "its manifest and data are not those of revision %.64q", m.Revision)
	}
	return m.Metadata, nil
}
