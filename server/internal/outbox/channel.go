package outbox

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/notice"
	"github.com/remit/remit/server/internal/store"
)

const (
	maxListed     = 100
	maxReplyBytes = 200
)

// payload is the body for a generic webhook. A Slack-compatible one gets its text alone.
func payload(id string, site notice.Site, denials []api.Denial, now time.Time) string {
	message := api.Notification{ID: id, Time: now.UTC(), Text: site.Message(denials), Total: len(denials), Denials: denials[:min(len(denials), maxListed)]}
	for i := range message.Denials {
		message.Denials[i].Timeline = nil
	}
	body, _ := json.Marshal(message) // It was read from JSON.
	return string(body)
}

// endpoint reads a channel's secrets as they are now. The key is empty for a Slack-compatible one.
func (s *Sender) endpoint(name string) (address, key string, err error) {
	channel, ok := s.config.Channels[name]
	if !ok {
		return "", "", fmt.Errorf("the routing file no longer has the channel %s", name)
	}
	if address = channel.Webhook; channel.Slack.IsSet() {
		address, err = s.config.Read(channel.Slack)
	} else {
		key, err = s.config.Read(channel.Secret)
	}
	if err != nil {
		return "", "", fmt.Errorf("channel %s: %w", name, err)
	}
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return "", "", fmt.Errorf("channel %s: its secret is not an http or https URL", name)
	}
	return address, key, nil
}

func (s *Sender) post(ctx context.Context, d store.Delivery) error {
	address, key, err := s.endpoint(d.Address.Channel)
	if err != nil {
		return err
	}
	body := []byte(d.Payload)
	if key == "" {
		var slack struct {
			Text string `json:"text"`
		}
		if err := json.Unmarshal(body, &slack); err != nil {
			return err
		}
		body, _ = json.Marshal(slack) // A string always encodes.
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("X-Remit-Delivery", d.ID)
	if key != "" {
		sent := strconv.FormatInt(time.Now().Unix(), 10)
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte(sent + "."))
		mac.Write(body)
		req.Header.Set("X-Remit-Timestamp", sent)
		req.Header.Set("X-Remit-Signature", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	}
	resp, err := s.http.Do(req)
	if err != nil {
		return withoutURL(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		reply, _ := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes)) // The status says enough.
		return fmt.Errorf("the channel answered %s %s", resp.Status, bytes.TrimSpace(reply))
	}
	return nil
}

// withoutURL keeps a webhook's address, which is its password, out of logs and pages.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
