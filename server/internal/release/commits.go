package release

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/store"
)

// searchDepth is how many of the newest releases, and of the newest builds, are searched for a commit.
const searchDepth = 100

// Commits says whether a channel serves a commit of the policy.
type Commits struct {
	DB *store.Store
	// Channel is where the server's own builds go, or "" if it builds nothing.
	Channel string
	// Contains reports whether commit is an ancestor of tip, and whether that can be known
	// yet. It is nil if the server has no copy of the policy's repository.
	Contains func(ctx context.Context, tip, commit string) (contains, known bool)
}

// Route returns the route that answers with an [api.CommitStatus].
func (s *Commits) Route() httpapi.Route {
	return httpapi.Route{Method: http.MethodGet, Path: api.CommitPath, Access: httpapi.Read, Handle: func(c echo.Context) error {
		channel, commit := c.Param("channel"), c.Param("commit")
		if err := errors.Join(bundles.CheckChannel(channel), api.CheckCommit(commit)); err != nil {
			return httpapi.Refuse(http.StatusBadRequest, err)
		}
		status, err := s.status(c.Request().Context(), channel, commit)
		if err != nil {
			return err
		}
		return c.JSON(http.StatusOK, status)
	}}
}

// commitFacts is what the database holds at one moment.
type commitFacts struct {
	// releases are the channel's, newest first.
	releases []api.Release
	// everywhere are the newest releases of all channels.
	everywhere []api.Release
	// last is the server's newest build, and passed its newest that did not fail.
	last, passed store.Build
	// content is what passed gave. A build that changed nothing has no release to say so.
	content string
}

func (s *Commits) status(ctx context.Context, channel, commit string) (api.CommitStatus, error) {
	facts, consistent, err := s.gather(ctx, channel)
	status := api.CommitStatus{State: api.CommitPending}
	if err != nil || !consistent {
		return status, err
	}
	var head api.Release
	if len(facts.releases) > 0 {
		head = facts.releases[0]
	}
	status.Sequence = head.Sequence
	released, known := s.includes(ctx, head.Commit, commit)
	if released {
		status.State = api.CommitServed
		return status, nil
	}
	built, _ := s.includes(ctx, facts.passed.Commit, commit)
	servedEarlier := slices.ContainsFunc(facts.releases, func(r api.Release) bool { return strings.HasPrefix(r.Commit, commit) })
	// Promoting the bundles that a channel serves already makes no release there to name their commit.
	sameElsewhere := slices.ContainsFunc(facts.everywhere, func(r api.Release) bool {
		return r.Channel != channel && strings.HasPrefix(r.Commit, commit) && r.Revisions == head.Revisions
	})
	switch {
	case sameElsewhere, built && facts.content == contentOf(head.Revisions):
		status.State = api.CommitServed
	case built && channel == s.Channel, servedEarlier && known:
		status.State = api.CommitSuperseded
	case !built && facts.last.Outcome == api.BuildFailed:
		if tried, _ := s.includes(ctx, facts.last.Commit, commit); tried {
			status.State, status.Error = api.CommitFailed, facts.last.Error
		}
	}
	return status, nil
}

// gather reports the facts as not consistent if a build was recorded while it read them.
func (s *Commits) gather(ctx context.Context, channel string) (facts commitFacts, consistent bool, err error) {
	builds, err := s.DB.Builds(ctx, searchDepth)
	if err != nil {
		return facts, false, err
	}
	for _, build := range slices.Backward(builds) {
		if build.Channel != s.Channel {
			continue
		}
		if facts.last = build; build.Outcome != api.BuildFailed {
			facts.passed = build
		}
	}
	if facts.releases, err = s.DB.Releases(ctx, channel, searchDepth); err != nil {
		return facts, false, err
	}
	if facts.everywhere, err = s.DB.Releases(ctx, "", searchDepth); err != nil {
		return facts, false, err
	}
	if facts.content, err = s.DB.Setting(ctx, builtSetting(s.Channel)); err != nil {
		return facts, false, err
	}
	last, err := s.DB.LastBuild(ctx, s.Channel)
	return facts, facts.last.ID == 0 || last.ID == facts.last.ID, err
}

func (s *Commits) includes(ctx context.Context, tip, commit string) (includes, known bool) {
	if same := strings.HasPrefix(tip, commit); same || tip == "" || s.Contains == nil {
		return same, true
	}
	return s.Contains(ctx, tip, commit)
}
