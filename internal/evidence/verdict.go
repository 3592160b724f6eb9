// Package evidence is the gate's signed record of each change that landed on a branch.
//
// [Sign] wraps a [Verdict] in an in-toto statement and a DSSE envelope. [Check]
// verifies a run of them: the signatures, that they chain without a gap, and that
// each verdict follows from its facts under its policy. It does no I/O, so a
// saved [Dossier] can be checked anywhere. A statement proves what the forge
// told the gate, and not who was at the keyboard.
package evidence

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/pr"
	"github.com/remit/remit/internal/report"
)

// Result is what the forge rules made of a change.
type Result string

// NotObserved means that the gate could not judge the change, or was not yet watching the branch.
const (
	Passed      Result = "passed"
	Refused     Result = "refused"
	NotObserved Result = "not-observed"
)

// Verdict is a statement's predicate.
type Verdict struct {
	// Repository is its address in a browser.
	Repository string `json:"repository"`
	Branch     string `json:"branch"`
	// Previous is where the branch was before the change. It is empty in a branch's first statement.
	Previous string `json:"previous,omitempty"`
	Commit   string `json:"commit"`
	Tree     string `json:"tree"`
	// Pull is the number of the pull request, or 0 for a direct push.
	Pull int `json:"pull,omitempty"`
	// Time is when the facts were gathered.
	Time time.Time `json:"time"`

	// Author opened the pull request, or made the direct push.
	Author  forge.User   `json:"author,omitzero"`
	Pushers []forge.User `json:"pushers,omitempty"`
	// Approvals has those that did not count too, each with the reason.
	Approvals []forge.Approval `json:"approvals,omitempty"`
	// Teams lists, for each team that a rule asked about, those of the people above who were in it.
	Teams map[string][]forge.User `json:"teams,omitempty"`

	// Policy and Facts are absent if the change could not be judged at all. Facts is the SHA-256 of the saved facts.
	Policy *Policy `json:"policy,omitempty"`
	Facts  string  `json:"facts,omitempty"`

	Result   Result      `json:"result"`
	Reason   string      `json:"reason"`
	Findings []Finding   `json:"findings,omitempty"`
	Accepts  *Acceptance `json:"accepts,omitempty"`
}

// Policy is the release that a change was judged by.
type Policy struct {
	api.ReleaseID
	Revisions api.Revisions `json:"revisions"`
}

// Finding is one reason why a change did not pass.
type Finding struct {
	Rule      string   `json:"rule,omitempty"`
	Message   string   `json:"message"`
	File      string   `json:"file,omitempty"`
	Owners    []string `json:"owners,omitempty"`
	Cluster   string   `json:"cluster,omitempty"`
	Namespace string   `json:"namespace,omitempty"`
}

func (f Finding) String() string {
	return report.OneLine(cmp.Or(f.File, "the change") + ": " + f.Message)
}

// Acceptance says that a team let the tag pass earlier changes which did not pass.
type Acceptance struct {
	Commits []string     `json:"commits"`
	Team    string       `json:"team"`
	By      []forge.User `json:"by"`
}

// Accepted lists the commits that the change accepts.
func (v Verdict) Accepted() []string {
	if v.Accepts == nil {
		return nil
	}
	return v.Accepts.Commits
}

// maxFindings keeps a statement small. The facts give all of them.
const maxFindings = 50

func resultOf(o *pr.Outcome) Result {
	return map[forge.State]Result{forge.Success: Passed, forge.Failure: Refused, forge.Error: NotObserved}[o.State()]
}

// Describe fills in the people and the result, from the outcome of the forge rules.
func (v *Verdict) Describe(f *pr.Facts, o *pr.Outcome) {
	accounts := func(logins ...string) []forge.User {
		return slices.DeleteFunc(append([]forge.User{}, f.Accounts...), func(u forge.User) bool { return !slices.Contains(logins, u.Login) })
	}
	if author := accounts(f.PR.Author); len(author) > 0 {
		v.Author = author[0]
	}
	v.Time, v.Pushers, v.Approvals, v.Teams = f.At.UTC(), accounts(f.PR.Pushers...), f.Reviews, map[string][]forge.User{}
	for team, logins := range f.PR.Teams {
		v.Teams[team] = accounts(logins...)
	}
	v.Result, v.Reason = resultOf(o), o.Verdict()
	findings := slices.Concat(o.Unchecked, o.Findings)
	for _, fault := range o.Faults {
		findings = append(findings, report.Finding{Level: diag.Error, Position: fault.Position, Message: fault.Message})
	}
	for _, found := range findings {
		if found.Level != diag.Error || len(v.Findings) == maxFindings {
			continue
		}
		finding := Finding{Rule: found.Rule, Message: forge.Shorten(found.Message, 500), File: found.File, Cluster: found.Cluster, Namespace: found.Object.Namespace}
		if at := slices.IndexFunc(f.Changes, func(c bundles.Change) bool { return c.Path == found.File }); at >= 0 {
			finding.Owners = f.Changes[at].Owners
		}
		v.Findings = append(v.Findings, finding)
	}
}
