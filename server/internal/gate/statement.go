package gate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/evidence"
	"github.com/remit/remit/internal/pr"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/store"
)

// statementKey reads the key as it is now, so that it can be rotated. It is nil if there is none.
func (r *repository) statementKey() (*bundles.SigningKey, error) {
	if !r.gate.Key.IsSet() {
		if r.KeyFile == "" {
			return nil, nil //nolint:nilnil // A server that holds no key keeps its statements unsigned.
		}
		return bundles.LoadSigningKey(r.KeyFile)
	}
	text, err := r.Routing.Read(r.gate.Key)
	if err != nil {
		return nil, err
	}
	key, err := bundles.ParseSigningKey([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("the key for statements: %w", err)
	}
	return key, nil
}

func (b *branch) newVerdict(l pr.Landing) evidence.Verdict {
	return evidence.Verdict{
		Repository: b.place.URL + "/" + b.place.Repo, Branch: b.name, Previous: l.Previous, Commit: l.Commit,
		Pull: l.Number, Author: l.Pusher, Time: time.Now().UTC(),
	}
}

// verdictOn words a decision for its statement. After an error the verdict is whole, but for what it accepts.
func (b *branch) verdictOn(ctx context.Context, l pr.Landing, d decision) (v evidence.Verdict, err error) {
	v = b.newVerdict(l)
	if d.err != nil {
		v.Result, v.Reason = evidence.NotObserved, "It could not be judged: "+d.err.Error()
		return v, nil
	}
	v.Policy = &evidence.Policy{ReleaseID: b.release.ReleaseID, Revisions: b.release.Revisions}
	v.Describe(d.facts, d.outcome.ByForgeRules(b.policy))
	if !b.tagged {
		return v, nil
	}
	commits, by, err := b.acceptances(ctx, d.seen, d.facts)
	if len(by) > 0 {
		v.Accepts = &evidence.Acceptance{Commits: commits, Team: b.gate.Tag.Team(), By: by}
	}
	return v, err
}

// sign appends a statement to the branch's. With, unless nil, runs in the same transaction.
func (b *branch) sign(ctx context.Context, v evidence.Verdict, facts []byte, with func(*store.Tx) error) error {
	repo, err := b.mirror(ctx, v.Commit)
	if err != nil {
		return err
	}
	if v.Tree, err = repo.Tree(ctx, v.Commit); err != nil {
		return err
	}
	commits := []string{v.Commit}
	// After a rewrite the previous commit may be gone, and the statement then names its last commit alone.
	if _, err := repo.Resolve(ctx, v.Previous); v.Previous != "" && err == nil {
		brought, err := repo.Commits(ctx, v.Previous+".."+v.Commit)
		if err != nil {
			return err
		}
		commits = slices.Compact(append(commits, brought...))
	}
	key, err := b.statementKey()
	if err != nil {
		return err
	}
	envelope, err := evidence.Sign(v, commits, facts, key)
	if err != nil {
		return err
	}
	text, err := json.Marshal(envelope)
	if err != nil {
		return err
	}
	return b.commit(ctx, func(tx *store.Tx) (err error) {
		b.state.Last = v.Commit
		if b.state.Serial, err = tx.AddStatement(ctx, b.id, b.name, store.Statement{Envelope: string(text), Facts: facts}, commits); err != nil || with == nil {
			return err
		}
		return with(tx)
	})
}

func verdictIn(s store.Statement) (evidence.Verdict, error) {
	var envelope api.Envelope
	if err := json.Unmarshal([]byte(s.Envelope), &envelope); err != nil {
		return evidence.Verdict{}, err
	}
	statement, err := evidence.ReadUnverified(envelope)
	return statement.Predicate, err
}

// teamsOf returns the teams of the routing file that own what a verdict objects to.
func (r *repository) teamsOf(v evidence.Verdict) []string {
	teams := map[string]bool{}
	for _, f := range v.Findings {
		subject := routing.Subject{Owners: f.Owners, Repository: r.place.Repo, File: f.File, Namespace: f.Namespace, Cluster: f.Cluster}
		for _, team := range r.Routing.TeamsOf(subject) {
			teams[team] = true
		}
	}
	return slices.Sorted(maps.Keys(teams))
}

// statementsPerPage is small because each comes with its facts.
const statementsPerPage = 10

func (s *Service) listStatements(c echo.Context) error {
	ctx, list := c.Request().Context(), api.StatementList{Statements: []api.Statement{}}
	name := c.QueryParam("repository")
	found := s.named(name)
	switch {
	case len(s.repositories) == 0 && name == "":
		return c.JSON(http.StatusOK, list)
	case len(found) != 1:
		var names []string
		for _, r := range s.repositories {
			names = append(names, r.id)
		}
		return diag.WithHint(httpapi.Errorf(http.StatusNotFound, "%d gated repositories go by the name %.100q", len(found), name),
			"give --repo as OWNER/NAME, or as one of: "+strings.Join(names, ", "))
	}
	r := found[0]
	var last sweepState
	if err := r.load(ctx, "sweep", &last); err != nil {
		return err
	}
	branch := cmp.Or(c.QueryParam("branch"), last.DefaultBranch)
	after, upTo, err := r.serialsOf(ctx, branch, c.QueryParam("from"), c.QueryParam("to"))
	if err != nil {
		return err
	}
	resume, _ := strconv.ParseInt(c.QueryParam("after"), 10, 64) // Without it, the list starts at its beginning.
	rows, err := s.DB.Statements(ctx, r.id, branch, max(after, resume), upTo, statementsPerPage)
	for i := 0; err == nil && i < len(rows); i++ {
		statement := api.Statement{Facts: rows[i].Facts}
		err = json.Unmarshal([]byte(rows[i].Envelope), &statement.Envelope)
		list.Statements = append(list.Statements, statement)
		if i == statementsPerPage-1 {
			list.Next = rows[i].Serial
		}
	}
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, list)
}

// serialsOf turns two commits, either of which may be empty, into the statements from the one that covers from to the one that covers to.
func (r *repository) serialsOf(ctx context.Context, branch, from, to string) (after, upTo int64, err error) {
	upTo = math.MaxInt64
	if to != "" {
		if upTo, err = r.serialOf(ctx, branch, to, 0); err != nil {
			return 0, 0, err
		}
	}
	if from != "" {
		after, err = r.serialOf(ctx, branch, from, upTo)
	}
	return max(after-1, 0), upTo, err
}

func (r *repository) serialOf(ctx context.Context, branch, commit string, upTo int64) (int64, error) {
	if !evidence.IsCommit(commit) {
		return 0, httpapi.Errorf(http.StatusBadRequest, "%.70q is not at least seven digits of a commit's id", commit)
	}
	covered, err := r.DB.CoveredCommits(ctx, r.id, branch, commit, upTo)
	switch {
	case err != nil:
		return 0, err
	case len(covered) > 1:
		return 0, httpapi.Refuse(http.StatusBadRequest, diag.WithHint(errors.New("several commits start with "+commit), "give more of its id"))
	case len(covered) == 0:
		return 0, diag.WithHint(httpapi.Errorf(http.StatusNotFound, "no statement covers the commit %s in that part of %.100q", commit, branch),
			"statements begin where the gate was switched on, and the newest can lag by a sweep; for another branch give --branch")
	}
	return covered[0].Serial, nil
}
