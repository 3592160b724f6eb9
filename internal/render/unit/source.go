package unit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
)

// Sources is how a unit reaches files other than those of the tree being rendered.
type Sources struct {
	// Packed gives the folder of this repository that CI packs into the artifact at a URL, if the policy names one.
	Packed func(url string) (folder string, ok bool)
	// Own gives another revision of this repository, and Other any other source.
	Own, Other func(context.Context, remote.Source) (*remote.Files, error)
}

// Files says where a unit's files come from. The zero value is the tree being rendered.
// It belongs in the key of each build that reads them.
type Files struct {
	// Folder is the top of an artifact that is packed from the tree.
	Folder string
	// Revision is the commit or digest of what was fetched.
	Revision string

	fetched tree.FS
}

// In gives the files, given the tree being rendered.
func (f Files) In(repository tree.FS) tree.FS {
	if f.fetched != nil {
		return f.fetched
	}
	return tree.Sub(repository, path.Join(".", f.Folder))
}

// Open finds the source that a field of the unit names, and of which it wants the given path.
// After a gap it reports false. A ref of this repository that the policy does not list is a gap too,
// but the tree being rendered stands in for it.
func (s *Scope) Open(ctx context.Context, field []string, source remote.Source, wanted string) (Files, bool, error) {
	isGit := !source.IsOCI() && !strings.HasPrefix(source.URL, "s3://")
	folder, packed := s.Sources.Packed(source.URL)
	// An artifact is this repository only if the policy says so, so no path may lead to a guess.
	if packed || !isGit && s.Own(source.URL, "") {
		return s.openPacked(field, source, folder)
	}
	own, fetch := isGit && s.Own(source.URL, wanted), s.Sources.Other
	if own && s.Tracks(source.Ref) {
		return Files{}, true, nil
	} else if own {
		fetch = s.Sources.Own
	}
	files, err := fetch(ctx, source)
	if err != nil {
		return Files{}, s.noteUnfetched(field, source, wanted, own, err), ctx.Err()
	}
	if !files.Pinned {
		s.Follows = append(s.Follows, source.Followed(s.Unit.Locate(field...)))
	}
	short := strings.TrimPrefix(files.Revision, "sha256:")[:12]
	label := "(" + path.Clean(remote.RepositoryID(source.URL)) + "@" + short + ")"
	s.fetched = append(s.fetched, fetchedFor{label, field})
	return Files{Revision: files.Revision, fetched: labelled{files, label}}, true, nil
}

func (s *Scope) openPacked(field []string, source remote.Source, folder string) (Files, bool, error) {
	dir, err := tree.Folder(s.FS, folder)
	if err != nil {
		err = fmt.Errorf("the folder that %s is packed from: %w", remote.Display(source.URL), err)
		return Files{}, false, s.Fail(field, diag.WithHint(err, "correct its path under render.artifacts in remit.yaml"))
	}
	followed := source.Followed(s.Unit.Locate(field...))
	followed.What, followed.Hint, followed.Packed = "what "+source.String()+" holds: these files were rendered in its place", "", true
	s.Follows = append(s.Follows, followed)
	return Files{Folder: dir}, true, nil
}

// noteUnfetched reports the gap that a source leaves, and whether the tree being rendered stands in for it.
func (s *Scope) noteUnfetched(field []string, source remote.Source, wanted string, own bool, err error) (standIn bool) {
	gap, _ := remote.GapFor(err) // Any other error is that of the context, which ends the build.
	gap.Position, gap.Fetch.Path = s.Unit.Locate(field...), wanted
	url, unlisted := remote.Display(source.URL), gap.Fetch.Failure == ""
	switch {
	case own && unlisted:
		name := strings.TrimPrefix(source.Ref, "refs/heads/")
		gap.What = "what " + name + " holds: it follows that ref, and was rendered from these files instead"
		gap.Source, gap.StandIn, gap.Fetch.Path = source.String(), true, ""
		s.Partial = true
	case own:
		gap.What, gap.Source, gap.Inputs = "what it takes from "+source.String(), source.String(), []string{}
	default:
		gap.What, gap.Source, gap.Inputs, gap.Digest = "what it takes from another repository, "+url, url, []string{}, source.URL+" "+source.Ref
		if unlisted {
			gap.Hint += "; if that URL means this repository, add it to render.repositories instead"
		}
		// The URL may be this repository under another name, so a file at the same path here may be an input.
		if name, kind, err := tree.Resolve(s.FS, wanted); unlisted && err == nil && kind != tree.Missing && name != "." {
			gap.Folders = []string{s.FS.Origin(name)}
		}
	}
	// A bucket, a local path and the git protocol are never fetched, so listing them would not help.
	if unlisted && !remote.Fetchable(gap.Fetch.URL) {
		gap.Hint, gap.Fetch = "check it there; if that URL means this repository, add it to render.repositories in remit.yaml", rendered.Fetch{}
	}
	s.Gaps = append(s.Gaps, gap)
	return gap.StandIn
}

// labelled is a fetched tree. Its files' origins start with its label, which no file of the repository is taken to do.
type labelled struct {
	tree.FS
	label string
}

func (l labelled) Origin(name string) string { return path.Join(l.label, name) }

// fetchedFor is the field of the unit that led to a fetched tree.
type fetchedFor struct {
	label string
	field []string
}

// home gives a position in a fetched tree as that of the field which asked for the tree.
func (s *Scope) home(at rendered.Position) rendered.Position {
	for _, f := range s.fetched {
		if tree.Under(at.File, f.label) {
			return s.Unit.Locate(f.field...)
		}
	}
	return at
}

// bringHome moves every position that lies in a fetched tree into the repository, where a
// finding can be shown and owned. An error keeps its own position in its message.
func (s *Scope) bringHome(err error) error {
	if len(s.fetched) == 0 {
		return err
	}
	for _, o := range s.Objects {
		locate := o.Locate
		o.Locate = func(path ...string) rendered.Position { return s.home(locate(path...)) }
	}
	for i := range s.Gaps {
		s.Gaps[i].Position = s.home(s.Gaps[i].Position)
	}
	for i := range s.Follows {
		s.Follows[i].Position = s.home(s.Follows[i].Position)
	}
	if err == nil {
		return nil
	}
	fault := diag.AsFault(err)
	if home := s.home(fault.Position); home != fault.Position {
		fault.Message, fault.Position = fault.Error(), home
	} else if errors.Is(err, fs.ErrNotExist) && len(s.fetched) == 1 {
		fault.Message += "; its source is " + strings.Trim(s.fetched[0].label, "()")
	}
	return fault
}
