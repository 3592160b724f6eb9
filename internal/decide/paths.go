package decide

import (
	"github.com/remit/remit/bundles"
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

// Gaps words what the renderer did not follow. If strict, each that the policy does not accept leaves the result undecided.
func (p Paths) Gaps(gaps []rendered.Gap, settings bundles.Settings, strict bool) (unchecked, trusted []report.Finding) {
	for _, gap := range gaps {
		f := report.Finding{Level: diag.Warning, Position: p.Position(gap.Position), Object: report.Object(gap.Unit), Message: gap.What, Source: gap.Source}
		if reason, accepted := settings.Unknown.Accepts(gap.Source); accepted {
			f.Exemption = &report.Exemption{Reason: reason}
			trusted = append(trusted, f)
			continue
		}
		if gap.Fetch.Setting != "" {
			f.Cause = report.NotListed
		}
		if f.Fix = gap.Hint; strict {
			f.Level = diag.Error
		}
		unchecked = append(unchecked, f)
	}
	return unchecked, trusted
}

// Faults words what the renderer could not read or build.
func (p Paths) Faults(failures []rendered.Failure) (faults []diag.Fault) {
	for _, failure := range failures {
		failure.Position = p.Position(failure.Position)
		faults = append(faults, failure.Named())
	}
	return faults
}
