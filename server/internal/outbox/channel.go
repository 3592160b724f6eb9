package outbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/notice"
	"github.com/remit/remit/server/internal/store"
)

const maxListed = 100

// abridged leaves out all but the first sightings of a warning or a resolved denial that a large fleet
// shares. An open refusal keeps them all, because any one of them may change what there is to say.
func abridged(d api.Denial) api.Denial {
	if len(d.Sightings) <= maxListed || d.Severity == api.SeverityRefused && d.State == api.DenialOpen {
		return d
	}
	clusters := len(d.Clusters())
	d.Sightings = slices.Clone(d.Sightings[:maxListed]) // A copy, so that the rest can be freed.
	d.OtherClusters = clusters - len(d.Clusters())
	return d
}

// payload is the body for a generic webhook. A Slack-compatible one gets its text alone.
func payload(id string, site notice.Site, denials []api.Denial, now time.Time) string {
	message := api.Notification{ID: id, Time: now.UTC(), Text: site.Message(denials), Total: len(denials), Denials: denials[:min(len(denials), maxListed)]}
	body, _ := json.Marshal(message) // It was read from JSON.
	return string(body)
}

func toChannel(name string) store.Delivery {
	return store.Delivery{Lane: "channel " + name, Target: "channel " + name, Address: store.Address{Channel: name}}
}

// AnnounceExpiries queues one message that tells a channel of exemptions near their end.
func AnnounceExpiries(ctx context.Context, tx *store.Tx, site notice.Site, channel string, expiries []api.Expiry, now time.Time) error {
	d := toChannel(channel)
	d.ID = strings.ToLower(rand.Text())
	body, _ := json.Marshal(api.Notification{ // It was read from JSON.
		ID: d.ID, Time: now.UTC(), Text: site.ExpiryMessage(expiries, now), Denials: []api.Denial{}, Expiries: expiries[:min(len(expiries), maxListed)],
	})
	d.Batch, d.Payload = d.ID, string(body)
	return tx.EnqueueAlone(ctx, d, now)
}
