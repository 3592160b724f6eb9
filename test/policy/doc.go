// Package policy holds the tests of the shipped rules that need Go, which keeps them out of the policy folder rego/.
package policy
