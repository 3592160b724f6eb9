// Package schematest keeps a file in schemas/ in step with the Go type that it describes.
package schematest

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"
	validator "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit/remit/internal/yamldoc"
)

const module = "github.com/remit/remit"

// Schema is a generated schema, ready to judge files.
type Schema struct{ compiled *validator.Schema }

// Source says what a schema is made from.
type Source struct {
	// Top leads from the test's folder to the top of the repository.
	Top string
	// File is its name in schemas/.
	File, Title string
	Type        reflect.Type
	// Packages are the folders whose comments become descriptions.
	Packages []string
	// Special holds the schemas of the types that decode themselves.
	Special map[reflect.Type]jsonschema.Schema
}

// Hold fails the test unless the file is what the type gives. With UPDATE_SCHEMAS=1 it rewrites the file.
// It leaves the test in the top folder of the repository.
func Hold(t *testing.T, source Source) Schema {
	t.Helper()
	t.Chdir(source.Top)
	generated, file := generate(t, source), filepath.Join("schemas", source.File)
	if os.Getenv("UPDATE_SCHEMAS") != "" {
		must(t, os.WriteFile(file, generated, 0o644))
	}
	if kept, err := os.ReadFile(file); err != nil || !bytes.Equal(kept, generated) {
		t.Errorf("%s is out of date: run this test with UPDATE_SCHEMAS=1", file)
	}
	document, err := validator.UnmarshalJSON(bytes.NewReader(generated))
	must(t, err)
	compiler := validator.NewCompiler()
	must(t, compiler.AddResource("urn:schema", document))
	compiled, err := compiler.Compile("urn:schema")
	must(t, err)
	return Schema{compiled}
}

func generate(t *testing.T, source Source) []byte {
	reflector := jsonschema.Reflector{Anonymous: true, DoNotReference: true, RequiredFromJSONSchemaTags: true}
	reflector.Mapper = func(of reflect.Type) *jsonschema.Schema {
		if special, ok := source.Special[of]; ok {
			return &special
		}
		return nil
	}
	for _, folder := range source.Packages {
		must(t, reflector.AddGoComments(module, folder))
	}
	for name, comment := range reflector.CommentMap {
		reflector.CommentMap[name] = strings.Join(strings.Fields(comment), " ")
	}
	schema := reflector.ReflectFromType(source.Type)
	// Editors know this draft best, and the schema uses nothing newer.
	schema.Version, schema.Title, schema.Description = "http://json-schema.org/draft-07/schema#", source.Title, ""
	text, err := json.MarshalIndent(schema, "", "  ")
	must(t, err)
	return append(text, '\n')
}

// Validate returns what the schema has against a YAML document.
func (s Schema) Validate(t *testing.T, text string) error {
	t.Helper()
	docs, err := yamldoc.Parse([]byte(text))
	must(t, err)
	return s.compiled.Validate(docs[0].Value)
}

var example = regexp.MustCompile("(?s)```yaml\n(.*?)```")

// AcceptsExamples checks every YAML block of some pages of the manual.
func (s Schema) AcceptsExamples(t *testing.T, pages ...string) {
	t.Helper()
	for _, page := range pages {
		text, err := os.ReadFile(page)
		must(t, err)
		blocks := example.FindAllSubmatch(text, -1)
		if len(blocks) == 0 {
			t.Errorf("%s has no example", page)
		}
		for _, block := range blocks {
			if err := s.Validate(t, string(block[1])); err != nil {
				t.Errorf("the schema refuses an example in %s: %v", page, err)
			}
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
