package routing

import (
	"reflect"
	"testing"

	"github.com/invopop/jsonschema"

	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/test/schematest"
)

func TestTheSchemaDescribesTheFile(t *testing.T) {
	schema := schematest.Hold(t, schematest.Source{
		Top: "../..", File: "routing.schema.json", Title: "Remit's routing file", Type: reflect.TypeFor[Config](), Packages: []string{"internal/routing"},
		Special: map[reflect.Type]jsonschema.Schema{
			reflect.TypeFor[Duration]():   {AnyOf: []*jsonschema.Schema{{Type: "string", Pattern: `^(0|\d+d|([\d.]+(ns|us|µs|ms|s|m|h))+)$`}, {Enum: []any{0}}}},
			reflect.TypeFor[forge.Kind](): {Enum: []any{forge.GitHub, forge.GitLab, forge.Gitea, forge.Forgejo}},
		},
	})
	schema.AcceptsExamples(t, "docs/routing.md")
	for _, text := range []string{"retention: 90", "settle: soon", "forges: [{kind: svn}]", "teams: {shop: {channel: [a]}}"} {
		if schema.Validate(t, text) == nil {
			t.Errorf("the schema accepts %s", text)
		}
	}
}
