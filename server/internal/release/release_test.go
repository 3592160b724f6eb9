package release

import (
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/server/internal/store"
	"github.com/remit/remit/server/internal/store/storetest"
)

// served is a shelf that remembers each channel's newest sequence.
type served map[string]uint64

func (s served) Put(id api.ReleaseID, _ api.Archives) { s[id.Channel] = id.Sequence }

// rig is a publisher that signs with one key and trusts a pipeline's too.
type rig struct {
	*Publisher
	t                *testing.T
	served           served
	server, pipeline releasetest.Key
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, served: served{}, server: releasetest.NewKey(t), pipeline: releasetest.NewKey(t)}
	keys, err := LoadKeys(r.server.PrivateFile, []string{r.pipeline.PublicFile})
	releasetest.Check(t, err)
	r.Publisher = NewPublisher(storetest.Open(t), keys, r.served, slog.New(slog.DiscardHandler))
	return r
}

// head returns the channel's newest release, which must be both stored and on the shelf.
func (r *rig) head(channel string) api.Release {
	r.t.Helper()
	releases, err := r.db.Releases(r.t.Context(), channel, 1)
	if err != nil || len(releases) == 0 || releases[0].Sequence != r.served[channel] {
		r.t.Fatalf("%s has %+v, %v, and the shelf has sequence %d", channel, releases, err, r.served[channel])
	}
	return releases[0]
}

func (r *rig) publish(marker, channel string, sequence uint64) api.Release {
	r.t.Helper()
	release, err := r.Upload(r.t.Context(), api.Upload{Archives: r.pipeline.Release(r.t, marker, channel, sequence)}, "token:ci")
	releasetest.Check(r.t, err)
	return release
}

// build records a build for the channel stable, and returns that channel's release afterwards.
func (r *rig) build(marker, commit string, want api.BuildOutcome) api.Release {
	r.t.Helper()
	previous, err := r.db.LastBuild(r.t.Context(), "stable")
	releasetest.Check(r.t, err)
	build := store.Build{Fingerprint: commit, Build: api.Build{Channel: "stable", Commit: commit}}
	if got, err := r.RecordBuild(r.t.Context(), build, previous, new(releasetest.Content(r.t, marker))); got != want || err != nil {
		r.t.Fatalf("the build of %s gives %s, %v, want %s", commit, got, err, want)
	}
	return r.head("stable")
}

func (r *rig) replaceKeyFile(name string, content []byte) error {
	releasetest.Check(r.t, os.WriteFile(name, content, 0o600))
	return r.keys.reload()
}

func TestARollbackStandsUntilThePolicyChanges(t *testing.T) {
	r := newRig(t)
	good := r.build("good", "aaaaaaa", api.BuildPublished)
	r.build("bad", "bbbbbbb", api.BuildPublished)
	rollback, err := r.Reissue(t.Context(), api.Reissue{From: good.ReleaseID, Channel: "stable"}, "token:ci")
	releasetest.Check(t, err)
	if got := r.build("bad", "ccccccc", api.BuildUnchanged); got.ReleaseID != rollback.ReleaseID || got.Origin != api.OriginRollback || got.Commit != good.Commit {
		t.Errorf("a commit that changes no bundle left %+v", got)
	}
	r.build("mended", "ddddddd", api.BuildPublished)
}

func TestABuildThatWasOvertakenPublishesNothing(t *testing.T) {
	r := newRig(t)
	newer := r.build("newer", "bbbbbbb", api.BuildPublished)
	_, err := r.RecordBuild(t.Context(), store.Build{Build: api.Build{Channel: "stable"}}, store.Build{}, new(releasetest.Content(t, "older")))
	if got := r.head("stable"); !errors.Is(err, ErrOvertaken) || got.ReleaseID != newer.ReleaseID {
		t.Errorf("RecordBuild = %v, and left %+v", err, got)
	}
}

