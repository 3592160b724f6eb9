package readset

import (
	"math/rand/v2"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
)

func TestAFieldNamedThroughASetsKeyIsReadAlone(t *testing.T) {
	const broken = `package p
broken contains {"msg": msg, "field": field} if { msg := input.spec[field][_].name }
`
	for _, tc := range []struct {
		use     string
		volumes bool
	}{
		{`broken[{"msg": msg, "field": "containers"}]`, false},
		{`broken[{"msg": msg, "field": _}]`, true},
		{`broken[{"msg": msg, "field": input.which}]`, true},
		{`broken[{"msg": msg, "field": "containers"}]; count(broken) > 1`, true},
	} {
		c := ast.MustCompileModules(map[string]string{"p.rego": broken + "result contains msg if { " + tc.use + " }"})
		spec := New(c).Rule(result).Input.Child("spec")
		if spec.Child("containers") == nil || (spec.Child("volumes") != nil) != tc.volumes {
			t.Errorf("%s reads %v of spec", tc.use, spec)
		}
	}
}

func TestNothingOutsideAPinnedReadSetMatters(t *testing.T) {
	members := []string{
		`NAME contains {"m": <v>, "f": f} if { m := <c>[f]; <b> }`,
		`NAME contains {"m": m, "f": f} if { m := <path>[f][_]; <b> }`,
		`NAME contains {"m": m, "f": f} if { some f, m in <c>; <b> }`,
		`NAME contains {"m": f, "f": f} if { f := <v> }`,
		`NAME contains {"m": <v>, "f": <v>} if { <b> }`,
		`NAME contains {"m": [m | m := input.b[f]], "f": f} if { input.a[f]; not input.b[f].a }`,
		`NAME contains <v> if { <b> }`,
	}
	uses := []string{
		`NAME contains m if { h[{"m": m, "f": <k>}] }`,
		`NAME contains m if { h[{"m": m, "f": "a"}]; h[{"m": _, "f": "b"}] }`,
		`NAME contains m if { h[{"m": m, "f": "a"}] with input.a as <path> }`,
		`NAME contains 1 if { not h[{"m": "a", "f": <k>}] }`,
		`NAME contains m if { m := h[{"m": <path>, "f": "b"}].m }`,
	}
	telling := 0
	for seed := range *policies {
		a := &author{Rand: rand.New(rand.NewPCG(uint64(seed), 1))}
		text := "package p\nany_(x) := x\nkeys_(x) := {k | some k, _ in x.a}\n" +
			a.rule("h", a.one(members), nil) + a.rule("h", a.one(members), nil) + a.rule("result", a.one(uses), nil)
		c, err := ast.CompileModules(map[string]string{"p.rego": text})
		if err != nil {
			continue
		}
		set := New(c).Rule(result)
		outcomes, fault := a.try(c, set)
		if fault != "" {
			t.Errorf("seed %d:\n%s\nreads %v of input and %v of data, but %s", seed, text, set.Input, set.Data, fault)
		}
		if outcomes > 1 && set.Input != nil && !set.Input.Whole {
			telling++
		}
	}
	if t.Logf("%d policies put the analysis to the test", telling); telling < *policies/10 {
		t.Error("that is too few")
	}
}
