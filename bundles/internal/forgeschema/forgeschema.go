// Package forgeschema holds the JSON Schema of a forge rule's input.
//
// The compiler type-checks forge rules against it, so a misspelt field fails
// the lint instead of making a rule that never fires.
package forgeschema

import _ "embed"

// JSON is the schema.
//
//go:embed input.schema.json
var JSON []byte
