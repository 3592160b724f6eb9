package attribute

import (
	"context"
	"slices"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/render/remote"
)

// GitState says whether git still asks for what a cluster refused.
type GitState int

// Unverified is for a rule that the server cannot run, or an object that it cannot render.
const (
	Unverified GitState = iota
	StillViolates
	Fixed
)

// StateInGit judges a denial's object at the commit that the sighting's unit tried. The
// object counts as fixed only if the same rule finds the violation where it was first located.
func (q *Inquiry) StateInGit(ctx context.Context, d api.Denial, s api.Sighting) (GitState, error) {
	enforced, err := q.policy(ctx, s.Policy)
	located := d.Violations[0].Location
	if err != nil || enforced.bundle == nil || d.DeniedBy != api.DeniedByRemit || located == nil {
		return Unverified, err
	}
	sources := q.sources(s.Unit)
	from := slices.IndexFunc(sources, func(from source) bool { return from.repository.id == d.Attribution.Repository })
	if from < 0 {
		return Unverified, nil
	}
	h, err := q.history(ctx, sources[from], enforced)
	if err != nil || h.index(located.Commit) < 0 {
		return Unverified, ignoreStray(err)
	}
	before, err := h.at(ctx, h.index(located.Commit))
	if err != nil {
		return Unverified, err
	}
	tip, err := h.at(ctx, 0)
	if err != nil {
		return Unverified, err
	}
	judge := func(rendered *snapshot) (violates, unchecked bool) {
		object := rendered.find(d.Object, s.Cluster, s.Unit, h.source)
		if object == nil {
			return false, false
		}
		verdict := object.judge(ctx, enforced.bundle, s.Cluster, time.Now())
		among := func(findings []decide.Finding) bool {
			return slices.ContainsFunc(s.Violations, func(v api.Violation) bool {
				_, found := decide.Verdict{Findings: findings}.Reported(v)
				return found
			})
		}
		return among(verdict.Findings), among(verdict.Unchecked)
	}
	violates, unchecked := judge(tip)
	if violates {
		return StillViolates, nil
	}
	outOfSight := unchecked || len(tip.Failures) > len(before.Failures) || len(tip.Gaps) > len(before.Gaps)
	if violated, _ := judge(before); !violated || outOfSight {
		return Unverified, nil
	}
	return Fixed, ctx.Err()
}

// repositoryOf returns the known repository that a Kustomization follows, or nil.
func (f *Finder) repositoryOf(unit api.Unit) *repository {
	if len(unit.Sources) == 0 {
		return nil
	}
	return f.byID[remote.RepositoryID(unit.Sources[0].URL)]
}
