package stage

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/remit/remit/internal/api"
)

// ChatKey signs what the generic webhook is sent.
const ChatKey = "only-for-tests"

// Chat stands in for Slack and for a generic webhook's receiver. Each path is a channel, and /search checks signatures.
type Chat struct {
	URL string
	// Down makes it answer 503, and Refused counts those answers.
	Down    atomic.Bool
	Refused atomic.Int32

	mu       sync.Mutex
	messages map[string][]api.Notification
}

// NewChat starts one.
func NewChat(t testing.TB) *Chat {
	c := &Chat{messages: map[string][]api.Notification{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || c.Down.Load() {
			c.Refused.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		mac := hmac.New(sha256.New, []byte(ChatKey))
		mac.Write([]byte(r.Header.Get("X-Remit-Timestamp") + "." + string(body)))
		if r.URL.Path == "/search" && r.Header.Get("X-Remit-Signature") != "sha256="+hex.EncodeToString(mac.Sum(nil)) {
			t.Errorf("the signature %q is wrong", r.Header.Get("X-Remit-Signature"))
		}
		message := api.Notification{ID: r.Header.Get("X-Remit-Delivery")}
		if err := json.Unmarshal(body, &message); err != nil {
			t.Errorf("%s got %s: %v", r.URL.Path, body, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.messages[r.URL.Path[1:]] = append(c.messages[r.URL.Path[1:]], message)
	}))
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

// Messages returns those of a channel's messages that hold the text, oldest first.
func (c *Chat) Messages(channel, text string) (found []api.Notification) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, message := range c.messages[channel] {
		if strings.Contains(message.Text, text) {
			found = append(found, message)
		}
	}
	return found
}
