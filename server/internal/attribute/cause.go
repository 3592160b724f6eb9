package attribute

import (
	"context"
	"errors"
	"fmt"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/internal/workload"
)

// Answer is what a search found for one violation.
type Answer struct {
	api.Attribution
	Location *api.Location
	Teams    []string
	// PassesInGit says that the rule finds nothing in what the repository describes.
	PassesInGit bool
	// Message and Fix stand in for a violation's withheld words. They come from the release and from git, which shows no Secret's values.
	Message, Fix string
}

// trail is the search for one violation of an object that was found in git.
type trail struct {
	*history
	api.Sighting
	object *placed
	answer *Answer
}

// Cause looks for the cause of a sighting's first violation. After an error, the
// answer still has the teams that the routes give, and trying again may help.
func (q *Inquiry) Cause(ctx context.Context, object bundles.ObjectRef, deniedBy string, s api.Sighting) (Answer, error) {
	var answer Answer
	err := q.cause(ctx, object, deniedBy, s, &answer)
	if errors.Is(err, errStray) {
		answer.Cause, answer.Explanation, err = api.CauseUnknown, fmt.Sprintf("The cluster's %v.", err), nil
	}
	answer.Teams = q.teamsOf(object, s, answer)
	return answer, err
}

// Teams finds who owns an object, without looking for a cause. After an error, it still gives the routes' teams.
func (q *Inquiry) Teams(ctx context.Context, object bundles.ObjectRef, s api.Sighting) ([]string, error) {
	var answer Answer
	var t *trail
	enforced, err := q.policy(ctx, s.Policy)
	if err == nil {
		t, err = q.pickUp(ctx, object, s, enforced, &answer)
	}
	if t == nil && err == nil && s.Unit != nil {
		// For a chart that cannot be rendered, the owners of the unit's own file stand in.
		t, err = q.pickUp(ctx, bundles.ObjectRef{Kind: s.Unit.Kind, Namespace: s.Unit.Namespace, Name: s.Unit.Name}, s, enforced, &answer)
	}
	if t != nil {
		err = t.place(ctx, nil)
	}
	return q.teamsOf(object, s, answer), ignoreStray(err)
}

func (q *Inquiry) teamsOf(object bundles.ObjectRef, s api.Sighting, answer Answer) []string {
	subject := routing.Subject{Owners: answer.Owners, Namespace: workload.Namespace(object), Cluster: s.Cluster}
	if r := q.byID[answer.Repository]; r != nil {
		subject.Repository = r.place.Repo
	}
	if sources := q.sources(s.Unit); answer.Location != nil {
		subject.File = answer.Location.File
	} else if len(sources) > 0 {
		subject.Repository, subject.File = sources[0].repository.place.Repo, sources[0].Path
	}
	return q.config.TeamsOf(subject)
}

func (q *Inquiry) cause(ctx context.Context, object bundles.ObjectRef, deniedBy string, s api.Sighting, answer *Answer) error {
	enforced, err := q.policy(ctx, s.Policy)
	if err != nil {
		return err
	}
	if rule, ok := ruleIn(enforced.bundle, s.Violations[0].Rule); ok && deniedBy == api.DeniedByRemit {
		answer.Message, answer.Fix = fmt.Sprintf("it does not meet %q (the rule's own words are withheld, because they may quote a value from a Secret)", rule.Title), rule.Fix
	}
	if s.Deletion && s.Kind == api.SightingApply {
		removed, err := q.findRemoval(ctx, object, s, enforced)
		if err != nil {
			return err
		}
		if removed != nil {
			return removed.blame(ctx, s, answer)
		}
	}
	t, err := q.pickUp(ctx, object, s, enforced, answer)
	if err != nil {
		return err
	}
	switch {
	case s.Kind == api.SightingDirect && t != nil:
		answer.bypass(s, "The write came straight to the API server, and git does not ask for it.")
		_, answer.Owners, err = t.locate(ctx, t.object, nil)
		return err
	case s.Kind == api.SightingDirect:
		answer.bypass(s, "The write came straight to the API server.")
		return nil
	case t == nil:
		return q.withoutObject(ctx, s, enforced, answer)
	case deniedBy != api.DeniedByRemit && s.Kind == api.SightingController:
		return t.byTemplate(ctx)
	case deniedBy != api.DeniedByRemit || enforced.bundle == nil:
		return t.byChanges(ctx, deniedBy)
	}
	return t.byRule(ctx)
}

// pickUp finds the object in the first of the unit's repositories that has it. It returns nil if none does.
func (q *Inquiry) pickUp(ctx context.Context, object bundles.ObjectRef, s api.Sighting, enforced policy, answer *Answer) (*trail, error) {
	for _, from := range q.sources(s.Unit) {
		h, err := q.history(ctx, from, enforced)
		if err != nil {
			return nil, err
		}
		tip, err := h.at(ctx, 0)
		if err != nil {
			return nil, err
		}
		if found := tip.find(object, s.Cluster, s.Unit, from); found != nil {
			return h.trail(s, found, answer), nil
		}
	}
	return nil, nil
}

