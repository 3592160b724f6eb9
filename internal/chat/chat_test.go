package chat

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/remit/remit/internal/routing"
)

func TestPostSendsSlackTheTextAloneAndNeverShowsItsAddress(t *testing.T) {
	received := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A short body fails the comparison.
		received <- r.Header.Get("X-Remit-Delivery") + " " + string(body)
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	t.Setenv("SHOP_URL", server.URL+"/password")
	config := &routing.Config{Channels: map[string]routing.Channel{"shop": {Slack: routing.Secret{Env: "SHOP_URL"}}}}
	post := func() string {
		return fmt.Sprint(Post(t.Context(), config, "shop", "d1", []byte(`{"id": "d1", "text": "Hello"}`)))
	}

	if err, got := post(), <-received; got != `d1 {"text":"Hello"}` || !strings.Contains(err, "answered 307") || len(received) > 0 {
		t.Errorf("the channel got %s, and the redirect gave: %s", got, err)
	}
	server.Close()
	if err := post(); !strings.Contains(err, "refused") || strings.Contains(err, "password") {
		t.Errorf("a channel that is down gives: %s", err)
	}
}
