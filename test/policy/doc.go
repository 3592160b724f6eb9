// Package policy holds the tests of the shipped policy that need Go, since rego/ holds none.
package policy
