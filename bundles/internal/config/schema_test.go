package config

import (
	"os"
	"reflect"
	"testing"

	"github.com/invopop/jsonschema"

	"github.com/remit/remit/test/schematest"
)

func TestTheSchemaDescribesTheFile(t *testing.T) {
	schema := schematest.Hold(t, schematest.Source{
		Top: "../../..", File: "remit.schema.json", Title: "Remit's remit.yaml", Type: reflect.TypeFor[File](),
		Packages: []string{"bundles/internal/config", "bundles/internal/spec"},
		// YAML 1.1 reads a bare off as false.
		Special: map[reflect.Type]jsonschema.Schema{reflect.TypeFor[Enforcement](): {Enum: []any{"deny", "warn", "audit", "off", false}}},
	})
	schema.AcceptsExamples(t, "docs/configuration.md", "docs/conftest.md", "docs/gatekeeper.md", "docs/lint.md")
	shipped, err := os.ReadFile("rego/remit.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{
		string(shipped): true,
		"rules: {a: {enforcement: off, parameters: {any: [1]}}}":              true,
		"rules: {a: {overrides: [{namespaces: [shop], enforcement: audit}]}}": true,
		"rules: {a: {enforcement: block}}":                                    false,
		"rules: {a: {scope: {namespaces: shop}}}":                             false,
		"exemption: []": false,
	} {
		_, problems := Parse([]byte(text))
		if err := schema.Validate(t, text); (err == nil) != valid || (len(problems) == 0) != valid {
			t.Errorf("%s\nthe schema says %v, and the lint %v", text, err, problems)
		}
	}
}
