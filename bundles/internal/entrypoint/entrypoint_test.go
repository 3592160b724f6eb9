package entrypoint

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"

	"github.com/remit/remit/bundles/internal/readset"
	"github.com/remit/remit/bundles/internal/spec"
)

// ask puts a query to a gate's entry point, in front of one rule that two settings share, and returns the answer as JSON.
func ask(t *testing.T, gate, body, query string) string {
	t.Helper()
	pkg := "data.remit." + gate + ".r"
	modules := map[string]string{"r.rego": "package remit." + gate + ".r\n" + body}
	compiler := ast.MustCompileModules(modules)
	s := &spec.Spec{Rules: []spec.Rule{{ID: "a", Package: pkg}, {ID: "b", Package: pkg}}}
	program := Program{Compiler: compiler, Analyzer: readset.New(compiler), Move: func(ref ast.Ref) ast.Ref { return ref }}
	for name, text := range Files(gate, s, program) {
		if !strings.HasPrefix(name, Folder(gate)) {
			t.Errorf("%s lies outside the entry point's folder", name)
		}
		modules[name] = string(text)
	}
	query = strings.NewReplacer("MAIN", "data.remit."+gate+"_main", "RULE", `"`+pkg+`"`).Replace(query)
	results, err := rego.New(rego.Compiler(ast.MustCompileModules(modules)), rego.Query(query)).Eval(t.Context())
	if err != nil || len(results) != 1 {
		t.Fatalf("%s gives %v, %v", query, results, err)
	}
	answer, err := json.Marshal(results[0].Expressions[0].Value)
	if err != nil {
		t.Fatal(err)
	}
	return string(answer)
}

func TestTheGeneratedRegoAnswersForEachRule(t *testing.T) {
	const (
		images = `violation contains c.name if { some c in input.review.object.spec.containers; c.image == "bad" }`
		team   = `violation contains "no" if not input.pr.author in input.pr.teams.platform`
	)
	for _, tc := range []struct{ name, gate, body, query, want string }{
		{"a rule is run on the input that it is given", spec.Cluster, images,
			`MAIN._run(RULE, {"review": {"object": {"spec": {"containers": [{"name": "a", "image": "bad"}, {"name": "b"}]}}}})`, `["a"]`},
		{"a read set lists its leaves", spec.Cluster, images, `MAIN._read_sets[RULE]`,
			`[["review","object","spec","containers",null,"image"],["review","object","spec","containers",null,"name",true]]`},
		{"a workload has its template's path", spec.Cluster, images, `MAIN._template_paths["batch/CronJob"]`, `["spec","jobTemplate","spec","template"]`},
		{"a forge rule is run too", spec.Forge, team, `MAIN._run(RULE, {"pr": {"author": "ann", "teams": {"platform": ["bo"]}}})`, `["no"]`},
		{"a probe finds the team that a rule asks for", spec.Forge, team, `contains(json.marshal(MAIN._facts(RULE, {"pr": {"author": "ann", "teams": {}}})), "platform")`, `true`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := ask(t, tc.gate, tc.body, tc.query); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}
