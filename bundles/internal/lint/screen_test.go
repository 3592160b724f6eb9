package lint

import (
	"fmt"
	"slices"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/readset"
)

// Each way to read a label is tried with each sort of key and value, at both gates.
func TestTheScreenLetsEveryClaimThrough(t *testing.T) {
	forms := []string{
		`subject.metadata.labels[KEY] == VALUE`,
		`lower(subject.metadata.annotations[KEY]) in {VALUE, "x"}`,
		`object.get(subject, ["metadata", "labels", KEY], "") == VALUE`,
		`subject.metadata.labels[input.parameters.key] == input.parameters.value`,
		`subject.metadata.labels[concat("", [subject.kind, KEY])] == VALUE`,
		`some key, value in subject.metadata.labels; endswith(key, KEY); value == VALUE`,
		`some key, value in input.parameters.pairs; subject.metadata[_][key] == value`,
		`KEY in object.keys(subject.metadata.annotations)`,
		`contains(json.marshal(subject.metadata), KEY)`,
		`subject.metadata.labels == {KEY: VALUE}`,
		`{VALUE: 1}[subject.metadata.labels[KEY]] == 1`,
		`input.claimed.trailers[KEY][_] == VALUE`,
		`contains(json.marshal(input), VALUE)`,
	}
	var claims, stopped int
	for gate, object := range map[string]string{clusterGate: "input.review.object", forgeGate: "input.objects[_].after"} {
		for _, pair := range [][2]string{{"app", "web"}, {"approved-by", "web"}, {"team", "web"}, {"status", "approved"}, {"policy", "off"}, {"app", "off"}, {"badge", "web"}} {
			text := fmt.Sprintf("package p\nKEY := %q\nVALUE := %q\n", pair[0], pair[1])
			for i, form := range forms {
				text += fmt.Sprintf("r%d contains 1 if { subject := %s; %s }\n", i, object, form)
			}
			analyzer := readset.New(ast.MustCompileModules(map[string]string{"p.rego": text}))
			parameters := map[string]any{"key": pair[0], "value": pair[1], "pairs": map[string]any{pair[0]: pair[1]}}
			r := reader{Subject{Gate: gate, Parameters: []map[string]any{parameters}}, Options{IdentityKeys: []string{"badge"}}}
			for i, form := range forms {
				condition := analyzer.Condition(ast.MustParseRef(fmt.Sprintf("data.p.r%d", i)))
				passes := r.mayAskOfAClaim(condition)
				if !passes {
					stopped++
				}
				if c := newClause(r, condition); c != nil && slices.ContainsFunc(c.atoms, func(a *atom) bool { return a.claim.class != ordinary }) {
					claims++
					if !passes {
						t.Errorf("%s rule with %q: the screen stops %s", gate, pair, form)
					}
				}
			}
		}
	}
	if claims < 80 || stopped < 40 {
		t.Errorf("only %d conditions have a claim, and %d are stopped", claims, stopped)
	}
}
