package gitrepo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"strings"
)

// Change is one path that differs between two commits.
type Change struct {
	// Status is added, modified, deleted or renamed.
	Status string
	Path   string
	// OldPath is set for a rename.
	OldPath string
}

var statusNames = map[byte]string{'A': "added", 'M': "modified", 'T': "modified", 'D': "deleted", 'R': "renamed"}

// Diff lists every path that differs between two commits, in content, mode or type.
func (r *Repo) Diff(ctx context.Context, from, to string) ([]Change, error) {
	out, err := r.Run(ctx, "diff-tree", "-r", "-z", "--name-status", "--find-renames", "--ignore-submodules=none", "--end-of-options", from, to, "--")
	if err != nil {
		return nil, err
	}
	var changes []Change
	for fields := strings.Split(string(out), "\x00"); len(fields) > 2; fields = fields[2:] {
		change := Change{Status: statusNames[fields[0][0]], Path: fields[1]}
		if change.Status == "renamed" {
			change.OldPath, change.Path = fields[1], fields[2]
			fields = fields[1:]
		}
		changes = append(changes, change)
	}
	return changes, nil
}

// Edits returns a digest for each file that differs between two commits. It
// covers the path and the lines added and removed, white space included, but
// not where they are; so a rebase leaves it the same.
func (r *Repo) Edits(ctx context.Context, from, to string) ([]string, error) {
	out, err := r.Run(ctx, "diff-tree", "-r", "--patch", "--unified=0", "--text", "--no-renames", "--no-ext-diff", "--no-textconv",
		"--ignore-submodules=none", "--end-of-options", from, to, "--")
	if err != nil {
		return nil, err
	}
	var files []hash.Hash
	for line := range bytes.Lines(out) {
		if bytes.HasPrefix(line, []byte("diff --git ")) {
			files = append(files, sha256.New())
		}
		if len(files) > 0 && !bytes.HasPrefix(line, []byte("@@")) && !bytes.HasPrefix(line, []byte("index ")) {
			files[len(files)-1].Write(line)
		}
	}
	digests := make([]string, len(files))
	for i, file := range files {
		digests[i] = fmt.Sprintf("%x", file.Sum(nil))
	}
	return digests, nil
}

// Claims is what a commit says of itself. Whoever made the commit chose all of it.
type Claims struct {
	AuthorName, AuthorEmail string
	// Trailers holds the key and the value of each trailer.
	Trailers [][2]string
}

// Claims returns those of the commits in from..to, oldest first.
func (r *Repo) Claims(ctx context.Context, from, to string) ([]Claims, error) {
	out, err := r.Run(ctx, "log", "-z", "--reverse", "--no-show-signature", "--format=%an%n%ae%n%(trailers:only,unfold)", "--end-of-options", from+".."+to, "--")
	if err != nil {
		return nil, err
	}
	var all []Claims
	for record := range strings.SplitSeq(string(out), "\x00") {
		lines := strings.Split(record, "\n")
		if len(lines) < 2 {
			continue // The end of the output.
		}
		claims := Claims{AuthorName: lines[0], AuthorEmail: lines[1]}
		for _, line := range lines[2:] {
			if key, value, found := strings.Cut(line, ":"); found {
				claims.Trailers = append(claims.Trailers, [2]string{key, strings.TrimSpace(value)})
			}
		}
		all = append(all, claims)
	}
	return all, nil
}
