//go:build e2e

package fleet

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
)

func TestADeadLetterOutlastsARestartAndIsSentAgainByCommand(t *testing.T) {
	var mended, delivered atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !mended.Load() {
			http.Error(w, "channel_is_archived", http.StatusGone)
			return
		}
		body, _ := io.ReadAll(r.Body) // A short body fails the comparison.
		delivered.Store(strings.Contains(string(body), "app-0"))
	}))
	defer receiver.Close()
	s := newSite(t, false)
	server := s.serve(t, "--trust", s.key.PublicFile, "--routing", routeTo(t, receiver.URL, "only-for-tests"))
	letters := func(code int, args ...string) string {
		result := s.remit(t, append(append([]string{"dead-letters"}, args...), "--server", server.URL)...).Expect(t, code)
		return result.Stdout + result.Stderr
	}
	expect(t, "an empty list", letters(0, "list"), "Nothing is set aside.")
	check(t, api.NewClient(server.URL, s.agent, nil).Do(t.Context(), http.MethodPost, api.ReportsPath, refusal(0), nil))
	harness.Eventually(t, "a dead letter", func() error {
		if listed := letters(0, "list"); !strings.Contains(listed, "410") {
			return errors.New(listed)
		}
		return nil
	})
	server.Kill()
	server.Restart(t)
	listed := letters(0, "list")
	t.Log(listed)
	expect(t, "the list", listed, "a message to channel team-0", "410 Gone channel_is_archived")
	expect(t, "a wrong id", letters(2, "discard", "nonesuch"), `no dead letter "nonesuch"`, "remit dead-letters list")

	mended.Store(true)
	expect(t, "the retry", letters(0, "retry", "all"), "Queued 1 dead letter again.")
	harness.Eventually(t, "the message", func() error {
		if !delivered.Load() {
			return errors.New("it has not come")
		}
		return nil
	})
}
