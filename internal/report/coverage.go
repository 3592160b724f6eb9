package report

import (
	"fmt"
	"strings"

	"github.com/remit/remit/internal/diag"
)

// Coverage says how much of a repository was rendered. It is zero if only plain files were read.
type Coverage struct {
	// Sources counts the units, top-most kustomizations and charts, and folders of plain files.
	Sources int `json:"sources"`
	// Rendered counts those that were rendered in full.
	Rendered int `json:"rendered"`
}

// Missing counts the sources that were rendered in part, or not at all.
func (c Coverage) Missing() int { return c.Sources - c.Rendered }

// String gives the coverage as a sentence.
func (c Coverage) String() string {
	return fmt.Sprintf("Rendered %d of %s.", c.Rendered, Count(c.Sources, "source"))
}

// Trusted words an entry of [Result.Trusted].
func Trusted(f Finding) string {
	why := Detail{"approved", strings.Join(f.Approvers, ", ")}
	if f.Exemption != nil {
		why = Detail{"accepted", f.Exemption.Reason}
	}
	subject := f.Object.String()
	if subject == "" {
		subject = f.Source
	}
	return Block(OneLine(subject), details(Detail{"what", f.Message}, why, Detail{"cluster", f.Cluster}))
}

// Unapplied is the note for a file that cannot be parsed, and that nothing applies.
func Unapplied(fault diag.Fault) string {
	return "nothing applies " + fault.File + ", which cannot be read as a manifest: " + fault.Message
}
