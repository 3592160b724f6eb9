package gate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/remit/remit/internal/evidence"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/notice"
	"github.com/remit/remit/internal/pr"
	"github.com/remit/remit/server/internal/store"
)

// weighing works out how far the tag may move.
//
// Up to the first change that did not pass, that is simple. After it, a change
// that passed proves little: it was judged against a branch that already held the
// refused one, and may have copied or built on it. So the gate keeps a trusted
// tree, which starts as the tag's. Each later change that passed is applied to that
// tree, and counts only if it passes there too. The tag moves once the branch
// differs from the trusted tree by nothing, or only by what the people behind every
// change that was left out could each have made. An accepted change counts as it is.
type weighing struct {
	*branch
	judge *pr.Gate
	// trusted is a commit, perhaps on no branch, and leftOut are the changes that it lacks.
	trusted string
	leftOut []evidence.Verdict
	known   map[string]bool
	failure error
}

// advance stores where the tag belongs, and tells the teams when it stops or moves again.
func (b *branch) advance(ctx context.Context) error {
	tag := b.state.Tag
	if tag.Examined == b.state.Serial && (tag.Retry.IsZero() || time.Now().Before(tag.Retry)) {
		return nil
	}
	rows, err := b.DB.StatementsAfter(ctx, b.id, b.name, tag.Serial)
	if err != nil {
		return err
	}
	verdicts, accepted := make([]evidence.Verdict, len(rows)), map[string]bool{}
	for i, row := range rows {
		if verdicts[i], err = verdictIn(row); err != nil {
			return err
		}
		for _, commit := range verdicts[i].Accepted() {
			accepted[commit] = true
		}
	}
	w := &weighing{branch: b, trusted: tag.Commit, known: map[string]bool{}}
	maps.Copy(w.known, tag.Passes)
	if w.judge, err = b.gatherer(ctx, b.client, b.tip); err != nil {
		return err
	}
	for i, v := range verdicts {
		if w.weigh(ctx, v, accepted[v.Commit]) {
			w.trusted, w.leftOut, tag.Commit, tag.Serial = v.Commit, nil, v.Commit, rows[i].Serial
		}
	}
	if err := interrupted(ctx, w.failure); err != nil {
		return err
	}
	return w.conclude(ctx, tag)
}

// weigh takes in the next change, and reports whether the tag may move to it.
func (w *weighing) weigh(ctx context.Context, v evidence.Verdict, accepted bool) bool {
	counts := accepted || v.Result == evidence.Passed
	if len(w.leftOut) == 0 {
		if !counts {
			w.leftOut = append(w.leftOut, v)
		}
		return counts
	}
	if !counts || !w.apply(ctx, v, accepted) {
		w.leftOut = append(w.leftOut, v)
	}
	differences, err := w.judge.Repo.Diff(ctx, w.trusted, v.Commit)
	if w.fails(err) {
		return false
	}
	for i := 0; len(differences) > 0 && i < len(w.leftOut); i++ {
		if !w.passes(ctx, w.leftOut[i], w.trusted, v.Commit) {
			return false
		}
	}
	return true
}

// apply adds a change to the trusted tree, if it applies there and its people may make it there.
func (w *weighing) apply(ctx context.Context, v evidence.Verdict, accepted bool) bool {
	applied, err := w.judge.Repo.Apply(ctx, w.trusted, v.Previous, v.Commit)
	if errors.Is(err, gitrepo.ErrConflict) || w.fails(err) {
		return false
	}
	differences, err := w.judge.Repo.Diff(ctx, w.trusted, applied)
	if w.fails(err) || !accepted && len(differences) > 0 && !w.passes(ctx, v, w.trusted, applied) {
		return false
	}
	w.trusted = applied
	return true
}

// passes reports whether the forge rules would have let the people behind a change, at its time, go from one commit to another.
func (w *weighing) passes(ctx context.Context, v evidence.Verdict, before, after string) bool {
	key := digest(v.Commit, before, after)
	if passed, ok := w.known[key]; ok {
		return passed
	}
	landing := pr.Landing{Branch: v.Branch, Previous: v.Previous, Commit: v.Commit, Number: v.Pull, Pusher: v.Author}
	facts, err := w.judge.AsIf(ctx, landing, before, after, v.Time)
	if w.fails(err) {
		return false
	}
	outcome, err := pr.Decide(ctx, w.policy, facts, v.Time)
	if w.fails(err) {
		return false
	}
	state := outcome.ByForgeRules(w.policy).State()
	if state == forge.Error && len(facts.Refusals) > 0 {
		return !w.fails(errors.New("the forge did not give all the facts of " + forge.Short(v.Commit)))
	}
	w.known[key] = state == forge.Success
	return w.known[key]
}

// fails notes an error. What could not be worked out does not count, and is tried again later.
func (w *weighing) fails(err error) bool {
	w.failure = errors.Join(w.failure, err)
	return err != nil
}

func (w *weighing) conclude(ctx context.Context, tag tagState) error {
	const retryAfter = 5 * time.Minute
	wasHeldAt := tag.HeldAt
	tag.Examined, tag.HeldAt, tag.Passes, tag.Retry = w.state.Serial, "", nil, time.Time{}
	if len(w.leftOut) > 0 {
		tag.HeldAt, tag.Passes = w.leftOut[0].Commit, w.known
		if w.failure != nil {
			tag.Retry = time.Now().Add(retryAfter)
			w.Log.Warn("the gate could not tell whether a refused change is undone, and will look again", "repository", w.place.Repo, "error", w.failure)
		}
	}
	heard := tag.Told
	if tag.Told = nil; tag.HeldAt != "" {
		tag.Told = w.teamsOf(w.leftOut[0])
	}
	return w.commit(ctx, func(tx *store.Tx) error {
		w.state.Tag = tag
		name := w.gate.Tag.Name
		switch tag.HeldAt {
		case wasHeldAt:
			return nil
		case "":
			return w.report(ctx, tx, "tag-moving", notice.Alert{
				Title: "deploys go on",
				Text: fmt.Sprintf("The tag %s of %s follows %s again, and goes to %s.\nCommit %s has been undone or accepted.",
					name, w.place.Repo, w.name, forge.Short(tag.Commit), forge.Short(wasHeldAt)),
			}, heard)
		}
		next := fmt.Sprintf("The tag %s stays at %s, so neither this change nor any after it is deployed.\n"+
			"Revert it, or accept it: open a pull request that adds the file %s%s with the reason in it, and have %s approve that.",
			name, forge.Short(tag.Commit), acceptedDir, tag.HeldAt, w.gate.Tag.Team())
		return w.report(ctx, tx, "tag-held", w.alertOn(w.leftOut[0], "deploys have stopped", next), tag.Told)
	})
}
