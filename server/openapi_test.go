package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/openapi"
	"github.com/remit/remit/server/internal/store"
)

var pages = []string{"/", "/denials", "/denials/:id", "/trends", "/rules", "/rules/:rule", "/releases", "/releases/:channel/:sequence", "/fleet", "/decisions", "/decisions/:thread", "/dead-letters", "/style.css"}

func TestOpenAPIDescribesEveryRouteAndItsAnswer(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	publisher := c.rig.token("pipeline", api.RolePublisher)
	c.upload(publisher, "one", "stable", 1)
	c.send(status(api.UnitDenied, "a"), status(api.UnitHealthy))
	c.expect("a cleared")
	denials, err := c.api("").Denials(t.Context(), api.DenialFilter{}, 1)
	check(t, err)

	check(t, c.db.Update(t.Context(), func(tx *store.Tx) error {
		return tx.PutGateDecision(t.Context(), store.GateDecision{Thread: "t", Summary: "{}", Page: "{}"})
	}))

	text := c.request(http.MethodGet, openapi.Path, "").body
	var description struct {
		Paths map[string]map[string]json.RawMessage
	}
	check(t, json.Unmarshal([]byte(text), &description))
	whole, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	check(t, err)
	compiler := jsonschema.NewCompiler()
	check(t, compiler.AddResource("urn:remit", whole))

	validated := 0
	for _, route := range c.routes {
		address := strings.NewReplacer(":thread", "t", ":channel", "stable", ":commit", "0123abc", ":sequence", "1", ":rule", "r", ":id", denials.Denials[0].ID).Replace(route.Path)
		if slices.Contains(pages, route.Path) {
			if got := c.request(route.Method, address, ""); got.status != http.StatusOK {
				t.Errorf("the page %s: %d %s", address, got.status, got.body)
			}
			continue
		}
		path := regexp.MustCompile(`:(\w+)`).ReplaceAllString(strings.Replace(route.Path, "*", ":partition", 1), "{$1}")
		method := strings.ToLower(route.Method)
		operation := description.Paths[path][method]
		if delete(description.Paths[path], method); operation == nil {
			t.Errorf("%s %s is not described", route.Method, route.Path)
		}
		if route.Method != http.MethodGet || !strings.HasPrefix(path, "/api/") || path == openapi.Path {
			continue
		}
		schema, err := compiler.Compile(fmt.Sprintf("urn:remit#/paths/%s/get/responses/200/content/application~1json/schema", strings.ReplaceAll(path, "/", "~1")))
		check(t, err)
		answer, err := jsonschema.UnmarshalJSON(strings.NewReader(c.request(http.MethodGet, address, "", bearer(publisher)).body))
		check(t, err)
		if validated++; schema.Validate(answer) != nil {
			t.Errorf("GET %s: %v", address, schema.Validate(answer))
		}
	}
	for path, methods := range description.Paths {
		for method := range methods {
			t.Errorf("%s %s is described, and is no route", method, path)
		}
	}
	if validated < 8 {
		t.Errorf("only %d answers were validated", validated)
	}
}
