package gate

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/doctor"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/pr"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/server/internal/store"
)

// Summary is a decision as a list shows it.
type Summary struct {
	Thread     string      `json:"-"`
	Serial     int64       `json:"-"`
	Repository string      `json:"repository"`
	Subject    pr.Subject  `json:"subject"`
	Title      string      `json:"title,omitempty"`
	State      forge.State `json:"state"`
	Verdict    string      `json:"verdict"`
	Time       time.Time   `json:"time"`
}

// Page is all that a decision's page shows.
type Page struct {
	Summary
	Release api.ReleaseID `json:"release"`
	// Outcome is nil if the gate could not judge at all, and Failure then says why.
	Outcome *pr.Outcome  `json:"outcome,omitempty"`
	Failure diag.Fault   `json:"failure,omitzero"`
	Rules   []RuleResult `json:"rules,omitempty"`
	// Approvers says who can still give each approval that is missing.
	Approvers []Approvers `json:"approvers,omitempty"`
	// History has the decisions on the same subject, newest first.
	History []Summary `json:"-"`
}

// RuleResult is what one rule made of a change.
type RuleResult struct {
	ID    string `json:"id"`
	Title string `json:"title,omitempty"`
	// Result is "refused", "not checked", "warning", "exempt" or "no finding".
	Result   string    `json:"result"`
	Findings []Finding `json:"findings,omitempty"`
}

// Finding is one finding of a rule, in the words that a terminal shows.
type Finding struct {
	Place   string          `json:"place,omitempty"`
	Text    string          `json:"text"`
	Details []report.Detail `json:"details,omitempty"`
}

// Approvers are those of a team, or the one owner, whose approval would count.
type Approvers struct {
	Name   string   `json:"name"`
	Logins []string `json:"logins"`
}

// describe makes the row that keeps a decision.
func (r *run) describe(ctx context.Context, d decision) (store.GateDecision, error) {
	page := Page{
		Summary: Summary{Repository: r.place.Repo, Subject: d.subject, Title: d.seen.pull.Title, State: d.state(), Time: time.Now()},
		Release: r.release.ReleaseID, Outcome: d.outcome,
	}
	same := ""
	if d.err != nil {
		page.Verdict, page.Failure = "Could not decide.", diag.Fault{Message: d.err.Error(), Hint: diag.Hint(d.err)}
	} else {
		page.Title, page.Verdict = d.facts.Claimed.Title, d.outcome.Verdict()
		page.Rules, page.Approvers = r.ruleResults(d.outcome), r.approvers(ctx, d)
		same = digest(page.Rules, d.outcome.People, d.outcome.Reviews, r.release.Revisions)
	}
	summary, err := json.Marshal(page.Summary)
	if err != nil {
		return store.GateDecision{}, err
	}
	whole, err := json.Marshal(page)
	return store.GateDecision{
		Thread: r.thread(d.subject), Repository: r.id, Digest: digest(page.Verdict, same), Decided: page.Time,
		Summary: string(summary), Page: string(whole), Facts: d.saved,
	}, err
}

// ruleResults lists every rule, those that stop the change first. Checks that are built in are listed if they found something.
func (r *run) ruleResults(o *pr.Outcome) (results []RuleResult) {
	order := []string{"not checked", "refused", "warning", "exempt", "no finding"}
	for _, bundle := range []*bundles.Bundle{r.policy.Forge, r.policy.Cluster} {
		for _, rule := range bundle.Rules() {
			results = append(results, RuleResult{ID: rule.ID, Title: rule.Title, Result: "no finding"})
		}
	}
	add := func(findings []report.Finding, ifError, otherwise string, word func(report.Finding) Finding) {
		for _, f := range report.AcrossClusters(findings) {
			at := slices.IndexFunc(results, func(result RuleResult) bool { return result.ID == f.Rule })
			if at < 0 {
				at, results = len(results), append(results, RuleResult{ID: f.Rule, Result: "no finding"})
			}
			result, worded := otherwise, word(f)
			if f.Level == diag.Error {
				result = ifError
			}
			if slices.Index(order, result) < slices.Index(order, results[at].Result) {
				results[at].Result = result
			}
			if f.Column = 0; f.File != "" {
				worded.Place = report.OneLine(f.Position.String())
			}
			results[at].Findings = append(results[at].Findings, worded)
		}
	}
	add(o.Unchecked, "not checked", "warning", func(f report.Finding) Finding { return Finding{Text: report.NotChecked(f)} })
	add(o.Findings, "refused", "warning", func(f report.Finding) Finding { return Finding{Text: report.Headline(f), Details: report.Details(f)} })
	add(o.Exempted, "exempt", "exempt", func(f report.Finding) Finding { return Finding{Text: report.Exempt(f)} })
	slices.SortStableFunc(results, func(a, b RuleResult) int { return slices.Index(order, a.Result) - slices.Index(order, b.Result) })
	return results
}