func TestAReissueThatIsRefusedOrNeedlessLeavesTheChannelAlone(t *testing.T) {
	r := newRig(t)
	first, second := r.publish("first", "stable", 1).ReleaseID, r.publish("second", "stable", 2).ReleaseID
	signed := func(marker, channel string, sequence uint64) *api.Archives {
		return new(r.pipeline.Release(t, marker, channel, sequence))
	}
	for _, tc := range []struct {
		name   string
		ask    api.Reissue
		status int
		want   string
	}{
		{"the channel has moved on", api.Reissue{From: first, Replaces: 1}, 409, "it serves sequence 2, not 1"},
		{"the release does not exist", api.Reissue{From: api.ReleaseID{Channel: "stable", Sequence: 9}}, 404, "there is no release stable/9"},
		{"no release is named", api.Reissue{From: api.ReleaseID{Channel: "stable"}}, 400, "names no release"},
		{"the reason is too long", api.Reissue{From: first, Reason: strings.Repeat("x", 1001)}, 400, "over 1000 bytes"},
		{"the bundles have new content", api.Reissue{From: first, Signed: signed("third", "stable", 3)}, 422, "do not hold the content of stable/1"},
		{"the bundles are for another channel", api.Reissue{From: first, Signed: signed("first", "canary", 3)}, 422, "another channel"},
		{"the bundles are not newer", api.Reissue{From: first, Signed: signed("first", "stable", 2)}, 409, "already has a newer release"},
		{"the channel has that content and key", api.Reissue{From: second, Replaces: 1, Signed: signed("second", "stable", 3)}, 0, ""},
	} {
		tc.ask.Channel = "stable"
		_, err := r.Reissue(t.Context(), tc.ask, "token:ci")
		if api.Status(err) != tc.status || (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %d %v, want %d %s", tc.name, api.Status(err), err, tc.status, tc.want)
		}
		if got := r.head("stable"); got.ReleaseID != second {
			t.Fatalf("%s: the channel has %+v", tc.name, got)
		}
	}
}

func TestANewKeySignsAgainOnlyWhatTheServerSigned(t *testing.T) {
	r, next := newRig(t), releasetest.NewKey(t)
	built, uploaded := r.build("built", "aaaaaaa", api.BuildPublished), r.publish("uploaded", "canary", 1)
	if err := r.replaceKeyFile(r.server.PrivateFile, next.PrivatePEM[:40]); err == nil || r.keys.SignerID() != r.server.ID() {
		t.Fatalf("half of a key file gives %v, and the signer %q", err, r.keys.SignerID())
	}
	releasetest.Check(t, r.replaceKeyFile(r.server.PrivateFile, next.PrivatePEM))
	releasetest.Check(t, r.keys.reload()) // The files may be read again before the channels are moved.
	releasetest.Check(t, (&rotation{Publisher: r.Publisher, reported: map[api.ReleaseID]bool{}}).step(t.Context()))
	if got := r.head("stable"); got.KeyID != next.ID() || got.Origin != api.OriginResign || got.Revisions != built.Revisions || got.Commit != built.Commit {
		t.Errorf("the server's channel has %+v", got)
	}
	if got := r.head("canary"); got.ReleaseID != uploaded.ReleaseID {
		t.Errorf("the pipeline's channel has %+v", got)
	}
	_, err := r.Reissue(t.Context(), api.Reissue{From: built.ReleaseID, Channel: "canary"}, "token:ci")
	if api.Status(err) != 422 || !strings.Contains(err.Error(), "not trusted") {
		t.Errorf("promoting the old key's release gives %d %v", api.Status(err), err)
	}
}

func TestAReleaseIsOpenedOnlyWhileItsKeyIsTrusted(t *testing.T) {
	r := newRig(t)
	archive, uploaded := NewArchive(r.db, r.keys), r.publish("uploaded", "stable", 1)
	for _, tc := range []struct {
		name    string
		trusted []byte
		want    error
	}{
		{"the key is trusted", r.pipeline.PublicPEM, nil},
		{"the key is removed after the release was opened", r.server.PublicPEM, bundles.ErrUnknownKey},
		{"the key is trusted again", r.pipeline.PublicPEM, nil},
	} {
		releasetest.Check(t, r.replaceKeyFile(r.pipeline.PublicFile, tc.trusted))
		if pair, err := archive.Open(t.Context(), uploaded); !errors.Is(err, tc.want) || err == nil && pair.Revisions() != uploaded.Revisions {
			t.Errorf("%s: Open = %v, want %v", tc.name, err, tc.want)
		}
	}
}
