// Package rendered holds what every part of the renderer produces: an [Object]
// that knows where its fields came from, a [Gap] for what could not be
// followed, and a [Failure] for what could not be built.
package rendered

import (
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/manifests"
)

// Position is a place in the repository, with a file that is relative to the source's top.
type Position = diag.Position

// Locator finds the line that set a field. List positions are decimal.
type Locator func(path ...string) Position

// Object is a Kubernetes object as the reconciler would apply it.
type Object struct {
	// Value may be shared between results and must not be changed. It holds a
	// Secret's real values, so print what package redact makes of it.
	Value bundles.Object
	// Unknown lists the paths whose real value is not in the repository.
	Unknown [][]string
	// Locate gives the file and line that set a field, or its nearest parent; with
	// no path, where the object is defined. It works after the source is closed.
	// The first call for a root can cost a build.
	Locate Locator
	// File holds a plain object. It is empty for one that was built.
	File string
	Root *Root
	// Implied marks a Namespace that a reconciler creates without a manifest.
	Implied bool
	// Request is set for an AdmissionReview in a plain file. Value is nil if that is a DELETE.
	Request *manifests.Request

	// reread is set while Value is an outline.
	reread func() bundles.Object
}

// Review is the question to put to the cluster bundle about the object.
func (o *Object) Review() bundles.Review {
	review := manifests.Item{Object: o.Value, Request: o.Request}.Review()
	review.Unknown = o.Unknown
	return review
}

// Cluster is a set of objects that are judged together.
type Cluster struct {
	// Name is for people, and for matching the clusters of two results. It is
	// empty for objects that nothing ties to a cluster.
	Name string
	// Declared is Name if the policy defines that cluster, and otherwise empty.
	// It is the value for bundles.Review.Cluster.
	Declared string
	// Objects are to be judged. One name appears twice only if two definitions differ, or in plain files.
	Objects []*Object
	// Context holds objects that belong in the inventory and are judged under another cluster.
	Context    []*Object
	Roots      []*Root
	Incomplete Incomplete
}

// Incomplete lists the namespaces in which a cluster may have objects that were not rendered. The empty name stands for all.
type Incomplete []string

// Covers reports whether objects of a namespace may be missing or, for the empty name, any objects at all.
func (i Incomplete) Covers(namespace string) bool {
	return slices.ContainsFunc(i, func(name string) bool { return name == "" || namespace == "" || name == namespace })
}

// Root is one thing that is built as a whole.
type Root struct {
	// Path is the folder or chart that was built.
	Path string
	// Unit is the Flux Kustomization, HelmRelease, Application or ApplicationSet
	// that applies it. It is zero for a root that nothing in the repository applies.
	Unit bundles.ObjectRef
	// Definition is the object that Unit names, or nil.
	Definition *Object
	// Cluster is where the root's objects go.
	Cluster string
	// Parent is the root that holds Unit.
	Parent *Root
	// Inputs lists, sorted, the files that the build read, the folders that it
	// listed and the paths that it looked for in vain.
	Inputs []string
	// Follows lists the branches and tags that the root was rendered from, other than the tree's own.
	Follows []Followed
	// Reused says that the build was taken from an earlier result.
	Reused bool
}

// Gap is something that a reconciler would apply and the renderer did not follow.
type Gap struct {
	Position
	// Unit is the object that asks for it, if there is one.
	Unit bundles.ObjectRef `json:"unit,omitzero"`
	// What names it, and why it was not followed.
	What string `json:"what"`
	// Hint is the setting or step that would let it be checked.
	Hint string `json:"hint,omitempty"`
	// Fetch is set for a remote source.
	Fetch Fetch `json:"-"`
	// Source is the name by which a policy accepts it unseen: a URL, a Secret or a path, and otherwise Unit.
	Source string `json:"-"`
	// Namespace is where the missing objects would go. It is empty if they could go anywhere.
	Namespace string `json:"-"`
	// StandIn says that the repository's own files were rendered in place of what is
	// unknown. Such a gap hides no object, and a change to those files is judged as usual.
	StandIn bool `json:"-"`

	// Digest and Inputs are all that the unknown objects depend on, so two commits can be compared
	// for a change to them. Inputs are paths, and left nil they are all those that the root read.
	Digest string   `json:"-"`
	Inputs []string `json:"-"`
	// Unrelated lists the files that the build read and that cannot affect the unknown objects.
	Unrelated []string `json:"-"`
	// Folders may hold further inputs, which no build came to read.
	Folders []string `json:"-"`
	// Imports lists the extensions of files that a program could import from anywhere in the repository.
	Imports []string `json:"-"`
}

// Failure is the fault of a file that could not be read, or of a root that could not be built.
type Failure struct {
	diag.Fault
	// Unit is the object that applies the root, if there is one.
	Unit bundles.ObjectRef
	// Fetch is set if a listed source could not be fetched.
	Fetch Fetch
}

// Named gives the fault as it is reported, with the unit's name in its message.
func (f Failure) Named() diag.Fault {
	f.Cause = nil
	if f.Unit.Kind != "" {
		f.Message = f.Unit.String() + ": " + f.Message
	}
	return f.Fault
}

// Error gives the file and line, the unit and the cause.
func (f Failure) Error() string {
	f.Column = 0
	return f.Named().Error()
}

// SubmoduleGap reports a git submodule, whose files a commit does not hold.
func SubmoduleGap(dir string) Gap {
	return Gap{Position: Position{File: dir}, What: "the git submodule " + dir, Hint: "check it in its own repository", Source: dir}
}
