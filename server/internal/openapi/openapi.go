// Package openapi describes the server's API in OpenAPI 3.1.
//
// The schemas are derived from the types that the routes read and write, so they cannot drift.
package openapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/invopop/jsonschema"
	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/httpapi"
)

// Path answers with the description.
const Path = "/api/v1/openapi.json"

type (
	document struct {
		OpenAPI    string                          `json:"openapi"`
		Info       map[string]string               `json:"info"`
		Paths      map[string]map[string]described `json:"paths"`
		Components components                      `json:"components"`
	}
	components struct {
		Schemas         jsonschema.Definitions       `json:"schemas"`
		SecuritySchemes map[string]map[string]string `json:"securitySchemes"`
	}
	described struct {
		ID          string                `json:"operationId"`
		Summary     string                `json:"summary"`
		Description string                `json:"description,omitempty"`
		Security    []map[string][]string `json:"security"`
		Parameters  []input               `json:"parameters,omitempty"`
		RequestBody *body                 `json:"requestBody,omitempty"`
		Responses   map[string]body       `json:"responses"`
	}
	input struct {
		Name        string             `json:"name"`
		In          string             `json:"in"`
		Required    bool               `json:"required,omitempty"`
		Description string             `json:"description,omitempty"`
		Schema      *jsonschema.Schema `json:"schema"`
	}
	body struct {
		Description string                                   `json:"description"`
		Content     map[string]map[string]*jsonschema.Schema `json:"content,omitempty"`
	}
)

// Route serves the description of the routes, and of itself.
func Route(routes []httpapi.Route) httpapi.Route {
	own := httpapi.Route{Method: http.MethodGet, Path: Path, Access: httpapi.Read}
	all := append(slices.Clone(routes), own)
	text := sync.OnceValues(func() ([]byte, error) {
		raw, err := json.MarshalIndent(describe(all), "", "  ")
		return bytes.ReplaceAll(raw, []byte(`"#/$defs/`), []byte(`"#/components/schemas/`)), err
	})
	own.Handle = func(c echo.Context) error {
		raw, err := text()
		if err != nil {
			return err
		}
		return c.JSONBlob(http.StatusOK, raw)
	}
	return own
}

var pathParameter = regexp.MustCompile(`:(\w+)`)

func describe(routes []httpapi.Route) document {
	doc := document{
		OpenAPI: "3.1.0", Info: map[string]string{"title": "Remit", "version": "1"}, Paths: map[string]map[string]described{},
		Components: components{Schemas: jsonschema.Definitions{}, SecuritySchemes: map[string]map[string]string{"token": {"type": "http", "scheme": "bearer"}}},
	}
	for _, op := range operations {
		d := described{ID: op.id, Summary: op.summary, Security: []map[string][]string{}, Responses: map[string]body{
			"default": doc.jsonBody("Why the request was refused, or failed.", reflect.TypeFor[api.Error]()),
		}}
		for _, route := range routes {
			if roles := route.Access.String(); route.Method == op.method && route.Path == op.path && roles != "" {
				d.Description, d.Security = "It needs the role "+roles+".", []map[string][]string{{"token": {}}}
			}
		}
		path := strings.Replace(op.path, "*", ":partition", 1)
		for _, name := range pathParameter.FindAllStringSubmatch(path, -1) {
			d.Parameters = append(d.Parameters, input{Name: name[1], In: "path", Required: true, Schema: &jsonschema.Schema{Type: "string"}})
		}
		for _, p := range op.query {
			d.Parameters = append(d.Parameters, input{Name: p.name, In: "query", Description: p.meaning, Schema: &jsonschema.Schema{Type: p.kind}})
		}
		if op.request != nil {
			d.RequestBody = new(doc.jsonBody("The request.", op.request))
		}
		answer := body{Description: "It is done."}
		if op.response != nil {
			answer = doc.jsonBody("The answer.", op.response)
		} else if op.media != "" {
			answer = body{Description: "The answer.", Content: map[string]map[string]*jsonschema.Schema{op.media: {}}}
		}
		d.Responses[strconv.Itoa(cmp.Or(op.status, http.StatusOK))] = answer

		path = pathParameter.ReplaceAllString(path, "{$1}")
		if doc.Paths[path] == nil {
			doc.Paths[path] = map[string]described{}
		}
		doc.Paths[path][strings.ToLower(op.method)] = d
	}
	return doc
}

func (doc document) jsonBody(description string, t reflect.Type) body {
	// Later releases add fields, so none of the objects is closed.
	schema := (&jsonschema.Reflector{Anonymous: true, AllowAdditionalProperties: true}).ReflectFromType(t)
	maps.Copy(doc.Components.Schemas, schema.Definitions)
	schema.Definitions, schema.Version = nil, ""
	return body{Description: description, Content: map[string]map[string]*jsonschema.Schema{"application/json": {"schema": schema}}}
}
