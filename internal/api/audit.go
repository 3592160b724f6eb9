package api

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// AuditPath answers with an [AuditList].
const AuditPath = "/api/v1/audit"

// AuditEntry records one change to a channel, a token or the fleet.
type AuditEntry struct {
	ID   int64     `json:"id"`
	Time time.Time `json:"time"`
	// Actor is "token:NAME", "oidc:ROW (SUBJECT)", "server", or "local:USER@HOST" for a command run on the database itself.
	Actor   string `json:"actor"`
	Action  string `json:"action"` // An [Origin], "token-create", "token-revoke" or "fleet-forget".
	Subject string `json:"subject"`
	Detail  string `json:"detail,omitempty"`
}

// AuditList is a page of the audit trail, newest first.
type AuditList struct {
	Entries []AuditEntry `json:"entries"`
}

// Audit returns the newest entries whose id is below before, or the newest of all for 0.
func (c *Client) Audit(ctx context.Context, before int64, limit int) ([]AuditEntry, error) {
	query := url.Values{"limit": {strconv.Itoa(limit)}}
	if before != 0 {
		query.Set("before", strconv.FormatInt(before, 10))
	}
	var list AuditList
	err := c.Do(ctx, http.MethodGet, AuditPath+"?"+query.Encode(), nil, &list)
	return list.Entries, err
}
