package check

import (
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/report"
)

// Paths turns a file of a rendered repository into the name to print. Nil prints it as it is.
type Paths func(file string) string

// Position gives a place in the repository as it is to be printed.
func (p Paths) Position(at render.Position) diag.Position {
	if p != nil {
		at.File = p(at.File)
	}
	return at
}

// Set makes the set of a rendered cluster.
func (p Paths) Set(cluster *render.Cluster) Set {
	set := Set{Name: cluster.Name, Cluster: cluster.Declared, Items: make([]Item, len(cluster.Objects))}
	for i, o := range cluster.Objects {
		file := o.File
		if file == "" && o.Root != nil {
			file = o.Root.Path
		}
		set.Items[i] = Item{
			Review: o.Review(), File: p.Position(render.Position{File: file}).File, Scrub: o.Scrub,
			Locate: func(path []string) diag.Position { return p.Position(o.Locate(path...)) },
		}
	}
	for _, o := range cluster.Context {
		set.Context = append(set.Context, o.Value)
	}
	return set
}

// Gaps words what the renderer did not follow. If strict, each leaves the result undecided.
func (p Paths) Gaps(gaps []render.Gap, strict bool) (unchecked []report.Finding) {
	level := diag.Warning
	if strict {
		level = diag.Error
	}
	for _, gap := range gaps {
		unchecked = append(unchecked, report.Finding{
			Level: level, Position: p.Position(gap.Position), Object: report.Object(gap.Unit), Message: gap.What, Fix: gap.Hint,
		})
	}
	return unchecked
}

// Faults words what the renderer could not read or build.
func (p Paths) Faults(failures []render.Failure) (faults []diag.Fault) {
	for _, failure := range failures {
		failure.Position = p.Position(failure.Position)
		faults = append(faults, failure.Named())
	}
	return faults
}
