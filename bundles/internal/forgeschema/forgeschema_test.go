package forgeschema_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/bundles/internal/forgeschema"
)

func typeErrors(t *testing.T, references ...string) ast.Errors {
	t.Helper()
	var schema any
	if err := json.Unmarshal(forgeschema.JSON, &schema); err != nil {
		t.Fatal(err)
	}
	schemas := ast.NewSchemaSet()
	schemas.Put(ast.SchemaRootRef, schema)
	module := ast.MustParseModule("package p\nr if " + strings.Join(references, "\nr if "))
	compiler := ast.NewCompiler().SetErrorLimit(0).WithSchemas(schemas)
	compiler.Compile(map[string]*ast.Module{"p.rego": module})
	return compiler.Errors
}

// referencesTo lists a reference to each leaf of a type's JSON.
func referencesTo(prefix string, of reflect.Type) (references []string) {
	switch of.Kind() {
	case reflect.Slice, reflect.Map:
		return referencesTo(prefix+"[_]", of.Elem())
	case reflect.Struct:
		for field := range of.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name != "" && name != "-" {
				references = append(references, referencesTo(prefix+"."+name, field.Type)...)
			}
		}
		return references
	}
	return []string{prefix}
}

func TestARuleMayReadEveryFieldOfTheInput(t *testing.T) {
	var references []string
	for _, reference := range referencesTo("input", reflect.TypeFor[bundles.ForgeInput]()) {
		// The facts that the forge would not give are for the evaluator, and no rule sees them.
		if !strings.HasPrefix(reference, "input.unknown[") {
			references = append(references, reference)
		}
	}
	if errs := typeErrors(t, append(references, "input.parameters.any", "input.now")...); len(errs) > 0 || len(references) < 30 {
		t.Errorf("of %d references: %v", len(references), errs)
	}
}

func TestAMisspeltFieldIsATypeError(t *testing.T) {
	for _, reference := range []string{"input.review", "input.pr.approvers", "input.changes[_].file", "input.objects[_].old", "input.claimed.commit_authors[_].login"} {
		if errs := typeErrors(t, reference); len(errs) != 1 || errs[0].Code != ast.TypeErr {
			t.Errorf("%s gives %v", reference, errs)
		}
	}
}
