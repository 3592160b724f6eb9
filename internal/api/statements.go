package api

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
)

// The gate's routes. A forge sends its webhooks to the first.
const (
	WebhookPath    = "/api/v1/webhooks"
	StatementsPath = "/api/v1/statements"
)

// Envelope is a DSSE envelope. Its payload and signatures are in base64.
type Envelope struct {
	PayloadType string      `json:"payloadType"`
	Payload     string      `json:"payload"`
	Signatures  []Signature `json:"signatures"`
}

// Signature is one of an [Envelope]'s.
type Signature struct {
	KeyID string `json:"keyid"`
	Sig   string `json:"sig"`
}

// Statement is the gate's signed verdict on a change that landed.
type Statement struct {
	Envelope Envelope `json:"envelope"`
	// Facts are what the verdict was reached from, as remit pr --facts takes them. The statement has their digest.
	Facts []byte `json:"facts,omitempty"`
}

// StatementList is a part of a branch's statements, oldest first.
type StatementList struct {
	Statements []Statement `json:"statements"`
	// Next is the value of "after" that gives the next part. It is 0 for the last.
	Next int64 `json:"next,omitempty"`
}

// Statements returns a branch's statements, from the one that covers a commit to
// the one that covers another. Any argument may be empty.
func (c *Client) Statements(ctx context.Context, repository, branch, from, to string) (all []Statement, err error) {
	query := url.Values{"repository": {repository}, "branch": {branch}, "from": {from}, "to": {to}}
	for after := int64(0); ; {
		var list StatementList
		if err := c.Do(ctx, http.MethodGet, StatementsPath+"?"+query.Encode(), nil, &list); err != nil {
			return nil, err
		}
		if all = append(all, list.Statements...); list.Next <= after {
			return all, nil
		}
		after = list.Next
		query.Set("after", strconv.FormatInt(after, 10))
	}
}
