package bounded

import (
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/rego"
)

// Each query starts from s, a string of a million bytes.
const million = `s := sprintf("%1000000s", [""]); `

func TestWhatMultipliesIsStopped(t *testing.T) {
	for _, query := range []string{
		`replace(s, " ", s)`,
		`replace(s, "", s)`,
		`strings.replace_n({" ": s}, s)`,
		`regex.replace(substring(s, 0, 1000), " ", s)`,
		`concat(s, split(substring(s, 0, 1000), ""))`,
		`concat("", [s | some _ in numbers.range(1, 1000)])`,
		`sprintf(replace(substring(s, 0, 1000), " ", "%[1]s"), [s])`,
		`sprintf(replace(substring(s, 0, 1000), " ", "%999999d"), numbers.range(1, 1000))`,
		`a := [s | some _ in numbers.range(1, 1000)]; json.marshal([a | some _ in numbers.range(1, 1000)])`,
		`a := [s | some _ in numbers.range(1, 1000)]; $"{a}"`,
		`[concat("", [s, s]) | some _ in numbers.range(1, 1000)]`,
		`numbers.range(1, 10000000000)`,
		`bits.lsh(1, 100000000000)`,
	} {
		// The errors of built-ins are ignored here, as they are for a Gatekeeper template.
		_, err := rego.New(rego.Query(million + query)).Eval(Context(t.Context()))
		if err == nil || !strings.Contains(err.Error(), "over 128 MiB") {
			t.Errorf("%s gave %v", query, err)
		}
	}
}

func TestOrdinaryCallsAreLeftAlone(t *testing.T) {
	for _, query := range []string{
		`count(replace(s, " ", "ab")) == 2000000`,
		`count(regex.replace(s, "^ ", s)) == 1999999`,
		`sprintf("%5d%% of 99999999999 %[1]v", [7]) == "    7% of 99999999999 7"`,
		`numbers.range_step(0, 10000000000, 5000000000) == [0, 5000000000, 10000000000]`,
		`not concat(input.number, input.number)`,
	} {
		results, err := rego.New(rego.Query(million+"true = ["+"true | "+query+"][0]"), rego.Input(map[string]int{"number": 1})).Eval(Context(t.Context()))
		if err != nil || len(results) != 1 {
			t.Errorf("%s gave %d results and %v", query, len(results), err)
		}
	}
}

func TestTheLimitIsForOneEvaluationUnderOurContext(t *testing.T) {
	// A text that is already in capitals is not copied, so this counts without using memory.
	upper := func(times string) *rego.Rego {
		return rego.New(rego.Query(million + `count([1 | some _ in numbers.range(1, ` + times + `); upper(s)])`))
	}
	ctx := Context(t.Context())
	for range 2 {
		if _, err := upper("100").Eval(ctx); err != nil {
			t.Errorf("evaluations under one context add up: %v", err)
		}
	}
	if _, err := upper("150").Eval(t.Context()); err != nil {
		t.Errorf("another program's evaluation is limited: %v", err)
	}
}
