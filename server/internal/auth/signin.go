package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/signin"
	"github.com/remit/remit/server/internal/store"
)

// saltSetting holds a random value from which all replicas derive the key of sessions.
const saltSetting = "session-salt"

// SignIn admits workloads and people by the sign-in file, and follows changes to that file.
// A nil SignIn is that of a server without the file.
type SignIn struct {
	file, salt string
	table      atomic.Pointer[signin.Table]
	log        *slog.Logger
	// refusals keeps callers, who need no credentials to be refused, from flooding the log.
	refusals            *rate.Limiter
	invalid, unanswered prometheus.Gauge
}

// OpenSignIn reads the file. It contacts no issuer, so that none can keep the server from starting.
func OpenSignIn(ctx context.Context, file string, db *store.Store, log *slog.Logger, metrics prometheus.Registerer) (*SignIn, error) {
	table, err := signin.Load(file, nil)
	if err != nil {
		return nil, err
	}
	s := &SignIn{
		file: file, log: log, refusals: rate.NewLimiter(1, 30),
		invalid: promauto.With(metrics).NewGauge(prometheus.GaugeOpts{
			Name: "remit_sign_in_file_invalid", Help: "1 while the sign-in file cannot be used, and its last good version stays in force.",
		}),
		unanswered: promauto.With(metrics).NewGauge(prometheus.GaugeOpts{
			Name: "remit_sign_in_failing_issuers", Help: "Issuers whose keys could not be fetched at the last attempt.",
		}),
	}
	s.table.Store(table)
	return s, db.Update(ctx, func(tx *store.Tx) (err error) {
		if err := tx.Lock(ctx, saltSetting); err != nil {
			return err
		}
		if s.salt, err = tx.Setting(ctx, saltSetting); err != nil || s.salt != "" {
			return err
		}
		s.salt = rand.Text()
		return tx.SetSetting(ctx, saltSetting, s.salt)
	})
}

// Run follows the file and the issuers' keys until ctx ends. A slow issuer does not delay the removal of a row.
func (s *SignIn) Run(ctx context.Context, _ *slog.Logger) {
	var fault string
	var failing map[string]bool
	var loops sync.WaitGroup
	loops.Go(func() { repeat(ctx, func() { fault = s.reload(fault) }) })
	loops.Go(func() { repeat(ctx, func() { failing = s.refreshKeys(ctx, failing) }) })
	loops.Wait()
}

func repeat(ctx context.Context, step func()) {
	for ctx.Err() == nil {
		step()
		select {
		case <-ctx.Done():
		case <-time.After(refreshPeriod):
		}
	}
}

// reload takes up a changed file. It returns the file's fault, which it logs unless it was the last one too.
func (s *SignIn) reload(lastFault string) string {
	if table := s.table.Load(); table.Outdated() {
		changed, err := signin.Load(s.file, table)
		if err != nil {
			if s.invalid.Set(1); err.Error() != lastFault {
				s.log.Error("the last good sign-in file stays in force", "error", err)
			}
			return err.Error()
		}
		s.table.Store(changed)
		s.log.Info("read the changed sign-in file")
	}
	s.invalid.Set(0)
	return ""
}

// refreshKeys returns the issuers that fail, and logs those that did not before.
func (s *SignIn) refreshKeys(ctx context.Context, failed map[string]bool) map[string]bool {
	failing := map[string]bool{}
	for _, standing := range s.table.Load().Refresh(ctx, time.Now()) {
		if standing.Failure == nil {
			continue
		}
		if !failed[standing.Issuer] && !failing[standing.Issuer] {
			s.log.Warn("could not fetch an issuer's keys", "issuer", standing.Issuer, "error", standing.Failure, "hint", diag.Hint(standing.Failure))
		}
		failing[standing.Issuer] = true
	}
	s.unanswered.Set(float64(len(failing)))
	return failing
}

// Clusters returns the clusters whose agents may sign in.
func (s *SignIn) Clusters() []string {
	if s == nil {
		return nil
	}
	return s.table.Load().Clusters()
}

// IsJWT tells an OIDC token from one of the server's own, which has no dot.
func IsJWT(secret string) bool { return strings.Count(secret, ".") == 2 }

// Admit returns what a workload's OIDC token may do. Its error is a [*signin.Refusal] or a [*signin.Unchecked].
func (s *SignIn) Admit(ctx context.Context, jwt string) (api.Token, error) {
	if s == nil {
		return api.Token{}, &signin.Refusal{Reason: "the token is a JWT, and the server runs without --sign-in"}
	}
	token, err := s.table.Load().Admit(ctx, jwt, time.Now())
	s.logFailure(err)
	return token, err
}

// logFailure records the part of an error that the caller is not shown.
func (s *SignIn) logFailure(err error) {
	if err == nil || !s.refusals.Allow() {
		return
	}
	if refusal, ok := errors.AsType[*signin.Refusal](err); ok {
		s.log.Warn("refused a sign-in", "reason", refusal.Reason, "detail", refusal.Detail)
	}
	if unchecked, ok := errors.AsType[*signin.Unchecked](err); ok {
		s.log.Warn("could not check a sign-in", "issuer", unchecked.Issuer, "error", unchecked.Cause)
	}
}
