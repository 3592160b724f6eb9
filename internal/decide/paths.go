package decide

import (
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/report"
)

// Paths turns a file of a rendered repository into the name to print. Nil prints it as it is.
type Paths func(file string) string

// Position gives a place in the repository as it is to be printed.
func (p Paths) Position(at diag.Position) diag.Position {
	if p != nil {
		at.File = p(at.File)
	}
	return at
}

// Cluster gives a copy of a cluster whose objects name their files as they are to be printed.
func (p Paths) Cluster(cluster *rendered.Cluster) *rendered.Cluster {
	printed := *cluster
	printed.Objects = make([]*rendered.Object, len(cluster.Objects))
	for i, o := range cluster.Objects {
		copied := *o
		if copied.File == "" && o.Root != nil {
			copied.File = o.Root.Path
		}
		copied.File = p(copied.File)
		copied.Locate = func(path ...string) diag.Position { return p.Position(o.Locate(path...)) }
		printed.Objects[i] = &copied
	}
	return &printed
}

// Gaps words what the renderer did not follow. If strict, each leaves the result undecided.
func (p Paths) Gaps(gaps []rendered.Gap, strict bool) (unchecked []report.Finding) {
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
func (p Paths) Faults(failures []rendered.Failure) (faults []diag.Fault) {
	for _, failure := range failures {
		failure.Position = p.Position(failure.Position)
		faults = append(faults, failure.Named())
	}
	return faults
}
