package attribute

import (
	"testing"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/routing"
)

func TestASourceThatFollowsTheGatesTagFollowsItsBranch(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, r := range w.finder.byID {
		r.gate = &routing.Gate{Tag: &routing.Tag{Name: "deployed", Branch: "release"}}
	}
	w.publish("one", denying)
	w.push("alice", "Break", apiWith(onHost))
	w.git("branch", "release")
	refused := w.refused("Start")
	source := &refused.Unit.Sources[0]
	source.Attempted.Name, source.Pin = "deployed@sha1:"+w.tip, api.Pin{Kind: api.PinTag, Name: "deployed"}
	// A pin would have the team told to move the tag by hand.
	if answer := w.cause(refused); answer.Branch != "release" || answer.Pin != (api.Pin{}) || answer.Commit == nil || answer.Commit.ID != w.tip {
		t.Errorf("got the branch %q and the pin %+v: %s", answer.Branch, answer.Pin, w.describe(answer))
	}
}
