package queue

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/api"
)

func open(t *testing.T, dir string, limits Limits, ids ...string) *Queue {
	t.Helper()
	q, err := Open(dir, limits)
	if err != nil {
		t.Fatal(err)
	}
	for _, id := range ids {
		event := api.Event{ID: id}
		if strings.HasPrefix(id, "audit") {
			event.Audit = &api.AuditEvent{}
		}
		if err := q.Add(event); err != nil {
			t.Fatal(err)
		}
	}
	return q
}

// flush sends the queue to a server that answers as told, and returns the ids that it accepted.
func flush(t *testing.T, q *Queue, answer func(ids []string) int) (string, error) {
	t.Helper()
	var accepted []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var report api.AgentReport
		if err := json.NewDecoder(r.Body).Decode(&report); err != nil || r.Header.Get("Authorization") != "Bearer token" {
			t.Errorf("malformed report: %v", err)
		}
		var ids []string
		for _, event := range report.Events {
			ids = append(ids, event.ID)
		}
		code := answer(ids)
		if code == http.StatusOK {
			accepted = append(accepted, ids...)
		}
		w.WriteHeader(code)
	}))
	sender := Sender{Queue: q, Client: api.NewClient(server.URL, "token", nil),
		Status: func() api.AgentStatus { return api.AgentStatus{} }, OnResult: func(error) {}}
	err := sender.Flush(t.Context())
	server.Close()
	return strings.Join(accepted, " "), err
}

func always(code int) func([]string) int { return func([]string) int { return code } }

func TestEventsSurviveAnOutageAndARestart(t *testing.T) {
	dir := t.TempDir()
	q := open(t, dir, DefaultLimits, "a", "b")
	for _, code := range []int{http.StatusServiceUnavailable, http.StatusUnauthorized, http.StatusNotFound, http.StatusBadRequest} {
		if _, err := flush(t, q, always(code)); err == nil || q.Len() != 2 {
			t.Fatalf("after status %d: error %v, %d events left, want an error and 2", code, err, q.Len())
		}
	}
	q = open(t, dir, DefaultLimits, "c")
	if got, err := flush(t, q, always(http.StatusOK)); got != "a b c" || err != nil {
		t.Errorf("delivered %q, %v, want a b c", got, err)
	}
	if left := open(t, dir, DefaultLimits).Len(); left != 0 {
		t.Errorf("%d delivered events are still on disk", left)
	}
}

func TestAFullQueueDropsAuditsFirst(t *testing.T) {
	q := open(t, t.TempDir(), Limits{Events: 3, Bytes: 1 << 20}, "a", "audit1", "b", "c", "audit2", "d")
	if got, _ := flush(t, q, always(http.StatusOK)); got != "b c d" || q.Dropped() != 3 {
		t.Errorf("delivered %q and dropped %d, want b c d and 3", got, q.Dropped())
	}
}

func TestOneBadEventHoldsUpNoOther(t *testing.T) {
	dir := t.TempDir()
	q := open(t, dir, DefaultLimits, "torn", "a", "bad", "b")
	if err := os.WriteFile(filepath.Join(dir, q.files[0].name), []byte(`{"id":`), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := flush(t, q, func(ids []string) int {
		if slices.Contains(ids, "bad") {
			return http.StatusUnprocessableEntity
		}
		return http.StatusOK
	})
	if got != "a b" || err != nil || q.Dropped() != 2 {
		t.Errorf("delivered %q, %v, and dropped %d, want a b and 2", got, err, q.Dropped())
	}
}
