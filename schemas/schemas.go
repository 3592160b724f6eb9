// Package schemas holds the JSON Schemas of the files that users write, for their editors.
//
// They are generated from the Go types that read those files. A test beside
// each type fails when its schema is out of date, and says how to rewrite it.
package schemas

import _ "embed"

// Policy is the schema of remit.yaml.
//
//go:embed remit.schema.json
var Policy []byte

// Routing is the schema of the routing file.
//
//go:embed routing.schema.json
var Routing []byte

// SignIn is the schema of the sign-in file.
//
//go:embed sign-in.schema.json
var SignIn []byte
