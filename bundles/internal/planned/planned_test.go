package planned

import (
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/test/cases"
	"github.com/open-policy-agent/opa/v1/test/cases/testdata"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/util"
)

var plainQuery = regexp.MustCompile(`^data((?:\.\w+)+) = x$`)

// OPA's module carries the cases by which it holds its own evaluators to the language.
// Wherever a plan gives a result, the interpreter must give the same, to the byte.
func TestAgreesWithTheInterpreterOnOPAsConformanceCases(t *testing.T) {
	agreed, declined := 0, 0
	err := fs.WalkDir(testdata.V1, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".yaml") {
			return err
		}
		raw, err := testdata.V1.ReadFile(name)
		var set cases.Set
		if err == nil {
			err = util.Unmarshal(raw, &set)
		}
		for _, c := range set.Cases {
			if plainQuery.MatchString(c.Query) && !c.ExperimentalKeywords {
				if answered := compareCase(t, c); answered {
					agreed++
				} else {
					declined++
				}
			}
		}
		return err
	})
	if t.Logf("%d cases agreed, and %d were left to the interpreter", agreed, declined); err != nil || agreed < 1500 {
		t.Errorf("too few cases ran: %v", err)
	}
}

func compareCase(t *testing.T, c cases.TestCase) (answered bool) {
	input := ast.ObjectTerm()
	if c.InputTerm != nil {
		input = ast.MustParseTerm(*c.InputTerm)
	} else if c.Input != nil {
		input = ast.NewTerm(ast.MustInterfaceToValue(*c.Input))
	}
	modules := map[string]*ast.Module{}
	var options []func(*rego.Rego)
	for i, text := range c.Modules {
		// Base documents are not for this package, so the case's data becomes part of its input.
		if c.Data != nil && len(*c.Data) > 0 && c.Input == nil && c.InputTerm == nil {
			for key := range *c.Data {
				text = regexp.MustCompile(`\bdata\.`+regexp.QuoteMeta(key)+`\b`).ReplaceAllString(text, "input."+key)
			}
			input = ast.NewTerm(ast.MustInterfaceToValue(*c.Data))
		}
		module, err := ast.ParseModule(fmt.Sprint(i, ".rego"), text)
		if err != nil {
			return false
		}
		modules[fmt.Sprint(i, ".rego")], options = module, append(options, rego.Module(fmt.Sprint(i, ".rego"), text))
	}
	path := strings.ReplaceAll(plainQuery.FindStringSubmatch(c.Query)[1], ".", "/")[1:]
	rules, _ := Compile(t.Context(), modules, ast.CapabilitiesForThisVersion(), []string{path})
	if rules[path] == nil {
		return false
	}
	for _, strict := range []bool{false, true} {
		value, ok := rules[path].Eval(t.Context(), input, strict, topdown.NewCancel())
		if !ok {
			continue
		}
		got := "undefined"
		if answered = true; value != nil {
			got = string(util.MustMarshalJSON(ast.MustJSON(value.Value)))
		}
		want := "undefined"
		results, err := rego.New(append(options, rego.Query(c.Query), rego.ParsedInput(input.Value), rego.StrictBuiltinErrors(strict))...).Eval(t.Context())
		if err != nil {
			want = err.Error()
		} else if len(results) > 0 {
			want = string(util.MustMarshalJSON(results[0].Bindings["x"]))
		}
		if got != want {
			t.Errorf("%s, strict %t:\ngot  %.300s\nwant %.300s", c.Note, strict, got, want)
		}
	}
	return answered
}
