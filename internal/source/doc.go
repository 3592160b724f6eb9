// Package source gets bundles from where the command line says they are: a
// policy directory, a folder of signed bundles, a server, or a registry.
//
// What it returns has passed the lint or a signature check. It never falls back
// from one place to another, so a source that is unreachable or untrusted is an error.
package source
