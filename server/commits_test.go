package server

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/internal/rollout"
	"github.com/remit/remit/test/harness"
)

// awaitCommit waits as remit fleet --wait --commit does. No member reports, so that is all that may stay pending.
func (r *rig) awaitCommit(channel, commit, want string) {
	r.t.Helper()
	scope := rollout.Scope{Release: api.ReleaseID{Channel: channel}, Commit: commit, StaleAfter: time.Minute}
	r.awaitText("commit "+commit, want, func() string {
		progress, err := scope.Look(r.t.Context(), r.api(""))
		switch {
		case errors.Is(err, rollout.ErrSuperseded):
			return "superseded"
		case errors.Is(err, rollout.ErrBuildFailed):
			return "failed: " + err.Error()
		case err != nil:
			return err.Error()
		case strings.Contains(progress.Awaited(), commit):
			return "pending"
		}
		return "served"
	})
}

func TestARolloutCanWaitForACommit(t *testing.T) {
	t.Parallel()
	repo := harness.NewRepo(t)
	repo.Write(t, releasetest.RuleFile, releasetest.Rule("first"))
	first := repo.Push(t, "First")
	r := startFollowing(t, Config{Policy: repo.URL})
	publisher := r.api(r.token("ci", api.RolePublisher))
	r.awaitCommit("stable", first[:8], "served")

	// The server never builds this commit by itself, because the next one arrives with it.
	repo.Write(t, releasetest.RuleFile, releasetest.Rule("skipped"))
	skipped := repo.Commit(t, "Skipped")
	r.awaitCommit("stable", skipped, "pending")
	repo.Write(t, releasetest.RuleFile, releasetest.Rule("second"))
	repo.Push(t, "Second")
	r.awaitCommit("stable", skipped, "served")

	repo.Write(t, "README.md", "Not policy.")
	unchanged := repo.Push(t, "Explain")
	r.awaitCommit("stable", unchanged, "served")
	r.awaitCommit("production", unchanged, "pending")
	promotion, err := rollout.Promotion(t.Context(), publisher, api.ReleaseID{Channel: "stable"}, "production")
	check(t, err)
	_, err = publisher.Reissue(t.Context(), promotion)
	check(t, err)
	r.awaitCommit("production", unchanged, "served")

	repo.Write(t, releasetest.RuleFile, "package remit.cluster.marker\nx if )")
	r.awaitCommit("stable", repo.Push(t, "Break"), releasetest.RuleFile+":2")
	r.awaitCommit("stable", unchanged, "served")

	rollback, err := rollout.Rollback(t.Context(), publisher, api.ReleaseID{Channel: "stable"})
	check(t, err)
	_, err = publisher.Reissue(t.Context(), rollback)
	check(t, err)
	r.awaitCommit("stable", skipped, "superseded")
	r.awaitCommit("stable", first, "served")
}

func TestARolloutCanWaitForAnUploadedCommit(t *testing.T) {
	t.Parallel()
	r := startForUploads(t, Config{AnonymousRead: true})
	publisher := r.api(r.token("ci", api.RolePublisher))
	for i, commit := range []string{"aaaaaaaaaa", "bbbbbbbbbb"} {
		r.awaitCommit("stable", commit, "pending")
		archives, err := releasetest.Content(t, commit).Sign(r.key.SigningKey, bundles.Release{Commit: commit, Sequence: uint64(i + 1)})
		check(t, err)
		_, err = publisher.Publish(t.Context(), api.Upload{Archives: archives})
		check(t, err)
		r.awaitCommit("stable", commit, "served")
	}
	r.awaitCommit("stable", "aaaaaaa", "superseded")
	r.awaitCommit("stable", "--help", "not the id of a commit")
}

func TestACommitIsServedWhereItsBundlesAreAlready(t *testing.T) {
	t.Parallel()
	r := startForUploads(t, Config{AnonymousRead: true})
	publisher := r.api(r.token("ci", api.RolePublisher))
	upload := func(content string, release bundles.Release) {
		archives, err := releasetest.Content(t, content).Sign(r.key.SigningKey, release)
		check(t, err)
		_, err = publisher.Publish(t.Context(), api.Upload{Archives: archives})
		check(t, err)
	}
	upload("same", bundles.Release{Channel: "stable", Commit: "aaaaaaaaaa", Sequence: 1})
	upload("same", bundles.Release{Channel: "canary", Commit: "bbbbbbbbbb", Sequence: 2})
	r.awaitCommit("stable", "bbbbbbbbbb", "served")
	r.awaitCommit("production", "bbbbbbbbbb", "pending")

	upload("other", bundles.Release{Channel: "canary", Commit: "cccccccccc", Sequence: 3})
	r.awaitCommit("stable", "cccccccccc", "pending")
}
