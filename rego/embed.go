// Package rego holds the policy that Remit ships and that remit init writes.
// The folder is laid out as any policy repository is.
package rego

import "embed"

// Policy is this folder without this file.
//
//go:embed remit.yaml all:.regal all:cluster all:forge all:lib
var Policy embed.FS
