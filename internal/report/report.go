// Package report words findings and lint problems, for people and for programs.
//
// [Denial] is the one wording of a violation: rule, object, field, what is
// wrong and the fix. [Compact] is the same on one line. [Result.Write] and
// [Lint.Write] print a whole run in one of the formats. Text that came from a
// manifest or a policy passes through [Clean], so it cannot drive a terminal or
// a CI runner.
package report

import (
	"slices"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
)

// The output formats. Each Write method takes those that suit it.
const (
	Text   = "text"
	JSON   = "json"
	SARIF  = "sarif"
	JUnit  = "junit"
	GitHub = "github"
	GitLab = "gitlab"
)

// Finding is one violation, or one thing that was not checked.
type Finding struct {
	Rule    string     `json:"rule"`
	Level   diag.Level `json:"level"`
	Message string     `json:"message"`
	Fix     string     `json:"fix"`
	diag.Position
	Field       string              `json:"field"`
	Object      Object              `json:"object"`
	Cluster     string              `json:"cluster,omitempty"`
	Enforcement bundles.Enforcement `json:"enforcement,omitempty"`
	// Patch is what remit check --fix would write.
	Patch []bundles.PatchOperation `json:"patch,omitempty"`
	// Failed marks a rule that raised an error or ran out of time.
	Failed    bool     `json:"failed,omitempty"`
	Approvers []string `json:"approvers,omitempty"`
	// Source names something that was not rendered, as remit.yaml would to accept it.
	Source string `json:"source,omitempty"`
	// Cause is set for a remote source: it is [NotListed] or [NotFetched].
	Cause string `json:"cause,omitempty"`
	// Exemption lifted the finding or, in [Result.Findings], has expired.
	Exemption *Exemption `json:"exemption,omitempty"`
}

// Object is a [bundles.ObjectRef] whose JSON always has a namespace.
type Object struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
}

func (o Object) String() string { return bundles.ObjectRef(o).String() }

// Exemption is what a reader needs to know of one.
type Exemption struct {
	Reason  string    `json:"reason"`
	Expires time.Time `json:"expires,omitzero"`
}

// From takes a finding of the evaluator. Only a rule that denies gives an error.
func From(f bundles.Finding) Finding {
	found := Finding{
		Rule: f.Rule, Level: diag.Warning, Message: f.Message, Fix: f.Fix, Position: diag.Position{File: f.File, Line: f.Line},
		Field: f.Field, Object: Object(f.Object), Cluster: f.Cluster, Enforcement: f.Enforcement, Failed: f.Failed, Patch: f.Patch, Approvers: f.Approvers, Source: f.Source,
	}
	if f.Enforcement == bundles.Deny {
		found.Level = diag.Error
	}
	if e := f.Exemption; e != nil {
		found.Exemption = &Exemption{Reason: e.Reason, Expires: e.Expires}
	}
	return found
}

// Result is the outcome of checking objects.
type Result struct {
	Checked  int       `json:"checked"` // Objects.
	Skipped  int       `json:"skipped"` // Documents that are no Kubernetes objects.
	Findings []Finding `json:"findings"`
	Exempted []Finding `json:"exempted"`
	// Unchecked has what no verdict was reached on. Rule and Object may be
	// empty. An entry whose level is error leaves the result undecided.
	Unchecked []Finding    `json:"unchecked"`
	Faults    []diag.Fault `json:"errors"`
	// Trusted has what was not checked and passes all the same. Approvers
	// names who approved it, or else Exemption says why the policy accepts it.
	Trusted  []Finding `json:"trusted,omitempty"`
	Coverage Coverage  `json:"coverage,omitzero"`
	// Unrendered says why the coverage is not complete.
	Unrendered []Unrendered `json:"unrendered,omitempty"`
	// RenderBlock is the render block of remit.yaml that would also allow what is not listed.
	RenderBlock string `json:"renderBlock,omitempty"`
	// Ungrouped has the text format print every entry in full, however many there are.
	Ungrouped bool `json:"-"`
	// Notes are for a person to read. They decide nothing.
	Notes []string `json:"notes,omitempty"`
	// Revision is that of the bundle that judged.
	Revision string `json:"revision,omitempty"`
	// Passed lists the objects without findings, which only JUnit names.
	Passed []Subject `json:"-"`
}

// Subject is an object that was checked.
type Subject struct {
	File, Cluster string
	Object        Object
}

// Refused reports whether a rule that denies was broken.
func (r *Result) Refused() bool { return slices.ContainsFunc(r.Findings, isError) }

// Undecided reports whether something that had to be checked was not. It outranks Refused.
func (r *Result) Undecided() bool {
	return len(r.Faults) > 0 || slices.ContainsFunc(r.Unchecked, isError)
}

func isError(f Finding) bool { return f.Level == diag.Error }
