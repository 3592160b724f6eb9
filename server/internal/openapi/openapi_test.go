package openapi

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/httpapi"
)

func TestAnOperationNamesTheRolesOfItsOwnRoute(t *testing.T) {
	doc := describe([]httpapi.Route{
		{Method: get, Path: "/healthz", Access: httpapi.Open},
		{Method: get, Path: api.ReleasesPath, Access: httpapi.Read},
		{Method: post, Path: api.ReleasesPath, Access: httpapi.Publish},
		{Method: post, Path: "/status/*", Access: httpapi.Report},
	})
	for _, tc := range []struct {
		method, path, want string
		schemes            int
	}{
		{"get", "/healthz", "", 0},
		{"get", "/api/v1/releases", "It needs the role reader or publisher.", 1},
		{"post", "/api/v1/releases", "It needs the role publisher.", 1},
		{"post", "/status/{partition}", "It needs the role agent.", 1},
	} {
		// OpenAPI says "no token" with an empty list, and does not allow null there.
		if got := doc.Paths[tc.path][tc.method]; got.Description != tc.want || got.Security == nil || len(got.Security) != tc.schemes {
			t.Errorf("%s %s has %q and %#v, want %q and %d schemes", tc.method, tc.path, got.Description, got.Security, tc.want, tc.schemes)
		}
	}
}

func TestOperationsHaveUniqueIDsAndDeclareTheirPathsParameters(t *testing.T) {
	placeholder, ids := regexp.MustCompile(`\{\w+\}`), map[string]bool{}
	for path, methods := range describe(nil).Paths {
		for method, op := range methods {
			if op.ID == "" || ids[op.ID] {
				t.Errorf("%s %s has the id %q, which is empty or taken", method, path, op.ID)
			}
			ids[op.ID] = true
			var declared []string
			for _, p := range op.Parameters {
				if p.In == "path" && p.Required {
					declared = append(declared, "{"+p.Name+"}")
				}
			}
			if strings.ContainsAny(path, ":*") || !slices.Equal(declared, placeholder.FindAllString(path, -1)) {
				t.Errorf("%s %s declares %q", method, path, declared)
			}
		}
	}
	if len(ids) != len(operations) {
		t.Errorf("%d of %d operations are described", len(ids), len(operations))
	}
}

func TestEveryFilterOfDenialsIsDescribed(t *testing.T) {
	filter := api.DenialFilter{
		Search: "api", State: api.DenialOpen, Severity: api.SeverityRefused, Cause: api.CauseUnknown, Team: "shop",
		Cluster: "prod", Rule: "r", Namespace: "shop", Author: "alice", Since: time.Unix(1, 0), Offset: 1,
	}
	meanings := map[string]string{}
	for _, p := range describe(nil).Paths[api.DenialsPath]["get"].Parameters {
		meanings[p.Name] = p.Description
	}
	for name := range filter.Query() {
		if meanings[name] == "" {
			t.Errorf("the parameter %s is not described", name)
		}
	}
	for _, cause := range api.Causes {
		if !strings.Contains(meanings["cause"], string(cause)) {
			t.Errorf("the cause %s is not offered in %q", cause, meanings["cause"])
		}
	}
}

func TestTheServedSchemasResolveAndLeaveRoomForNewFields(t *testing.T) {
	answer := httptest.NewRecorder()
	if err := Route(nil).Handle(echo.New().NewContext(httptest.NewRequest(http.MethodGet, Path, nil), answer)); err != nil {
		t.Fatal(err)
	}
	var served struct {
		Components struct{ Schemas map[string]json.RawMessage }
	}
	if err := json.Unmarshal(answer.Body.Bytes(), &served); err != nil {
		t.Fatal(err)
	}
	references := regexp.MustCompile(`"\$ref": "([^"]*)"`).FindAllStringSubmatch(answer.Body.String(), -1)
	if len(references) == 0 {
		t.Error("the description refers to no schema")
	}
	for _, reference := range references {
		if name, local := strings.CutPrefix(reference[1], "#/components/schemas/"); !local || served.Components.Schemas[name] == nil {
			t.Errorf("%s leads to no schema", reference[1])
		}
	}
	if strings.Contains(answer.Body.String(), `"additionalProperties": false`) {
		t.Error("an object is closed, so a client would refuse a later release's answer")
	}
}
