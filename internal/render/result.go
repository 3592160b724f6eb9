package render

import (
	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/render/bound"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/render/unit"
)

// The parts of a result. Package rendered describes them.
type (
	Object   = rendered.Object
	Cluster  = rendered.Cluster
	Root     = rendered.Root
	Position = rendered.Position
	Gap      = rendered.Gap
	Failure  = rendered.Failure
)

// Limits bound the time and memory of each build.
type Limits = bound.Limits

// Options steer [Render]. The zero value renders everything and fetches nothing.
type Options struct {
	// Settings come from the policy, never from the repository being rendered.
	Settings bundles.Settings
	// Within names the folders in which to look for roots. Empty means the whole source.
	Within []string
	// Exclude, if set, keeps a file or folder from being a root. A root may still read it.
	Exclude func(path string) bool
	// URLs also mean "this repository", beside the policy's list and the source's git remotes.
	URLs []string
	// Branch is the branch that this tree is, or is to be merged into. A unit that
	// follows another is reported as a gap. Empty stands for main and master, and for
	// a checkout's own branch and the default branch of its origin.
	Branch string
	// Tag is the signed tag that the gate moves along Branch, if it is known to have one. A
	// source that follows the tag remit/BRANCH is understood without it, unless it is newly proposed.
	Tag string
	// Previous is an earlier result with the same settings. A build whose inputs
	// are unchanged is taken from it.
	Previous *Result
	// Proposed marks the source as an unreviewed change to Previous. The roots of
	// Previous stay roots, and no new URL is taken to mean this repository.
	Proposed bool
	// Edited gives some files another content than the source has. It is keyed by their
	// paths in the repository, and for [OnDisk] by their absolute paths without links.
	Edited map[string][]byte
	// Origin is where other refs of this repository are fetched from, if the policy lists
	// it under render.sources. Without one, they are first looked for in the source's clone.
	Origin gitrepo.Remote
	// Outlines saves memory for a caller that takes each object through its Whole method, and compares no two results.
	Outlines bool
	// Suggest asks for the parts of a result that help to write a policy.
	Suggest bool
	// Progress, if set, is told how many of the builds that run in parallel are done.
	Progress func(done, total int)
	// CacheDir holds fetched charts and kustomize builds. Empty means no cache.
	CacheDir string
	// Helm is the program to run. Empty means helm on the PATH.
	Helm   string
	Limits Limits
}

// Result is a repository as its reconcilers would apply it.
type Result struct {
	// Clusters are sorted by name.
	Clusters []*Cluster
	// Gaps lists what was not checked. With Settings.Render.Strict, any gap means "could not decide".
	Gaps []Gap
	// Failures lists what could not be read or built. Any failure means "could not decide".
	Failures []Failure
	// Unknown holds the gaps and the failures again, once for each cluster that they are in.
	Unknown []*Unknown
	// Unreadable lists the files that cannot be parsed, and that nothing applies. They decide nothing.
	Unreadable []Failure
	// Unused lists the files that hold objects which no root applies.
	Unused []string
	// Skipped counts the YAML and JSON documents that are no Kubernetes objects.
	Skipped int
	// Assumed is the URL that was taken to mean this repository, if one had to be guessed.
	Assumed string
	// Own lists the URLs by which units name this repository.
	Own []string
	// Name is what the repository is called. Lookalikes maps each unlisted URL that seems to mean
	// it to the folder which that source would hold. Both are set only with [Options.Suggest].
	Name       string
	Lookalikes map[string]string

	// What a later render takes over.
	builds  *unit.Memo `isolate:"-"` // The server's child process keeps these two, and sends the rest.
	entries []*entry   `isolate:"-"`
	// blobs and parsed are set only for a commit. They stay in the child process too.
	blobs  *tree.Blobs `isolate:"-"`
	parsed parsedFiles `isolate:"-"`
	// followsTag says that some source follows the branch by way of the gate's tag.
	followsTag bool
	own        map[string]bool
	parts      map[string]bool // The files that were not read as plain files.
	top        string
	// otherValues holds the values files in local charts, other than their defaults.
	otherValues map[string]bool
	// objectless lists the plain files that hold no object.
	objectless []string
	// referred holds the sources, ConfigMaps and Secrets that some unit looked up, in its cluster and in the one with no name.
	referred map[placedKey]bool
}
