//go:build e2e

package fleet

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
)

// A limit on the size of the server's files stands in for the full disk, which only root could make.
func TestAFullDiskRefusesWritesAndStopsNoReader(t *testing.T) {
	s := newSite(t, false)
	server := s.serve(t, "--trust", s.key.PublicFile)
	check(t, s.publish(t, server.URL, "before", 1))
	limit := func(bytes uint64) {
		check(t, unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	limit(1)
	if err := s.publish(t, server.URL, "full", 2); api.Status(err) != http.StatusServiceUnavailable || !strings.Contains(err.Error(), "disk") {
		t.Errorf("publishing: %v", err)
	}
	if err := api.NewClient(server.URL, s.agent, nil).Do(t.Context(), http.MethodPost, api.ReportsPath, refusal(0), nil); api.Status(err) != http.StatusServiceUnavailable {
		t.Errorf("an agent would drop its event after: %v", err)
	}
	expect(t, "the bundle", served(t, server.URL, "stable", s.key.Trust()), "before")
	metrics, err := harness.Request(http.MethodGet, server.URL+"/metrics", "", "")
	if check(t, err); !regexp.MustCompile(`\nremit_database_write_failures_total [1-9]`).Match(metrics) {
		t.Errorf("the metrics count no failed write:\n%s", metrics)
	}
	limit(unix.RLIM_INFINITY)
	check(t, s.publish(t, server.URL, "after", 2))
	expect(t, "the bundle", served(t, server.URL, "stable", s.key.Trust()), "after")
}