// approvers leaves out the author, the pushers, the gate itself, and whoever has approved already.
func (r *run) approvers(ctx context.Context, d decision) (all []Approvers) {
	if d.subject.Landed {
		return nil
	}
	own, _ := r.client.OwnAccounts(ctx) // If they are unknown, the decision says so.
	people := d.outcome.People
	cannot := slices.Concat([]string{people.Author}, people.Pushers, people.Approvals)
	for _, user := range own {
		cannot = append(cannot, user.Login)
	}
	for _, f := range d.outcome.Findings {
		for _, name := range f.Approvers {
			if f.Level != diag.Error || slices.ContainsFunc(all, func(a Approvers) bool { return a.Name == name }) {
				continue
			}
			members, isTeam := d.seen.members[name]
			logins := []string{}
			for _, member := range members {
				logins = append(logins, member.Login)
			}
			if !isTeam && !strings.ContainsAny(name, "/@") {
				logins = append(logins, name)
			}
			slices.Sort(logins)
			all = append(all, Approvers{Name: name, Logins: slices.DeleteFunc(logins, func(login string) bool { return slices.Contains(cannot, login) })})
		}
	}
	return all
}

// Summaries lists the newest decisions of a thread, or of all for "".
func Summaries(ctx context.Context, db *store.Store, thread string, limit int) ([]Summary, error) {
	rows, err := db.GateDecisions(ctx, thread, limit)
	summaries := make([]Summary, len(rows))
	for i := 0; err == nil && i < len(rows); i++ {
		summaries[i] = Summary{Thread: rows[i].Thread, Serial: rows[i].Serial}
		err = json.Unmarshal([]byte(rows[i].Summary), &summaries[i])
	}
	return summaries, err
}

// ReadPage returns the decision of a thread that has the serial or, for 0, the newest.
func ReadPage(ctx context.Context, db *store.Store, thread string, serial int64) (Page, error) {
	const maxHistory = 50
	row, err := db.GateDecision(ctx, thread, serial)
	if err != nil {
		return Page{}, err
	}
	page := Page{Summary: Summary{Thread: row.Thread, Serial: row.Serial}}
	if err := json.Unmarshal([]byte(row.Page), &page); err != nil {
		return Page{}, err
	}
	page.History, err = Summaries(ctx, db, thread, maxHistory)
	return page, err
}

// Standing is how a repository's gate is doing.
type Standing struct {
	Repository string
	// Swept is when the last full sweep ended. It is zero before the first.
	Swept time.Time
	// Waiting counts the jobs that are due, and Failing has those whose last attempt failed.
	Waiting int
	Failing []store.GateJob
	// Checks are what the doctor last found.
	Checks []doctor.Check
	// Tag is the tag's name, if there is one. It is at Tagged, and HeldAt is the change that it cannot pass.
	Tag, Tagged, HeldAt string
}

// Standings describes each gate.
func (s *Service) Standings(ctx context.Context) (all []Standing, err error) {
	for _, r := range s.repositories {
		var last sweepState
		if err := r.load(ctx, "sweep", &last); err != nil {
			return nil, err
		}
		jobs, err := s.DB.GateJobs(ctx, r.id)
		if err != nil {
			return nil, err
		}
		standing := Standing{Repository: r.place.Repo, Swept: last.Finished, Checks: last.Checks}
		for _, job := range jobs {
			if job.Due.Before(time.Now()) && job.Name != jobSweep {
				standing.Waiting++
			}
			if job.Error != "" {
				standing.Failing = append(standing.Failing, job)
			}
		}
		if r.gate.Tag != nil {
			var branch branchState
			if err := r.load(ctx, "branch/"+r.gate.TagBranch(last.DefaultBranch), &branch); err != nil {
				return nil, err
			}
			standing.Tag, standing.Tagged, standing.HeldAt = r.gate.Tag.Name, branch.Tag.Commit, branch.Tag.HeldAt
		}
		all = append(all, standing)
	}
	return all, nil
}
