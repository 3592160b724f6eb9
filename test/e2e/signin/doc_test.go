// Package signin_test has agents and CI jobs sign in to a real server, with a real API server's tokens.
// People sign in with Gitea in the tests of the gate, whose link they follow.
package signin_test
