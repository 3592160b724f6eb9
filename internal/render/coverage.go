package render

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/render/unit"
	"github.com/remit/remit/internal/yamldoc"
)

// Unknown is a gap or a failure in one cluster, with all that it depends on.
type Unknown struct {
	// Gap describes a failure too.
	Gap
	// Failure is set if a file could not be read or a root could not be built.
	Failure *Failure
	Cluster string
	// Root is nil for what no root leads to.
	Root *Root
	// Reads lists the objects that shape it: its unit, and those that the unit looks up.
	Reads []unit.Key
}

// incomplete gives the namespaces of a cluster in which something unknown may have objects.
// What is tied to no cluster is taken to be in all of them.
func incomplete(cluster string, unknown []*Unknown) (namespaces rendered.Incomplete) {
	for _, u := range unknown {
		inCluster := u.Cluster == cluster || u.Cluster == "" || cluster == "" && !IsSpare(u.Cluster)
		if inCluster && !u.StandIn && !slices.Contains(namespaces, u.Namespace) {
			namespaces = append(namespaces, u.Namespace)
		}
	}
	return namespaces
}

// Coverage counts the sources that a reconciler would apply, and how many of them were rendered in full.
// A source is a unit, a top-most kustomization or chart, a folder of plain files or a submodule.
// Both counts are zero if there were only plain files, and all were read.
func (r *Result) Coverage() (complete, sources int) {
	whole := map[*Root]bool{}
	built := slices.ContainsFunc(r.entries, func(e *entry) bool { return e.kind != plainFiles })
	for _, cluster := range r.Clusters {
		for _, root := range cluster.Roots {
			whole[root], built = true, built || root.Definition != nil
		}
	}
	if !built && len(r.Unknown) == 0 {
		return 0, 0
	}
	for _, u := range r.Unknown {
		if u.Root == nil {
			sources++
		} else {
			whole[u.Root] = false
		}
	}
	for _, isWhole := range whole {
		if isWhole {
			complete++
		}
	}
	return complete, sources + len(whole)
}

// IsSpare reports whether a cluster's name marks objects that no unit in the repository applies.
func IsSpare(cluster string) bool { return strings.HasPrefix(cluster, spareCluster) }

// unreadable gives the fault of a single file, or of the repository as a whole.
func unreadable(fault diag.Fault) *Unknown {
	gap := Gap{Position: fault.Position, What: fault.Message, Source: fault.File, Digest: fault.File + " " + fault.Message, Inputs: []string{fault.File}}
	return &Unknown{Gap: gap, Failure: &Failure{Fault: fault}}
}

// addUnknown records the gaps of a build, and its failure.
func (x *expansion) addUnknown(b built) {
	if len(b.Gaps) == 0 && b.err == nil {
		return
	}
	given, reads := []string{unit.Content(b.Unit)}, append([]unit.Key{unit.KeyOf(b.Unit.Value)}, b.Reads...)
	describe := func(gap Gap) *Unknown {
		if gap.File == "" {
			gap.Position = b.Unit.Locate()
		}
		if gap.Inputs == nil && !gap.StandIn {
			gap.Inputs = b.root.Inputs
		}
		gap.Unit, gap.Namespace = b.root.Unit, cmp.Or(b.Namespace, gap.Namespace)
		gap.Source = cmp.Or(gap.Source, b.root.Unit.String(), b.root.Path)
		gap.Digest = unit.Digest(slices.Concat(given, b.Given, []string{gap.Source, gap.Digest}))
		return &Unknown{Gap: gap, Cluster: b.root.Cluster, Root: b.root, Reads: reads}
	}
	for _, gap := range b.Gaps {
		u := describe(gap)
		// A retry or a credential can mend a fetch, so nobody is asked to vouch for it.
		if gap.Fetch.Failure != "" {
			u.What += ": " + gap.Fetch.Failure
			u.Failure = &Failure{Fault: diag.Fault{Position: u.Position, Message: u.What, Hint: u.Hint}, Unit: u.Unit, Fetch: u.Fetch}
		}
		x.unknown = append(x.unknown, u)
	}
	if b.err != nil {
		fault := diag.AsFault(b.err)
		u := describe(Gap{Position: fault.Position, What: fault.Message})
		fault.Position = u.Position
		u.Failure, u.Folders = &Failure{Fault: fault, Unit: b.root.Unit}, b.Folders
		x.addFailure(u, b.root)
	}
}

// addFailure records a failure in a root. A file that cannot be parsed, such as a template for
// people to copy, is no failure if no unit leads to it: no reconciler could apply it as it is.
// In a repository without units, only a Jinja template is sure to be such a file.
func (x *expansion) addFailure(u *Unknown, root *Root) {
	if root.Definition == nil && (IsSpare(root.Cluster) || x.isJinja(u.File)) && !x.parses(u.File) {
		x.unreadable = append(x.unreadable, *u.Failure)
		return
	}
	u.Cluster, u.Root = root.Cluster, root
	x.unknown = append(x.unknown, u)
}

// isJinja reports whether a plain file is a template of an Ansible role, or holds a Jinja statement.
func (x *expansion) isJinja(name string) bool {
	dir := path.Dir(name)
	if x.files.byName[name] == nil || x.files.kustomizations[dir] != nil {
		return false
	}
	data, _ := tree.Read(x.env.Tree, name)
	inRole := path.Base(dir) == "templates" && tree.Is(x.env.Tree, path.Join(dir, "../tasks"), tree.Dir)
	return inRole || bytes.Contains(data, []byte("{%")) && bytes.Contains(data, []byte("%}"))
}

func (x *expansion) parses(name string) bool {
	if f := x.files.byName[name]; f != nil {
		return f.link || len(f.Faults) == 0
	}
	data, err := tree.Read(x.env.Tree, name)
	if err != nil || x.files.kustomizations[path.Dir(name)] == nil {
		return true
	}
	_, err = yamldoc.Parse(data)
	return err == nil
}

// surveyed gives what the first look at the files could not follow. Once units say what
// is applied, it hides nothing in their clusters: a unit that leads to it has a gap of its own.
func (x *expansion) surveyed() (unknown []*Unknown) {
	for _, gap := range x.files.gaps {
		gap.Source, gap.Digest = cmp.Or(gap.Source, gap.File), gap.What
		if gap.File != "" {
			gap.Inputs = []string{gap.File, tree.GitModules}
		}
		u := &Unknown{Gap: gap}
		if len(x.claimed) > 0 || gap.File == "" {
			u.Cluster = spareCluster
		}
		unknown = append(unknown, u)
	}
	for _, failure := range x.files.failures {
		unknown = append(unknown, unreadable(failure.Fault))
	}
	return unknown
}
