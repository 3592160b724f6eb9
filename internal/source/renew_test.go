package source

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit/remit/internal/diag"
)

func TestRenewedTokensGoToTheServerAlone(t *testing.T) {
	seen := make(chan string, 8)
	mirror := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { seen <- "mirror:" + r.Header.Get("Authorization") }))
	defer mirror.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen <- "server:" + r.Header.Get("Authorization")
		http.Redirect(w, r, mirror.URL, http.StatusFound)
	}))
	defer server.Close()
	conn, err := Connect(server.URL, "", nil)
	if err != nil {
		t.Fatal(err)
	}
	issued, errNoMore := 0, errors.New("no more")
	conn.Renew(func(context.Context) (string, error) {
		if issued++; issued > 2 {
			return "", errNoMore
		}
		return fmt.Sprint(issued), nil
	})
	for _, want := range []error{nil, nil, errNoMore} {
		resp, err := conn.HTTP.Get(conn.URL)
		if !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
		if err == nil {
			resp.Body.Close()
		}
	}
	close(seen)
	var got []string
	for request := range seen {
		got = append(got, request)
	}
	if want := []string{"server:Bearer 1", "mirror:", "server:Bearer 2", "mirror:"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestActionsTokensAreReusedAndThenRenewed(t *testing.T) {
	var issued atomic.Int32
	runner := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer hunter2" || r.FormValue("api-version") != "2.0" || issued.Load() == 2 {
			http.Error(w, "hunter2", http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, `{"value": "%d for %s"}`, issued.Add(1), r.FormValue("audience"))
	}))
	defer runner.Close()
	env := map[string]string{"ACTIONS_ID_TOKEN_REQUEST_URL": runner.URL + "/idtoken?api-version=2.0", "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "hunter2"}
	tokens, err := NewActionsTokens(func(name string) string { return env[name] }, "https://remit.example.com")
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		passed time.Duration
		want   string
	}{
		{0, "1 for https://remit.example.com"},
		{0, "1 for https://remit.example.com"},
		{actionsTokenUse, "2 for https://remit.example.com"},
		{actionsTokenUse, "ask the runner for an OIDC token: it answered 403 Forbidden"},
	} {
		tokens.obtained = tokens.obtained.Add(-step.passed)
		got, err := tokens.Token(t.Context())
		if err != nil {
			got = err.Error()
		}
		if got != step.want {
			t.Errorf("got %q, want %q", got, step.want)
		}
	}
}

func TestAJobWithoutOIDCIsToldWhatItsForgeNeeds(t *testing.T) {
	for set, want := range map[string]string{
		"GITHUB_ACTIONS": "id-token: write", "GITLAB_CI": "id_tokens", "GITHUB_ACTIONS GITEA_ACTIONS": "remit token create", "": "--token-file",
	} {
		getenv := func(name string) string {
			if slices.Contains(strings.Fields(set), name) {
				return "true"
			}
			return ""
		}
		if _, err := NewActionsTokens(getenv, "remit"); !strings.Contains(diag.Hint(err), want) {
			t.Errorf("with %q set, the hint is %q, want %q", set, diag.Hint(err), want)
		}
	}
}
