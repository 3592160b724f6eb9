package compile

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/remit/remit/bundles/internal/config"
	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/diag"
)

// setSchema takes a rule's defaults from the JSON Schema in its METADATA, and makes it the judge of parameters.
func (r *rule) setSchema(declared map[string]any) []config.Fault {
	at := []string{"parameters"}
	properties, ok := declared["properties"].(map[string]any)
	if !ok && declared["type"] != "object" {
		return []config.Fault{{Path: at, Message: "parameters is not a JSON Schema for an object", Hint: "write parameters: {type: object, properties: {NAME: {type: string, default: VALUE}}}"}}
	}
	if _, set := declared["additionalProperties"]; ok && !set {
		declared["additionalProperties"] = false
	}
	schema, err := compileSchema(declared)
	if err != nil {
		return []config.Fault{{Path: at, Message: fmt.Sprintf("parameters is not a valid JSON Schema: %v", oneLine(err)), Hint: "it must stand alone, with no $ref to another file"}}
	}
	r.hasSchema = true
	if declared["additionalProperties"] == false && declared["patternProperties"] == nil {
		r.parameters = merged(properties, nil)
	}
	r.Defaults = spec.Parameters{}
	for name, property := range properties {
		fields, _ := property.(map[string]any)
		if value, ok := fields["default"]; ok {
			r.Defaults[name] = value
		}
	}
	known := slices.Sorted(maps.Keys(properties))
	r.validate = func(p spec.Parameters) (spec.Parameters, []config.Fault) {
		if invalid, ok := errors.AsType[*jsonschema.ValidationError](schema.Validate(p)); ok {
			return p, r.schemaFaults(invalid, known)
		}
		return p, nil
	}
	return nil
}

func compileSchema(declared map[string]any) (*jsonschema.Schema, error) {
	const url = "urn:remit:parameters"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // The default would read files.
	if err := compiler.AddResource(url, declared); err != nil {
		return nil, err
	}
	return compiler.Compile(url)
}

var english = message.NewPrinter(language.English)

func oneLine(err error) string {
	if schemaErr, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = schemaErr.Err
	}
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err.Error()
	}
	for len(invalid.Causes) > 0 {
		invalid = invalid.Causes[0]
	}
	return invalid.Error()
}

func (r *rule) schemaFaults(e *jsonschema.ValidationError, known []string) (faults []config.Fault) {
	for _, cause := range e.Causes {
		faults = append(faults, r.schemaFaults(cause, known)...)
	}
	if len(faults) > 0 {
		return faults
	}
	if extra, ok := e.ErrorKind.(*kind.AdditionalProperties); ok && len(e.InstanceLocation) == 0 {
		for _, name := range extra.Properties {
			faults = append(faults, config.Fault{Path: []string{name}, Message: fmt.Sprintf("%s has no parameter %q", r.ID, name), Hint: diag.Choices(name, known)})
		}
		return faults
	}
	subject := "the parameters"
	if len(e.InstanceLocation) > 0 {
		subject = "parameter " + e.InstanceLocation[0]
	}
	return []config.Fault{{
		Path:    e.InstanceLocation,
		Message: fmt.Sprintf("%s of %s: %s", subject, r.ID, e.ErrorKind.LocalizedString(english)),
		Hint:    fmt.Sprintf("set rules.%s.parameters in remit.yaml to fit the schema in %s", r.ID, r.File),
	}}
}
