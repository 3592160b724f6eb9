package remote

import (
	"cmp"
	"context"
	"strings"

	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
)

// Source names the files that a reconciler fetches: a revision of a git repository, or an OCI artifact.
type Source struct {
	URL string
	// Ref is a branch, a tag, a commit, a digest or a range of versions. A branch or tag may be
	// spelt in full, and a range may start with [Semver]. Empty means HEAD, or the tag "latest".
	Ref string
	// TagFilter narrows the tags that a range chooses from, and Layer is the media type of an artifact's layer.
	TagFilter, Layer string
}

// Semver starts a ref that can only be a range of versions.
const Semver = "semver:"

// String gives the source as URL@REF, with no credential.
func (s Source) String() string {
	return Display(s.URL) + "@" + strings.TrimPrefix(cmp.Or(s.Ref, s.defaultRef()), "refs/heads/")
}

// IsOCI reports whether the source is an artifact in a registry.
func (s Source) IsOCI() bool { return strings.HasPrefix(s.URL, "oci://") }

func (s Source) defaultRef() string {
	if s.IsOCI() {
		return "latest"
	}
	return "HEAD"
}

// Files is a source as it was fetched. After the fetcher is closed it gives only what was read before.
type Files struct {
	tree.FS
	// Revision is the commit or the digest.
	Revision string
	// Pinned says that the source names the revision itself, so that no later push can change it.
	// Tagged says that it was found by a git tag.
	Pinned, Tagged bool
}

// Followed notes that the entry at a position follows the source's ref.
func (s Source) Followed(at rendered.Position) rendered.Followed {
	return rendered.Followed{Gap: rendered.Gap{
		Position: at, What: "what " + s.String() + " holds later: a push there needs no pull request here",
		Hint: "pin the source to a commit or a digest", Source: s.String(), StandIn: true,
	}}
}

// Source gives the files of a source that the policy lists.
func (f *Fetcher) Source(ctx context.Context, source Source) (*Files, error) {
	if source.IsOCI() {
		return f.artifact(ctx, source)
	}
	return f.git(ctx, source, f.Sources, SourcesSetting)
}
