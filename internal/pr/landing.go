package pr

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/origin"
	"github.com/remit/remit/internal/report"
)

// Landing is one move of a branch: a merged pull request, or a direct push.
type Landing struct {
	Branch, Previous, Commit string
	// Number is the pull request's, or 0 for a direct push.
	Number int
	// Pusher made a direct push. It is the zero User if the forge has no record of that.
	Pusher forge.User
}

// NextLanding finds the first change that a branch has had since it was at
// previous, given its tip now. Repo must hold the tip. Each change starts exactly
// where the one before it ended, so that nothing can land between two of them.
func (g *Gate) NextLanding(ctx context.Context, branch, previous, tip string) (Landing, error) {
	l := Landing{Branch: branch, Previous: previous, Commit: tip}
	if !g.Repo.Contains(ctx, tip, previous) {
		l.Pusher = g.whoForced(ctx, branch, tip)
		return l, ctx.Err()
	}
	line, err := origin.Descendants(ctx, g.Repo, previous, tip)
	if err != nil {
		return l, err
	}
	if len(line) == 0 {
		return l, fmt.Errorf("no commit leads from %s to %s", forge.Short(previous), forge.Short(tip))
	}
	l.Commit = line[0]
	came, err := origin.Find(ctx, g.Client, g.Repo, branch, tip, l.Commit)
	if err != nil {
		return l, err
	}
	// A pull request can be marked as merged at any commit, so its last one must be its own too.
	if came.Pull != nil && came.Pull.MergeCommit != l.Commit && slices.Contains(line, came.Pull.MergeCommit) {
		last, err := origin.Find(ctx, g.Client, g.Repo, branch, tip, came.Pull.MergeCommit)
		if err != nil {
			return l, err
		}
		if last.Pull == nil || last.Pull.Number != came.Pull.Number || last.Start != came.Start {
			came.Pull = nil
		}
	}
	end := ""
	if came.Pull != nil && g.Repo.Contains(ctx, previous, came.Start) {
		l.Number, end = came.Pull.Number, came.Pull.MergeCommit
	} else {
		// Without a record the pusher stays unknown, and a rule that asks says so.
		push, _ := forge.AwaitPushes(ctx, g.Client, forge.Branch{Name: branch}, g.Patience, func() (forge.Push, error) {
			return origin.Pushed(ctx, g.Client, g.Repo, branch, l.Commit)
		})
		l.Pusher, end = push.By, push.After
	}
	if slices.Contains(line, end) {
		l.Commit = end
	}
	return l, ctx.Err()
}

// whoForced returns who last pushed a branch to a commit, or the zero User.
func (g *Gate) whoForced(ctx context.Context, branch, commit string) forge.User {
	at := forge.Branch{Name: branch}
	by, _ := forge.AwaitPushes(ctx, g.Client, at, g.Patience, func() (forge.User, error) {
		for push, err := range g.Client.RecentPushes(ctx, at) {
			if err != nil || push.After == commit {
				return push.By, err
			}
		}
		return forge.User{}, forge.ErrNotYet
	})
	return by
}

// Landed gathers the facts of a change that has landed.
func (g *Gate) Landed(ctx context.Context, l Landing) (*Facts, error) {
	return g.AsIf(ctx, l, l.Previous, l.Commit, time.Now())
}

// AsIf gathers the facts as if the people behind a landing had made, at that time, the change from one commit to another.
func (g *Gate) AsIf(ctx context.Context, l Landing, before, after string, at time.Time) (*Facts, error) {
	if err := g.fetch(ctx, map[string]string{before: before, after: after}); err != nil {
		return nil, err
	}
	f, err := g.newFacts(ctx, Subject{Number: l.Number, Target: l.Branch, Base: before, Head: after, Landed: true})
	if err != nil {
		return nil, err
	}
	f.At = at
	q, pull := g.inquire(f), forge.Pull{Target: l.Branch}
	if l.Number == 0 {
		var unknown error
		if l.Pusher.ID == 0 {
			unknown = diag.WithHint(fmt.Errorf("the forge has no record of who pushed %s", forge.Short(l.Commit)), "look in the forge's audit log")
		}
		q.setPusher(l.Branch, l.Pusher, unknown)
	} else {
		if pull, err = g.Client.Pull(ctx, l.Number); err != nil {
			return nil, err
		}
		f.Subject.URL = pull.URL
	}
	return f, q.finish(ctx, span{owners: before, onto: l.Previous, fork: before, head: after, before: before, after: after}, pull)
}

// ByForgeRules returns the outcome without what the cluster's own rules found.
// What is left says whether these people may make the change, which no cluster can check.
func (o *Outcome) ByForgeRules(policy Policy) *Outcome {
	clusterOnly := map[string]bool{}
	for _, rule := range policy.Cluster.Rules() {
		clusterOnly[rule.ID] = true
	}
	for _, rule := range policy.Forge.Rules() {
		delete(clusterOnly, rule.ID)
	}
	ofCluster := func(f report.Finding) bool { return clusterOnly[f.Rule] }
	rest := *o
	rest.Findings = slices.DeleteFunc(slices.Clone(o.Findings), ofCluster)
	rest.Unchecked = slices.DeleteFunc(slices.Clone(o.Unchecked), ofCluster)
	return &rest
}