func (h *history) trail(s api.Sighting, object *placed, answer *Answer) *trail {
	answer.Repository, answer.Branch, answer.Pin = h.repository.id, h.branch, h.pin
	return &trail{history: h, Sighting: s, object: object, answer: answer}
}

func (a *Answer) bypass(s api.Sighting, explanation string) {
	a.Cause, a.Explanation = api.CauseBypass, explanation
	if byHand(s) {
		a.Writer = s.Requester.Username
	}
}

func byHand(s api.Sighting) bool {
	return s.Requester.Class == api.RequesterPerson || s.Requester.Class == api.RequesterService
}

// withoutObject says what can be said of an object that no known repository renders.
func (q *Inquiry) withoutObject(ctx context.Context, s api.Sighting, enforced policy, answer *Answer) error {
	answer.Cause = api.CauseUnknown
	switch {
	case s.Unit == nil && s.Requester.Class == api.RequesterReconciler:
		answer.Explanation = "A reconciler wrote it, from a unit that the agent cannot see."
		return nil
	case s.Unit == nil && s.Marked && !byHand(s):
		answer.Explanation = "It carries the marks of a unit that is not in this cluster, such as a hub's or a deleted one."
		return nil
	case s.Unit == nil && s.Marked:
		answer.bypass(s, "The write came straight to the API server.")
		return nil
	case s.Unit == nil:
		answer.bypass(s, "No Flux or Argo CD unit manages the object.")
		return nil
	case len(q.sources(s.Unit)) == 0:
		answer.Explanation = fmt.Sprintf("%s names no commit of a repository in the server's routing file.", s.Unit)
		return nil
	}
	answer.Explanation = fmt.Sprintf("The server cannot render the object from git. Its chart or base may be outside the routing file's render list, or %s may make it in a way that Remit does not follow.", s.Unit)
	t, err := q.pickUp(ctx, bundles.ObjectRef{Kind: s.Unit.Kind, Namespace: s.Unit.Namespace, Name: s.Unit.Name}, s, enforced, answer)
	if t == nil {
		return err
	}
	if err := t.place(ctx, nil); err != nil {
		return err
	}
	n, err := t.unchangedFor(ctx, len(t.commits), nil)
	if err != nil {
		return err
	}
	return t.suspect(ctx, answer.Explanation+" The commit named is the last to change that unit.", n-1)
}

func (t *trail) place(ctx context.Context, path []string) (err error) {
	t.answer.Location, t.answer.Owners, err = t.locate(ctx, t.object, path)
	return err
}

// applied gives the place of the last commit that went through, or -1 if that says nothing about this sighting.
func (t *trail) applied() int {
	if t.Kind != api.SightingApply || t.source.unit != t.Sighting.Unit {
		return -1
	}
	return t.index(t.source.Applied.Commit)
}

func (t *trail) blame(ctx context.Context, i int, explanation string) error {
	l, err := t.landing(ctx, i)
	if err != nil {
		return err
	}
	if l.branch == "" && t.pin.Kind == "" {
		t.answer.Rewritten = true
		return t.suspect(ctx, explanation+" A force push has since taken the commit off "+t.branch+".", i)
	}
	if l.branch == "" {
		return t.suspect(ctx, explanation+" The commit is on no branch, so the forge does not say who brought it.", i)
	}
	t.answer.Cause, t.answer.Commit, t.answer.Revert, t.answer.Explanation = api.CausePullRequest, &l.Commit, l.revert, explanation
	if l.Pull == nil {
		t.answer.Cause = api.CauseDirectPush
		t.answer.Explanation += " It was pushed to " + l.branch + " with no pull request."
	}
	return nil
}

const maxSuspects = 10

func (t *trail) suspect(ctx context.Context, explanation string, places ...int) error {
	t.answer.Cause, t.answer.Explanation = api.CauseUnknown, explanation
	for _, i := range places[:min(len(places), maxSuspects)] {
		l, err := t.landing(ctx, i)
		if err != nil {
			return err
		}
		t.answer.Suspects = append(t.answer.Suspects, l.Commit)
	}
	return nil
}

// blameOldest blames the oldest of the newest commits that have something in common. If the oldest
// unrendered of them do not build, any of those may be the one, or the commit after them.
func (t *trail) blameOldest(ctx context.Context, length, unrendered int, explanation string) error {
	if unrendered == 0 {
		return t.blame(ctx, length-1, explanation)
	}
	places := make([]int, unrendered+1)
	for i := range places {
		places[i] = length - 1 - i
	}
	return t.suspect(ctx, "One of these commits is the cause. The repository does not build between them.", places...)
}

func (t *trail) short(i int) string { return forge.Short(t.commits[i]) }
