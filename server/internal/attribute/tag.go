package attribute

import (
	"context"
	"strings"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
)

// throughTag turns a source that follows the gate's signed tag into one that follows the tag's
// branch. Unlike any other tag, that one moves by itself once a fix is on the branch.
func (s source) throughTag(ctx context.Context, client forge.Client) (_ source, tagged bool, err error) {
	gate := s.repository.gate
	name, _, _ := strings.Cut(strings.TrimPrefix(s.Attempted.Name, "refs/tags/"), "@sha")
	if s.Pin.Kind == api.PinTag || s.Pin.Kind == api.PinRevision {
		name = strings.TrimPrefix(s.Pin.Name, "refs/tags/")
	}
	if gate == nil || gate.Tag == nil || name != gate.Tag.Name {
		return s, false, nil
	}
	defaultBranch, err := client.DefaultBranch(ctx)
	s.Attempted.Name = gate.TagBranch(defaultBranch) + "@sha1:" + s.Attempted.Commit
	s.Pin = api.Pin{}
	return s, true, err
}
