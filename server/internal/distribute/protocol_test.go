package distribute

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/auth"
	"github.com/remit/remit/server/internal/httpapi"
)

// validUntil accepts any secret until a time. It tells that time only if announced, as a JWT does.
type validUntil struct {
	end       time.Time
	announced bool
}

func (v validUntil) Check(context.Context, string) (api.Token, error) {
	token := api.Token{Role: api.RoleAgent}
	if v.announced {
		token.Expires = v.end
	}
	if !time.Now().Before(v.end) {
		return api.Token{}, auth.ErrUnknownToken
	}
	return token, nil
}

func TestALongPollDoesNotOutliveItsToken(t *testing.T) {
	for _, tc := range []struct {
		name                      string
		announced                 bool
		valid, release, wantAfter time.Duration
		want                      int
	}{
		{"it expires", true, 10 * time.Second, time.Hour, 10 * time.Second, http.StatusUnauthorized},
		{"it ends without notice", false, 10 * time.Second, time.Hour, recheckPeriod, http.StatusUnauthorized},
		{"a release follows its end", false, 10 * time.Second, 11 * time.Second, 11 * time.Second, http.StatusUnauthorized},
		{"it stays good", true, time.Hour, 100 * time.Second, 100 * time.Second, http.StatusOK},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				shelf, began := newShelf(nil, prometheus.NewRegistry()), time.Now()
				shelf.Put(api.ReleaseID{Channel: "stable", Sequence: 1}, api.Archives{})
				defer time.AfterFunc(tc.release, func() { shelf.Put(api.ReleaseID{Channel: "stable", Sequence: 2}, api.Archives{}) }).Stop()
				handler := httpapi.NewHandler(shelf.Routes(func() <-chan struct{} { return nil }), httpapi.Options{
					Tokens: validUntil{began.Add(tc.valid), tc.announced}, Log: slog.New(slog.DiscardHandler),
				})
				req, answer := httptest.NewRequest(http.MethodGet, "/bundles/stable/cluster.tar.gz", nil), httptest.NewRecorder()
				req.Header = http.Header{"Authorization": {"Bearer any"}, "Prefer": {"wait=300"}, "If-None-Match": {newFile(1, nil).etag}}
				handler.ServeHTTP(answer, req)
				if took := time.Since(began); answer.Code != tc.want || took.Truncate(time.Second) != tc.wantAfter {
					t.Errorf("got %d after %s, want %d after %s", answer.Code, took, tc.want, tc.wantAfter)
				}
			})
		})
	}
}
