// Package propose opens a pull request that would end a denial, and sees it to its end.
//
// The pull request applies the rules' patches or else reverts the guilty commit,
// and package fix has proven either. A denial gets one at most. Its branch is
// named after its content, so a retry, or another denial with the same remedy,
// finds the same pull request. The server pushes to a branch once, and never merges.
package propose

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/notice"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/server/internal/attribute"
	"github.com/remit/remit/server/internal/outbox"
	"github.com/remit/remit/server/internal/store"
)

const (
	// period is how often the database is asked for work, and followPeriod how often the forge is asked about an open pull request.
	period       = 2 * time.Second
	followPeriod = time.Minute
	workTime     = 10 * time.Minute
	// maxOpen keeps a policy that refuses hundreds of objects from burying a repository. The rest wait their turn.
	maxOpen        = 10
	maxReasonBytes = 1000
)

// Proposer looks after the repositories for which the routing file has proposeFixes.
type Proposer struct {
	db           *store.Store
	site         notice.Site
	finder       *attribute.Finder
	log          *slog.Logger
	repositories []string
	// waiting says when each denial is next looked at. A restart forgets it, and looks at all of them once.
	waiting map[string]wait
}

type wait struct {
	until    time.Time
	failures int
	// state is that of the denial. A change of it ends the wait.
	state api.DenialState
}

// New returns a proposer.
func New(db *store.Store, config *routing.Config, finder *attribute.Finder, log *slog.Logger) *Proposer {
	p := &Proposer{db: db, site: notice.Site(config.URL), finder: finder, log: log}
	for _, host := range config.Forges {
		for _, listed := range host.Repositories {
			if place, err := host.Locate(listed); err == nil && listed.ProposeFixes { // The finder has reported any error.
				p.repositories = append(p.repositories, remote.RepositoryID(place.CloneURL()))
			}
		}
	}
	return p
}

// Run works until ctx ends.
func (p *Proposer) Run(ctx context.Context, log *slog.Logger) {
	if len(p.repositories) == 0 {
		return
	}
	p.db.Watch(ctx, log, "proposals", period, func(ctx context.Context) error {
		if err := p.db.Exclusively(ctx, "proposals", func() error { return p.round(ctx) }); !errors.Is(err, store.ErrBusy) {
			return err
		}
		return nil
	})
}

func (p *Proposer) round(ctx context.Context) error {
	waiting := map[string]wait{}
	defer func() { p.waiting = waiting }()
	for _, repository := range p.repositories {
		records, err := p.db.RecordsTagged(ctx, store.TagProposals(repository))
		if err != nil {
			return err
		}
		for i := range records {
			d := &records[i].Denial
			if last := p.waiting[d.ID]; last.state == d.State && time.Now().Before(last.until) {
				waiting[d.ID] = last
				continue
			}
			if d.AwaitsProposal() && len(openPulls(records)) >= maxOpen {
				continue
			}
			next, failure := p.advance(ctx, *d, records)
			waiting[d.ID] = p.pause(*d, failure)
			if failure != nil && d.AwaitsProposal() {
				next = &api.Proposal{State: api.ProposalRetrying, Explanation: explain(failure)}
			}
			if err := p.record(ctx, d, next); err != nil {
				return err
			}
		}
	}
	return nil
}

// openPulls lists the pull requests that are open for the records.
func openPulls(records []store.Record) (numbers []int) {
	for _, r := range records {
		if r.Proposal != nil && r.Proposal.State == api.ProposalOpen && !slices.Contains(numbers, r.Proposal.Number) {
			numbers = append(numbers, r.Proposal.Number)
		}
	}
	return numbers
}

func (p *Proposer) pause(d api.Denial, failure error) wait {
	if failure == nil {
		return wait{until: time.Now().Add(followPeriod), state: d.State}
	}
	failures := p.waiting[d.ID].failures + 1
	if failures == 1 {
		p.log.Warn("work on a denial's pull request failed, and will be retried", "denial", d.ID, "error", failure)
	}
	return wait{until: time.Now().Add(outbox.Backoff(failures)), failures: failures, state: d.State}
}

func explain(err error) string {
	text := err.Error()
	if hint := diag.Hint(err); hint != "" {
		text += "; " + hint
	}
	return report.Clip(report.OneLine(text), maxReasonBytes)
}

// advance takes a denial's next step, and gives its proposal afterwards, or nil if that is as it was.
func (p *Proposer) advance(ctx context.Context, d api.Denial, others []store.Record) (next *api.Proposal, err error) {
	ctx, cancel := context.WithTimeout(ctx, workTime)
	defer cancel()
	// The work runs on whatever is in a repository, and the record would be due again after a restart.
	defer func() {
		if cause := recover(); cause != nil {
			next, err = nil, fmt.Errorf("the search for a fix broke down: %v", cause)
		}
	}()
	client, err := p.finder.Forge(d.Attribution.Repository)
	if err != nil {
		return nil, err
	}
	if d.AwaitsProposal() {
		return p.open(ctx, client, d)
	}
	stillWanted := slices.ContainsFunc(others, func(r store.Record) bool {
		return r.State == api.DenialOpen && r.Proposal != nil && r.Proposal.Number == d.Proposal.Number
	})
	return p.follow(ctx, client, d, stillWanted)
}

