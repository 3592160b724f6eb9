//go:build e2e

package fleet

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/stage"
)

func TestALostDatabaseIsRestoredFromItsBackup(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *site) {
		chat, backup := stage.NewChat(t), filepath.Join(t.TempDir(), "remit.db")
		args := []string{"--trust", s.key.PublicFile, "--routing", routeTo(t, chat.URL, stage.ChatKey)}
		server := s.serve(t, args...)
		check(t, s.publish(t, server.URL, "saved", 1))
		chat.Down.Store(true)
		check(t, api.NewClient(server.URL, s.agent, nil).Do(t.Context(), http.MethodPost, api.ReportsPath, refusal(0), nil))
		postgres := func(program string, args ...string) {
			harness.Program(t, program, args...).With("PGPASSWORD="+harness.PostgresPassword).Expect(t, 0)
		}

		if s.postgres == nil {
			s.remit(t, append([]string{"backup", backup}, s.storage...)...).Expect(t, 0)
			check(t, os.RemoveAll(s.storage[1]))
			s.storage[1] = filepath.Dir(backup)
		} else {
			postgres("pg_dump", "--format", "custom", "--file", backup, s.storage[1])
			lost := s.storage[1]
			s.storage[1] = s.postgres.NewDatabase(t)
			harness.SQL(t, s.storage[1], "DROP DATABASE "+lost[strings.LastIndex(lost, "/")+1:][:len("remit1")]+" WITH (FORCE)")
			postgres("pg_restore", "--dbname", s.storage[1], backup)
		}
		if err := s.publish(t, server.URL, "lost", 2); api.Status(err) != http.StatusServiceUnavailable || !strings.Contains(err.Error(), "the database failed") {
			t.Errorf("publishing to a lost database: %v", err)
		}
		expect(t, "the bundle", served(t, server.URL, "stable", s.key.Trust()), "saved")
		server.Stop()

		chat.Down.Store(false)
		server = s.serve(t, args...)
		expect(t, "the restored bundle", served(t, server.URL, "stable", s.key.Trust()), "saved")
		check(t, s.publish(t, server.URL, "after", 3))
		awaitTold(t, chat, 1)
	})
}
