package server

import (
	"net/http"
	"strings"
	"testing"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/compat"
)

func TestReleasedRoutesRemainOpenToTheSameCallers(t *testing.T) {
	t.Parallel()
	closed, open := startForUploads(t, Config{}), startForUploads(t, Config{AnonymousRead: true})
	callers := []struct {
		name    string
		server  *rig
		headers []string
	}{
		{"everybody", closed, nil},
		{"everybody under --anonymous-read", open, nil},
		{"a reader", closed, []string{bearer(closed.token("reader", api.RoleReader))}},
		{"a publisher", closed, []string{bearer(closed.token("publisher", api.RolePublisher))}},
		{"an agent", closed, []string{bearer(closed.token("prod", api.RoleAgent))}},
	}
	var promises []string
	for _, route := range closed.routes {
		body := ""
		if route.Method == http.MethodPost {
			body = `{"cluster": "prod"}`
		}
		for _, caller := range callers {
			got := caller.server.request(route.Method, strings.NewReplacer(":", "", "*", "any").Replace(route.Path), body, caller.headers...)
			if got.status == 0 {
				t.Fatalf("%s %s: %s", route.Method, route.Path, got.body)
			}
			if got.status != http.StatusUnauthorized && got.status != http.StatusForbidden {
				promises = append(promises, route.Method+" "+route.Path+" is open to "+caller.name)
			}
		}
	}
	compat.Keep(t, "routes.txt", promises)
}
