// Package codeowners says who owns a path, in each forge's own dialect.
//
// [Load] finds and parses a repository's CODEOWNERS file; [File.Groups] and
// [File.Owners] answer for one path. A line that the forge would skip is
// skipped here too, and listed in [File.Skipped].
package codeowners

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/yamldoc"
)

// MaxSize is the largest file that is read, in bytes. It is GitHub's own limit.
const MaxSize = 3 << 20

// Dialect names the forge whose reading of the file is wanted.
type Dialect string

// Forgejo has Gitea's syntax and one more place for the file.
const (
	GitHub  Dialect = "github"
	GitLab  Dialect = "gitlab"
	Gitea   Dialect = "gitea"
	Forgejo Dialect = "forgejo"
)

var dialects = map[Dialect]struct {
	locations []string
	parse     func(f *File, lines []string)
}{
	GitHub:  {[]string{".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"}, parseGitHub},
	GitLab:  {[]string{"CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"}, parseGitLab},
	Gitea:   {[]string{"CODEOWNERS", "docs/CODEOWNERS", ".gitea/CODEOWNERS"}, parseGitea},
	Forgejo: {[]string{"CODEOWNERS", "docs/CODEOWNERS", ".gitea/CODEOWNERS", ".forgejo/CODEOWNERS"}, parseGitea},
}

// File is a parsed CODEOWNERS file. In the zero File nobody owns anything.
type File struct {
	// Path is where [Load] found the file.
	Path    string
	Skipped []Skipped

	sections []*section
}

// Skipped is a line, or an owner on it, that has no effect.
type Skipped struct {
	Line   int
	Reason string
}

// Group is a set of owners who answer for a path together. Only GitLab, with
// its sections, can give a path more than one.
type Group struct {
	Section string
	// Owners are in lower case and without the leading @: "alice",
	// "acme/platform". An email address and a GitLab role ("@@maintainer") are whole.
	Owners []string
	// Required is how many of them must approve: 0 in an optional section.
	Required int
}

type section struct {
	name     string
	required int
	// additive makes every matching rule count, where otherwise the last one wins.
	additive bool
	rules    []rule
	excluded []*regexp.Regexp
}

type matcher interface{ MatchString(path string) bool }

type rule struct {
	pattern matcher
	negated bool
	owners  []string
}

// Load reads the first CODEOWNERS file in the dialect's search order. A
// repository without one gives an empty File.
func Load(dialect Dialect, repo fs.FS) (*File, error) {
	for _, path := range dialects[dialect].locations {
		info, err := fs.Stat(repo, path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
			continue
		}
		raw, err := fs.ReadFile(repo, path)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		file, err := Parse(dialect, raw)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		file.Path = path
		return file, nil
	}
	return Parse(dialect, nil)
}

// Parse reads a CODEOWNERS file, whatever its line ends and encoding.
func Parse(dialect Dialect, raw []byte) (*File, error) {
	syntax, ok := dialects[dialect]
	if !ok {
		return nil, fmt.Errorf("unknown CODEOWNERS dialect %q", dialect)
	}
	if len(raw) > MaxSize {
		err := fmt.Errorf("the file has %d bytes, and the limit is %d", len(raw), MaxSize)
		return nil, diag.WithHint(err, "replace lines for single files with patterns")
	}
	text, err := yamldoc.Text(raw)
	if err != nil {
		return nil, err
	}
	file := &File{}
	syntax.parse(file, strings.Split(string(text), "\n"))
	return file, nil
}

// Groups returns the owners of a path, which is relative to the repository's root.
func (f *File) Groups(path string) []Group {
	var groups []Group
	for _, s := range f.sections {
		if owners := s.owners(path); len(owners) > 0 {
			groups = append(groups, Group{Section: s.name, Owners: owners, Required: s.required})
		}
	}
	return groups
}

// Owners returns everyone in the path's groups, in the file's order.
func (f *File) Owners(path string) []string {
	var owners []string
	for _, group := range f.Groups(path) {
		owners = appendNew(owners, group.Owners...)
	}
	return owners
}

func (s *section) owners(path string) []string {
	if slices.ContainsFunc(s.excluded, func(p *regexp.Regexp) bool { return p.MatchString(path) }) {
		return nil
	}
	var owners []string
	for _, r := range s.rules {
		if r.pattern.MatchString(path) == r.negated {
			continue
		}
		if !s.additive {
			owners = nil
		}
		owners = appendNew(owners, r.owners...)
	}
	return owners
}

func (f *File) skip(index int, format string, args ...any) {
	f.Skipped = append(f.Skipped, Skipped{Line: index + 1, Reason: fmt.Sprintf(format, args...)})
}

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

var emailAddress = regexp.MustCompile(`^[^@\s]+@[^@\s]+\.[^@\s]+$`)

// ownerName is an owner as [Group] gives it.
func ownerName(word string) string {
	if !strings.HasPrefix(word, "@@") {
		word = strings.TrimPrefix(word, "@")
	}
	return strings.ToLower(word)
}
