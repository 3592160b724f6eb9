package join

import (
	"fmt"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
)

func describe(joins *Joins) string {
	if joins == nil {
		return "no index"
	}
	var parts []string
	for _, scan := range joins.Scans {
		text := strings.Join(scan.Location, "/")
		for _, c := range scan.Conditions {
			key := "input." + strings.Join(c.Input, ".")
			if c.Constant != nil {
				key = c.Constant.String()
			}
			text += " " + strings.Join(c.Column.Field, ".") + "=" + key
		}
		parts = append(parts, text)
	}
	for _, guard := range joins.Guards {
		parts = append(parts, fmt.Sprint(strings.Join(guard.Field, "."), " is ", guard.Types))
	}
	return strings.Join(parts, "; ")
}

// Package engine compares evaluation through these joins with stock OPA.
func TestFind(t *testing.T) {
	const take, joined = `o := data.inventory.cluster.v1.Node[_]; `, "cluster/v1/Node/* ip=input.ip"
	for _, tc := range []struct {
		name, body string
		lenient    bool
		want       string
	}{
		{name: "an equality", body: take + `o.ip == input.ip`, want: joined},
		{name: "two equalities", body: take + `o.ip == input.ip; o.zone == "a"`, want: joined + ` zone="a"`},
		{name: "an inequality", body: take + `o.ip != input.ip`, want: "no index"},
		{name: "a negated equality", body: take + `not o.ip == input.ip`, want: "no index"},
		{name: "a computed key", body: take + `trim(o.ip, " ") == input.ip`, lenient: true, want: "no index"},
		{name: "an error before the equality", body: take + `to_number(o.size); o.ip == input.ip`, want: "no index"},
		{name: "an error that is ignored", body: take + `to_number(o.size); o.ip == input.ip`, lenient: true, want: joined},
		{name: "an error after the equality", body: take + `o.ip == input.ip; to_number(o.size)`, want: joined},
		{name: "an error that a guard rules out", body: take + `startswith(o.zone, "a"); o.ip == input.ip`, want: joined + "; zone is [string]"},
		{name: "another read beside the join", body: `count(data.inventory.namespace) > 1; ` + take + `o.ip == input.ip`, want: "namespace; " + joined},
		{name: "a changed input", body: take + `o.ip == input.ip with input.ip as "a"`, want: "no index"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			compiler := ast.MustCompileModules(map[string]string{"p.rego": "package p\nviolation contains 1 if {" + tc.body + "}"})
			if got := describe(Find(compiler, ast.MustParseRef("data.p.violation"), !tc.lenient)); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}
