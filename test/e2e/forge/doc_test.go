// Package forge_test runs remit pr against a real Gitea. It needs the e2e build tag.
package forge_test
