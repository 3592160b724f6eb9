package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/remit/remit/internal/api"
)

func TestEachRequestRereadsTheTokenFile(t *testing.T) {
	sent := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { sent <- r.Header.Get("Authorization") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "token")
	write := func(text string) func() error {
		return func() error { return os.WriteFile(file, []byte(text), 0o600) }
	}
	if err := write("first\n")(); err != nil {
		t.Fatal(err)
	}
	conn, err := (&serverFlags{address: server.URL, tokenFile: file}).connect()
	if err != nil {
		t.Fatal(err)
	}
	client := api.NewClient(conn.URL, conn.Token, conn.HTTP)
	for _, step := range []struct {
		name   string
		change func() error
		want   string
	}{
		{"emptied", write(""), "first"},
		{"rotated", write("second\r\n"), "second"},
		{"removed", func() error { return os.Remove(file) }, "second"},
		{"made again", write("third"), "third"},
	} {
		if err := step.change(); err != nil {
			t.Fatal(err)
		}
		if err := client.Do(t.Context(), http.MethodGet, "/", nil, nil); err != nil {
			t.Fatalf("%s: %v", step.name, err)
		}
		if got := <-sent; got != "Bearer "+step.want {
			t.Errorf("%s: sent %q, want the token %q", step.name, got, step.want)
		}
	}
}
