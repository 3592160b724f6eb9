package outbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/notice"
	"github.com/remit/remit/server/internal/store"
)

// AnnounceAlert queues one message from the gate for a channel.
func AnnounceAlert(ctx context.Context, tx *store.Tx, channel string, alert notice.Alert, now time.Time) error {
	d := toChannel(channel)
	d.ID = strings.ToLower(rand.Text())
	body, _ := json.Marshal(api.Notification{ID: d.ID, Time: now.UTC(), Text: alert.Message(), Denials: []api.Denial{}}) // It is plain data.
	d.Batch, d.Payload = d.ID, string(body)
	return tx.EnqueueAlone(ctx, d, now)
}
