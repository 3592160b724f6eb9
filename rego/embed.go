// Package rego holds the policy that Remit ships and that remit init writes.
// The folder is laid out as any policy repository is. The rules that remit add
// offers lie beside it, under packs.
package rego

import "embed"

// Policy is this folder without this file and the packs.
//
//go:embed remit.yaml all:.regal all:cluster all:forge all:lib
var Policy embed.FS

// Packs holds the folder packs. Each packs/NAME has a summary.txt, and rules under
// cluster and forge. Helpers that only packs use are in packs/lib.
//
//go:embed packs
var Packs embed.FS
