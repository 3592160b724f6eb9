// Package chat sends a message to one of a routing file's channels.
//
// [Post] reads the channel's secrets anew each time, follows no redirect, and keeps
// the channel's address, which is its password, out of every error.
package chat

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

	"github.com/remit/remit/internal/routing"
)

const maxReplyBytes = 200

var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// CheckSecret fails if a channel's secret cannot be read, or is not of the right kind.
func CheckSecret(config *routing.Config, channel string) error {
	_, _, err := endpoint(config, channel)
	return err
}

// endpoint reads a channel's secrets as they are now. The key is empty for a Slack-compatible one.
func endpoint(config *routing.Config, name string) (address, key string, err error) {
	channel, ok := config.Channels[name]
	if !ok {
		return "", "", fmt.Errorf("the routing file no longer has the channel %s", name)
	}
	if address = channel.Webhook; channel.Slack.IsSet() {
		address, err = config.Read(channel.Slack)
	} else {
		key, err = config.Read(channel.Secret)
	}
	if err != nil {
		return "", "", err
	}
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return "", "", errors.New("its secret is not an http or https URL")
	}
	return address, key, nil
}

// Post sends the JSON of an api.Notification with that id. A Slack-compatible channel gets its text alone.
func Post(ctx context.Context, config *routing.Config, channel, id string, body []byte) error {
	address, key, err := endpoint(config, channel)
	if err != nil {
		return err
	}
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
	req.Header.Set("X-Remit-Delivery", id)
	if key != "" {
		sent := strconv.FormatInt(time.Now().Unix(), 10)
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte(sent + "."))
		mac.Write(body)
		req.Header.Set("X-Remit-Timestamp", sent)
		req.Header.Set("X-Remit-Signature", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	}
	resp, err := client.Do(req)
	if err != nil {
		return withoutURL(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		reply, _ := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes)) // The status says enough.
		return &StatusError{Code: resp.StatusCode, RetryAfter: retryAfter(resp.Header), answer: fmt.Sprintf("%s %s", resp.Status, bytes.TrimSpace(reply))}
	}
	return nil
}

// StatusError is an answer from a channel other than success.
type StatusError struct {
	Code int
	// RetryAfter is how long the channel asked to be left alone, or 0.
	RetryAfter time.Duration
	answer     string
}

func (e *StatusError) Error() string { return "the channel answered " + e.answer }

// retryAfter reads a Retry-After header, which holds either seconds or a date.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(at))
	}
	return 0
}

// withoutURL keeps a webhook's address, which is its password, out of logs and pages.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
