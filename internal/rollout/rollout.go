// Package rollout moves releases between channels through a server's API, and follows them into the fleet.
//
// [Promotion] and [Rollback] decide what to ask for, and [Signer.Sign] signs it
// where the server holds no key. Nothing that the server says is signed or
// copied before it has been verified.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/signedpair"
)

// historyDepth is how many of a channel's releases a rollback searches.
const historyDepth = 1000

// ParseRelease reads CHANNEL/SEQUENCE, or CHANNEL, for which the sequence is zero.
func ParseRelease(text string) (api.ReleaseID, error) {
	channel, number, numbered := strings.Cut(text, "/")
	if err := bundles.CheckChannel(channel); err != nil || !numbered {
		return api.ReleaseID{Channel: channel}, err
	}
	sequence, err := strconv.ParseUint(number, 10, 63)
	if err != nil || sequence == 0 {
		return api.ReleaseID{}, diag.WithHint(fmt.Errorf("%.80q is not a release", text), "write CHANNEL or CHANNEL/SEQUENCE, as remit releases shows them")
	}
	return api.ReleaseID{Channel: channel, Sequence: sequence}, nil
}

// Head returns a channel's release from among those of all channels.
func Head(heads []api.Release, channel string) (api.Release, error) {
	var names []string
	for _, head := range heads {
		if head.Channel == channel {
			return head, nil
		}
		names = append(names, head.Channel)
	}
	hint := "publish a release first"
	if len(names) > 0 {
		hint = diag.Choices(channel, names)
	}
	return api.Release{}, diag.WithHint(fmt.Errorf("channel %s has no release", channel), hint)
}

// Promotion asks for a release's content on a channel. A zero sequence in from means its channel's newest.
func Promotion(ctx context.Context, client *api.Client, from api.ReleaseID, channel string) (api.Reissue, error) {
	if err := bundles.CheckChannel(channel); err != nil {
		return api.Reissue{}, err
	}
	heads, err := client.Channels(ctx)
	if err != nil {
		return api.Reissue{}, err
	}
	if from.Sequence == 0 {
		head, err := Head(heads, from.Channel)
		if err != nil {
			return api.Reissue{}, err
		}
		from = head.ReleaseID
	}
	replaced, _ := Head(heads, channel) // A promotion may start a channel.
	return api.Reissue{From: from, Channel: channel, Replaces: replaced.Sequence}, nil
}

// Rollback asks for an earlier release's content on its own channel. A zero
// sequence means one step back, and a second such step goes further back.
func Rollback(ctx context.Context, client *api.Client, to api.ReleaseID) (api.Reissue, error) {
	ask, err := Promotion(ctx, client, to, to.Channel)
	if err != nil || to.Sequence != 0 {
		return ask, err
	}
	history, err := client.Releases(ctx, to.Channel, historyDepth)
	if err != nil {
		return api.Reissue{}, err
	}
	history = slices.DeleteFunc(history, func(r api.Release) bool { return r.Sequence > ask.Replaces })
	earlier, found := stepBack(history)
	if ask.From = earlier.ReleaseID; !found {
		return api.Reissue{}, diag.WithHint(fmt.Errorf("channel %s has no earlier content to go back to", to.Channel),
			"name a release as CHANNEL/SEQUENCE; remit releases lists them")
	}
	return ask, nil
}

// stepBack finds other content than the newest release's, in a history that is
// newest first. It passes over whatever a rollback has already left behind.
func stepBack(history []api.Release) (api.Release, bool) {
	resume := ^uint64(0)
	for _, r := range history {
		switch {
		case r.Sequence > resume:
		case r.Revisions != history[0].Revisions:
			return r, true
		case r.From.Channel == r.Channel:
			resume = r.From.Sequence
		}
	}
	return api.Release{}, false
}

// Signer signs for a server that holds no key.
type Signer struct {
	Key *bundles.SigningKey
	// Trust holds the keys, beside Key, that may have signed the earlier release.
	Trust *bundles.Trust
}

// Sign fetches and verifies the release that ask repeats, and returns its content signed for ask's channel.
func (s Signer) Sign(ctx context.Context, client *api.Client, ask api.Reissue, now time.Time) (*api.Archives, error) {
	// Only the server vouches for Replaces. One step more than a huge number would lock clients to this release for good.
	if ask.Replaces > bundles.NextSequence(now.Add(api.MaxClockLead), 0) {
		err := fmt.Errorf("channel %s is said to have sequence %d, which is over %.0f minutes ahead of this clock", ask.Channel, ask.Replaces, api.MaxClockLead.Minutes())
		return nil, diag.WithHint(err, "check this machine's clock; if it is right, do not trust the server")
	}
	archives, err := client.Archives(ctx, ask.From)
	if err != nil {
		return nil, err
	}
	pair, err := signedpair.OpenRelease(archives, s.Trust.With(s.Key.Trust()), ask.From)
	if errors.Is(err, bundles.ErrUnknownKey) {
		err = diag.WithHint(err, "if that key is still good, pass its signing.pub as --trust; if not, build the policy again")
	}
	if err != nil {
		return nil, err
	}
	signed, err := pair.Sign(s.Key, bundles.Release{
		Channel: ask.Channel, Commit: pair.Cluster.Info().Commit, Sequence: bundles.NextSequence(now, ask.Replaces),
	})
	return &signed, err
}
