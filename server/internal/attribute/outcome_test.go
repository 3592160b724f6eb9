package attribute

import (
	"testing"

	"github.com/remit/remit/internal/api"
)

// outcomeCase is a history that ends with the evidence that a denial is over, its resolution, and a part of the explanation.
type outcomeCase struct {
	name       string
	story      func(w *world) api.Denial
	want, says string
}

func runOutcomes(t *testing.T, cases []outcomeCase) {
	t.Parallel()
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			r, err := w.begin().Outcome(t.Context(), tc.story(w))
			check(t, err)
			w.expect(w.line(string(r.Outcome), describeCommit(r.Commit), describeRelease(r.Release)), tc.want, r.Explanation, tc.says)
		})
	}
}

// broken is the open denial of Alice's pull request #1, "Break", under the release "one".
func (w *world) broken() api.Denial {
	w.publish("one", denying)
	w.merge("alice", "Break", apiWith(onHost))
	return w.open(w.refused("Start"))
}

func TestOutcome(t *testing.T) {
	runOutcomes(t, []outcomeCase{
		{"the commit that corrected it, among others", func(w *world) api.Denial {
			d := w.broken()
			w.merge("bob", "Before", apiWith(onHost, "priority: 1"))
			w.merge("alice", "Fix", apiWith("priority: 1"))
			w.merge("bob", "After", apiWith("priority: 2"))
			return w.applied(d)
		}, "fixed, <Fix> #3 by alice", "corrected the object"},
		{"the commit that removed it", func(w *world) api.Denial {
			d := w.broken()
			w.push("bob", "Remove", files{apiFile: ""})
			return w.applied(d)
		}, "fixed, <Remove> pushed by bob", "removed it"},
		{"a fix counts before a new release", func(w *world) api.Denial {
			d := w.broken()
			w.merge("alice", "Fix", apiWith())
			w.publish("two", lax)
			return w.applied(d)
		}, "fixed, <Fix> #2 by alice", ""},
		{"a rewritten branch names no commit", func(w *world) api.Denial {
			d := w.broken()
			w.git("branch", "kept")
			w.forcePush("carol", "Start")
			return w.applied(d)
		}, "fixed", ""},
		{"an exemption", func(w *world) api.Denial {
			d := w.broken()
			w.publish("two", exempting(denying, "2999-01-01"))
			return w.applied(d)
		}, "exempted, release two", "under an exemption"},
		{"a rule that now only warns", func(w *world) api.Denial {
			d := w.broken()
			w.publish("two", warning)
			return w.applied(d)
		}, "policy-relaxed, release two", "now lets it pass"},
		{"a change to what another gate refused", func(w *world) api.Denial {
			w.merge("alice", "Change", apiWith("hostPID: true"))
			d := w.open(w.refused("Start").byOtherGate())
			w.merge("alice", "Fix", apiWith())
			return w.applied(d)
		}, "fixed, <Fix> #2 by alice", ""},
		{"a deleted unit", func(w *world) api.Denial {
			d := w.applied(w.broken())
			d.Sightings[0].Ended.Outcome = api.OutcomeUnitDeleted
			return d
		}, "unit-deleted", "Git may still describe"},
		{"a unit that now follows another repository", func(w *world) api.Denial {
			d := w.applied(w.broken())
			d.Sightings[0].Ended.Unit.Sources[0].URL = "https://git.example.com/acme/other.git"
			return d
		}, "cleared", "No commit or release is known"},
		{"a person's write is not looked for in git", func(w *world) api.Denial {
			w.publish("one", denying)
			d := w.open(w.seen(api.SightingDirect).by(api.RequesterPerson))
			w.merge("bob", "After", apiWith("priority: 1"))
			return w.applied(d)
		}, "cleared", "No commit or release is known"},
	})
}