// record stores a proposal that has changed, and brings the denial's comment up to date.
func (p *Proposer) record(ctx context.Context, d *api.Denial, next *api.Proposal) error {
	if next == nil || d.Proposal != nil && *d.Proposal == *next {
		return nil
	}
	isNews := d.Proposal == nil || d.Proposal.State != next.State
	d.Proposal = next
	return p.db.UpdateDenials(ctx, func(tx *store.Tx) error {
		r, err := tx.Record(ctx, d.ID)
		if err != nil {
			return err
		}
		if r.Proposal = next; isNews {
			now := time.Now()
			r.Note(now, api.TimelineProposal, "", notice.Proposal(*next).Headline)
			if err := outbox.UpdateForge(ctx, tx, r.Denial, now); err != nil {
				return err
			}
		}
		return tx.PutRecord(ctx, r)
	})
}

// open finds a remedy for a denial, and sees that a pull request has it.
func (p *Proposer) open(ctx context.Context, client forge.Client, d api.Denial) (*api.Proposal, error) {
	inquiry := p.finder.Begin()
	defer inquiry.End()
	w, err := inquiry.Workspace(ctx, d)
	if errors.Is(err, attribute.ErrNoWorkspace) {
		return &api.Proposal{State: api.ProposalNone, Explanation: explain(err) + ", so it could prove no fix"}, nil
	}
	if err != nil {
		return nil, err
	}
	found, err := (&search{Workspace: w, denial: d}).remedy(ctx)
	if err != nil || found.State == api.ProposalNone {
		return &found.Proposal, err
	}
	// A branch that is there already was pushed by an earlier attempt, or for another denial.
	if earlier, _ := w.Git.Commits(ctx, w.Tip+"..refs/heads/"+found.Branch, "--first-parent"); len(earlier) > 0 {
		found.Commit = earlier[len(earlier)-1]
	} else if err := w.Git.MoveBranch(ctx, found.Branch, "", found.Commit); err != nil {
		return nil, diag.WithHint(err, "the forge token must be allowed to push to branches named remit/*")
	}
	pulls, err := client.OpenPulls(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(pulls, func(pull forge.Pull) bool {
		return pull.Source == forge.Branch{Name: found.Branch} && pull.Target == w.Branch
	})
	if i < 0 {
		opened, err := client.Propose(ctx, forge.Proposal{
			Source: found.Branch, Target: w.Branch, Title: notice.ProposalTitle(d, found.Revert), Body: p.site.ProposalBody(d, found.Proposal, w.Tip, found.objects),
		})
		if err != nil {
			return nil, err
		}
		i, pulls = 0, []forge.Pull{opened}
	}
	found.Number, found.URL = pulls[i].Number, client.Config().PullURL(pulls[i].Number)
	return &found.Proposal, nil
}

// follow notes what became of an open pull request, and closes it once no denial needs it.
func (p *Proposer) follow(ctx context.Context, client forge.Client, d api.Denial, stillWanted bool) (*api.Proposal, error) {
	next := *d.Proposal
	pull, err := client.Pull(ctx, next.Number)
	switch {
	case err != nil:
		return nil, err
	case pull.Merged():
		next.State = api.ProposalMerged
	case pull.Closed:
		next.State = api.ProposalClosed
	case pull.Head != next.Commit && pull.Head != "": // GitLab names no head for a moment after the opening.
		next.State = api.ProposalTakenOver
	case !stillWanted:
		if err := forge.UpsertComment(ctx, client, next.Number, "withdrawn", notice.ProposalWithdrawn(d)); err != nil {
			return nil, err
		}
		if err := client.ClosePull(ctx, next.Number); err != nil {
			return nil, err
		}
		next.State = api.ProposalClosed
		p.deleteBranch(ctx, d)
	}
	return &next, nil
}

// deleteBranch tidies up. A branch that has moved stays, and so does one that cannot be deleted.
func (p *Proposer) deleteBranch(ctx context.Context, d api.Denial) {
	inquiry := p.finder.Begin()
	defer inquiry.End()
	git, err := inquiry.Mirror(ctx, d.Attribution.Repository)
	if err == nil {
		err = git.MoveBranch(ctx, d.Proposal.Branch, d.Proposal.Commit, "")
	}
	if err != nil {
		p.log.Warn("the branch of a closed pull request was not deleted", "branch", d.Proposal.Branch, "error", err)
	}
}
