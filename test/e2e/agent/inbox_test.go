//go:build e2e

package agent

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
)

// inbox takes agents' reports in the server's place, so that tests see exactly what was sent.
type inbox struct {
	down atomic.Bool
	url  string

	mu      sync.Mutex
	reports []api.AgentReport
}

func newInbox(t testing.TB) *inbox {
	in := &inbox{}
	routes := http.NewServeMux()
	routes.HandleFunc("POST "+api.ReportsPath, func(w http.ResponseWriter, r *http.Request) {
		var report api.AgentReport
		if in.down.Load() || json.NewDecoder(r.Body).Decode(&report) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		in.mu.Lock()
		defer in.mu.Unlock()
		in.reports = append(in.reports, report)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	in.url = server.URL
	return in
}

func (in *inbox) flag() string { return "--report-to=" + in.url }

func (in *inbox) all() []api.AgentReport {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.reports)
}

func (in *inbox) events(matches func(api.Event) bool) (events []api.Event) {
	for _, report := range in.all() {
		for _, event := range report.Events {
			// Delivery is at least once.
			if matches(event) && !slices.ContainsFunc(events, func(e api.Event) bool { return e.ID == event.ID }) {
				events = append(events, event)
			}
		}
	}
	return events
}

func (in *inbox) await(t testing.TB, what string, matches func(api.Event) bool) (event api.Event) {
	t.Helper()
	harness.Eventually(t, "a report of "+what, func() error {
		if found := in.events(matches); len(found) > 0 {
			event = found[0]
			return nil
		}
		return errors.New("these came: " + asJSON(in.events(func(e api.Event) bool { return e.Audit == nil })))
	})
	return event
}

// about matches the admission events of a workload, such as "Deployment shop/api".
func about(workload string) func(api.Event) bool {
	return func(e api.Event) bool { return e.Admission != nil && e.Admission.Workload.String() == workload }
}

func asJSON[T any](value T) string {
	text, _ := json.Marshal(value) // Plain structs always encode.
	return string(text)
}
