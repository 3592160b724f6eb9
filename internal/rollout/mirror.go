package rollout

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/signedpair"
)

// Destination holds each channel's newest release, and cannot itself refuse one: a [Folder], or a registry.
type Destination interface {
	// Read leaves an archive nil if there is none.
	Read(ctx context.Context, channel string) (api.Archives, error)
	Write(ctx context.Context, release bundles.Info, archives api.Archives) error
}

// Folder is the root of a static file server.
type Folder string

func (f Folder) of(channel string) string { return filepath.Join(string(f), "bundles", channel) }

// Read takes a copy that cannot be read for none, so that it is replaced.
func (f Folder) Read(_ context.Context, channel string) (api.Archives, error) {
	archives, _ := signedpair.ReadDir(f.of(channel))
	return archives, nil
}

// Write puts a release where a client of the file server looks for it.
func (f Folder) Write(_ context.Context, release bundles.Info, archives api.Archives) error {
	return signedpair.WriteDir(f.of(release.Channel), archives)
}

// Mirror copies a server's release, and reports whether it was new at the destination. It never goes back.
func Mirror(ctx context.Context, client *api.Client, trust *bundles.Trust, id api.ReleaseID, to Destination) (bool, error) {
	// The name came from the server, and is about to be a path.
	if err := bundles.CheckChannel(id.Channel); err != nil {
		return false, err
	}
	present, err := to.Read(ctx, id.Channel)
	if err != nil {
		return false, err
	}
	switch held := holding(present, trust, id.Channel); {
	case held.Sequence == id.Sequence && held.whole:
		return false, nil
	case held.Sequence > id.Sequence:
		err := fmt.Errorf("%w: the server offers %s, and the mirror has sequence %d", bundles.ErrOlder, id, held.Sequence)
		return false, diag.WithHint(err, "if the server was restored from a backup, publish or promote the release again")
	}
	archives, err := client.Archives(ctx, id)
	if err != nil {
		return false, err
	}
	pair, err := signedpair.OpenRelease(archives, trust, id)
	if err != nil {
		return false, err
	}
	return true, to.Write(ctx, pair.Cluster.Info(), archives)
}

// held is the newest release of which a destination has a bundle.
type held struct {
	bundles.Info
	// whole is false after a write that was cut short between the two bundles.
	whole bool
}

// holding passes over a bundle that is absent, damaged or no longer trusted.
func holding(archives api.Archives, trust *bundles.Trust, channel string) held {
	if pair, err := signedpair.Open(archives, trust, channel); err == nil {
		return held{Info: pair.Cluster.Info(), whole: true}
	}
	var newest held
	for _, archive := range [][]byte{archives.Cluster, archives.Forge} {
		if bundle, err := bundles.Open(archive, bundles.Expect{Trust: trust, Channel: channel, MinSequence: newest.Sequence}); err == nil {
			newest.Info = bundle.Info()
		}
	}
	return newest
}

// Refusal is the verdict of [Publish] against a release, as opposed to a failure to reach one.
type Refusal struct {
	Err error
	// Problems are what the lint found.
	Problems []diag.Problem
}

func (r *Refusal) Error() string { return r.Err.Error() }
func (r *Refusal) Unwrap() error { return r.Err }

// Publish makes the checks that a server makes of an upload, and then writes the release. Repeating it is harmless.
func Publish(ctx context.Context, archives api.Archives, trust *bundles.Trust, to Destination, now time.Time) (api.Release, error) {
	pair, err := signedpair.Open(archives, trust, "")
	if err == nil {
		err = bundles.CheckChannel(pair.Cluster.Info().Channel)
	}
	if err != nil {
		return api.Release{}, &Refusal{Err: err}
	}
	if problems := pair.Lint(); diag.HasError(problems) {
		return api.Release{}, &Refusal{Err: fmt.Errorf("the release does not pass the lint (%d found)", len(problems)), Problems: problems}
	}
	info := pair.Cluster.Info()
	release := api.Release{
		ReleaseID: api.ReleaseID{Channel: info.Channel, Sequence: info.Sequence}, Revisions: pair.Revisions(), Commit: info.Commit, KeyID: info.KeyID,
	}
	present, err := to.Read(ctx, info.Channel)
	if err != nil {
		return api.Release{}, err
	}
	if err := checkFollows(pair, holding(present, trust, info.Channel), now); err != nil {
		return api.Release{}, &Refusal{Err: err}
	}
	if err := pair.CheckReplaces(func() (api.Archives, error) { return present, nil }); err != nil {
		return api.Release{}, &Refusal{Err: err}
	}
	return release, to.Write(ctx, info, archives)
}

func checkFollows(pair signedpair.Pair, present held, now time.Time) error {
	offered := pair.Cluster.Info()
	switch isRepeat := present.Info == offered || present.Info == pair.Forge.Info(); {
	case isRepeat:
	case offered.Sequence <= present.Sequence:
		err := fmt.Errorf("%w: offered sequence %d, and channel %s has %d there", bundles.ErrOlder, offered.Sequence, offered.Channel, present.Sequence)
		return diag.WithHint(err, "build it again for a newer sequence")
	case offered.Sequence > bundles.NextSequence(now.Add(api.MaxClockLead), present.Sequence):
		err := fmt.Errorf("sequence %d is more than %.0f minutes ahead of this clock", offered.Sequence, api.MaxClockLead.Minutes())
		return diag.WithHint(err, "correct the clock where the release was signed, and build it again")
	}
	return nil
}
