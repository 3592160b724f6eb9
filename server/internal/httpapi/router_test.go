package httpapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server/internal/store"
)

// roleTokens takes each secret for the name of its role.
type roleTokens struct{}

func (roleTokens) Check(_ context.Context, secret string) (api.Token, error) {
	return api.Token{Name: "ci", Role: api.Role(secret)}, nil
}

// call sends one request to a server that has one route, at /thing, and allows anonymous reads. It also returns the log.
func call(route Route, req *http.Request, role api.Role) (*httptest.ResponseRecorder, string) {
	route.Method, route.Path = req.Method, "/thing"
	if role != "" {
		req.Header.Set("Authorization", "Bearer "+string(role))
	}
	var log strings.Builder
	answer := httptest.NewRecorder()
	NewHandler([]Route{route}, Options{Tokens: roleTokens{}, AnonymousRead: true, Log: slog.New(slog.NewTextHandler(&log, nil))}).ServeHTTP(answer, req)
	return answer, log.String()
}

func expect(t *testing.T, answer *httptest.ResponseRecorder, status int, text string) {
	t.Helper()
	if answer.Code != status || !strings.Contains(answer.Body.String(), text) {
		t.Errorf("got %d %s, want %d with %s", answer.Code, answer.Body, status, text)
	}
}

func TestARefusedCallerIsToldWhyAndNeverReachesTheRoute(t *testing.T) {
	for _, tc := range []struct {
		name   string
		access Access
		method string
		role   api.Role
		status int
		want   string
	}{
		{"a route that states no access needs a token", Access{}, http.MethodGet, "", 401, "this needs a token"},
		{"a route that states no access refuses a publisher", Access{}, http.MethodGet, api.RolePublisher, 403, "may not do this"},
		{"anonymous reading opens no write", Read, http.MethodPost, "", 401, "REMIT_TOKEN"},
		{"the wrong role is told the right ones", Inspect, http.MethodGet, api.RoleAgent, 403, "use a token with the role reader or publisher"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			route := Route{Access: tc.access, Handle: func(echo.Context) error { t.Error("the route ran"); return nil }}
			answer, _ := call(route, httptest.NewRequest(tc.method, "/thing", nil), tc.role)
			expect(t, answer, tc.status, tc.want)
			if challenges := answer.Header().Values("Www-Authenticate"); (len(challenges) > 0) != (tc.status == 401) {
				t.Errorf("the challenges are %q", challenges)
			}
		})
	}
}

func TestOnlyAPublisherAndTheLogLearnWhyTheServerFailed(t *testing.T) {
	const cause = "/var/lib/remit is full"
	outage := fmt.Errorf("%w: %s", store.ErrUnavailable, cause)
	for _, tc := range []struct {
		name   string
		err    error
		role   api.Role
		status int
		want   string
	}{
		{"a reader hears that the server failed", errors.New(cause), api.RoleReader, 500, `"error":"the server failed"`},
		{"a reader hears that the database failed", outage, api.RoleReader, 503, `"error":"the database failed"`},
		{"a publisher hears the cause", outage, api.RolePublisher, 503, cause},
	} {
		t.Run(tc.name, func(t *testing.T) {
			route := Route{Access: Inspect, Handle: func(echo.Context) error { return tc.err }}
			answer, log := call(route, httptest.NewRequest(http.MethodGet, "/thing", nil), tc.role)
			expect(t, answer, tc.status, tc.want)
			if !strings.Contains(log, cause) {
				t.Errorf("the log lacks the cause: %s", log)
			}
		})
	}
}

func TestARefusalKeepsItsStatusAndHintAndIsNotLogged(t *testing.T) {
	for _, err := range []error{
		diag.WithHint(Errorf(http.StatusConflict, "it is taken"), "pick another"),
		Refuse(http.StatusConflict, diag.WithHint(errors.New("it is taken"), "pick another")),
	} {
		answer, log := call(Route{Access: Open, Handle: func(echo.Context) error { return err }}, httptest.NewRequest(http.MethodGet, "/thing", nil), "")
		expect(t, answer, http.StatusConflict, `{"error":"it is taken","hint":"pick another"}`)
		if log != "" {
			t.Errorf("the log has %s", log)
		}
	}
}

func TestABodyIsReadUpToItsLimitAndACutOneMayBeSentAgain(t *testing.T) {
	const fits = `{"name":"a","new":1}`
	route := Route{Access: Open, MaxBodyBytes: int64(len(fits)), Handle: func(c echo.Context) error {
		var body struct{ Name string }
		if err := ReadJSON(c, &body); err != nil {
			return err
		}
		return c.String(http.StatusOK, "read "+body.Name)
	}}
	for _, tc := range []struct {
		name   string
		body   io.Reader
		status int
		want   string
	}{
		{"a body at the limit is read, and its unknown field ignored", strings.NewReader(fits), 200, "read a"},
		{"one more byte is refused", strings.NewReader(fits + " "), 413, "limit of 20 bytes"},
		{"one more byte is refused without a declared length", iotest.OneByteReader(strings.NewReader(fits + " ")), 413, "limit of 20 bytes"},
		{"a second document is refused", strings.NewReader("{}{}"), 400, "not the JSON expected"},
		{"a broken connection is not a bad request", iotest.ErrReader(io.ErrUnexpectedEOF), 408, "did not arrive whole"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			answer, _ := call(route, httptest.NewRequest(http.MethodPost, "/thing", tc.body), "")
			expect(t, answer, tc.status, tc.want)
		})
	}
}

func TestAListHasFiftyItemsByDefaultAndAtMostAThousand(t *testing.T) {
	const refusal = "limit must be a number from 1 to 1000"
	route := Route{Access: Open, Handle: func(c echo.Context) error {
		limit, err := Limit(c)
		if err != nil {
			return err
		}
		return c.String(http.StatusOK, fmt.Sprintf("[%d]", limit))
	}}
	for _, tc := range []struct {
		limit  string
		status int
		want   string
	}{{"", 200, "[50]"}, {"1", 200, "[1]"}, {"1000", 200, "[1000]"}, {"1001", 400, refusal}, {"0", 400, refusal}, {"-1", 400, refusal}, {"all", 400, refusal}} {
		t.Run("the limit is "+tc.limit, func(t *testing.T) {
			answer, _ := call(route, httptest.NewRequest(http.MethodGet, "/thing?limit="+tc.limit, nil), "")
			expect(t, answer, tc.status, tc.want)
		})
	}
}
