// Package e2e tests Remit with the real programs that it works with, one story
// to a file. The tests carry the e2e build tag; make e2e runs them.
package e2e
