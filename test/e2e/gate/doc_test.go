// Package gate_test runs the server's gate against a real Gitea and Flux's real
// controllers, with no CI job. It needs the e2e build tag.
package gate_test
