package pr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/origin"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/render"
)

// Gate gathers facts about one repository.
type Gate struct {
	Client forge.Client
	// Repo gets the commits that it lacks. Its branches and files are left alone.
	Repo   *gitrepo.Repo
	Policy Policy
	// CacheDir is for the renderer.
	CacheDir string
	// Patience is how long to wait for a forge whose records lag behind a push.
	Patience time.Duration
	// AskAlways has the people behind a change looked up even if no rule reads them.
	AskAlways bool
	// Render, if set, takes the place of [render.Commit].
	Render func(ctx context.Context, dir, revision string, opts render.Options) (*render.Result, error)
}

func (g *Gate) render(ctx context.Context, revision string, opts render.Options) (*render.Result, error) {
	if g.Render != nil {
		return g.Render(ctx, g.Repo.Dir(), revision, opts)
	}
	return render.Commit(ctx, g.Repo.Dir(), revision, opts)
}

// Pull gathers the facts of a pull request. It starts over if the pull request moves meanwhile.
func (g *Gate) Pull(ctx context.Context, number int) (*Facts, error) {
	const attempts = 3
	pull, err := g.Client.Pull(ctx, number)
	for attempt := 0; err == nil && attempt < attempts; attempt++ {
		if pull.Merged() {
			return g.Commit(ctx, pull.MergeCommit, pull.Target)
		}
		facts, gatherErr := g.gatherOpen(ctx, pull)
		if gatherErr == nil {
			gatherErr = g.addSameHead(ctx, pull, facts)
		}
		judged := pull
		if pull, err = g.Client.Pull(ctx, number); err == nil && pull.Head == judged.Head && pull.Target == judged.Target {
			return facts, gatherErr
		}
	}
	if err == nil {
		err = diag.WithHint(errors.New("the pull request kept changing while it was checked"), "run the check again")
	}
	return nil, err
}

func (g *Gate) gatherOpen(ctx context.Context, pull forge.Pull) (*Facts, error) {
	tip, err := g.Client.BranchTip(ctx, pull.Target)
	if err != nil {
		return nil, err
	}
	if err := g.fetch(ctx, map[string]string{tip: "refs/heads/" + pull.Target, pull.Head: g.Client.Config().PullRef(pull.Number)}); err != nil {
		return nil, err
	}
	f, err := g.newFacts(ctx, Subject{Number: pull.Number, URL: pull.URL, Target: pull.Target, Base: tip, Head: pull.Head, Pipeline: pull.Pipeline})
	if err != nil {
		return nil, err
	}
	s, err := g.spanOfMerge(ctx, tip, pull.Head, f)
	if err != nil {
		return nil, err
	}
	return f, g.inquire(f).finish(ctx, s, pull)
}

func (g *Gate) newFacts(ctx context.Context, subject Subject) (*Facts, error) {
	branch, err := g.Client.DefaultBranch(ctx)
	subject.DefaultTarget = subject.Target == branch
	return &Facts{At: time.Now(), Subject: subject}, err
}

// finish reads the change from git, and then the people and teams that its verdict depends on.
func (q *inquiry) finish(ctx context.Context, s span, pull forge.Pull) error {
	if err := q.readChange(ctx, s, pull, q.facts); err != nil {
		return err
	}
	if pull.Number > 0 {
		q.askAbout(ctx, pull, cmp.Or(s.onto, s.owners))
	}
	if err := q.resolveOwners(ctx); err != nil {
		return err
	}
	q.askForTeams(ctx)
	q.facts.Accounts = q.people
	return ctx.Err()
}

// Commit gathers the facts of a commit that is on a branch already. An empty branch is the default one.
func (g *Gate) Commit(ctx context.Context, revision, branch string) (*Facts, error) {
	commit, branch, tip, err := g.findOnBranch(ctx, revision, branch)
	if err != nil {
		return nil, err
	}
	came, err := origin.Find(ctx, g.Client, g.Repo, branch, tip, commit)
	if err != nil {
		return nil, err
	}
	f, err := g.newFacts(ctx, Subject{Target: branch, Base: came.Start, Head: commit, Landed: true})
	if err != nil {
		return nil, err
	}
	q, pull := g.inquire(f), forge.Pull{Target: branch}
	if came.Pull != nil {
		pull = *came.Pull
		f.Subject.Number, f.Subject.URL = pull.Number, pull.URL
	} else if err := q.askAboutPush(ctx, branch, commit); err != nil {
		return nil, err
	}
	if came.Disputed != nil {
		f.Notes = append(f.Notes, fmt.Sprintf("the forge says that pull request %d brought this commit, but that made another change", came.Disputed.Number))
	}
	base := f.Subject.Base
	return f, q.finish(ctx, span{owners: base, fork: base, head: commit, before: base, after: commit}, pull)
}

func (g *Gate) findOnBranch(ctx context.Context, revision, wanted string) (commit, branch, tip string, err error) {
	if branch = wanted; branch == "" {
		if branch, err = g.Client.DefaultBranch(ctx); err != nil {
			return "", "", "", err
		}
	}
	if tip, err = g.Client.BranchTip(ctx, branch); err == nil {
		err = g.fetch(ctx, map[string]string{tip: "refs/heads/" + branch})
	}
	if err != nil {
		return "", "", "", err
	}
	if commit, err = g.Repo.Resolve(ctx, revision); err != nil || !g.Repo.Contains(ctx, tip, commit) {
		return "", "", "", diag.WithHint(fmt.Errorf("%q is no commit of the branch %s", revision, branch), "to check an open pull request, give --number")
	}
	return commit, branch, tip, nil
}

// askAboutPush takes whoever pushed a commit for its author, and all that they pushed with it for the change.
func (q *inquiry) askAboutPush(ctx context.Context, branch, commit string) (err error) {
	f := q.facts
	push, pushErr := forge.AwaitPushes(ctx, q.Client, forge.Branch{Name: branch}, q.Patience, func() (forge.Push, error) {
		return origin.Pushed(ctx, q.Client, q.Repo, branch, commit)
	})
	q.setPusher(branch, push.By, pushErr)
	if push.Before != "" && q.Repo.Contains(ctx, commit, push.Before) {
		f.Subject.Base = push.Before
		return nil
	}
	f.Subject.Base, err = q.Repo.FirstParent(ctx, commit)
	return err
}

// setPusher records the one person behind a direct push, or why they are unknown.
func (q *inquiry) setPusher(branch string, pusher forge.User, err error) {
	q.setAuthor(pusher, err)
	q.settle(bundles.FactApprovals, nil)
	if q.settle(bundles.FactPushers, err) {
		q.name(&q.facts.PR.Pushers, pusher)
	}
	q.facts.Notes = append(q.facts.Notes, "no pull request brought this commit: it was pushed straight to "+branch)
}
