package bundles_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/releasetest"
)

func TestAPolicyOverTheLimitOnSourceIsRefusedUnread(t *testing.T) {
	files, content := fstest.MapFS{}, make([]byte, 4<<20)
	for i := range 65 {
		files[fmt.Sprintf("lib/part%d.rego", i)] = &fstest.MapFile{Data: content}
	}
	policy, report := bundles.Compile(files)
	if policy != nil || len(report.Problems) != 1 || !strings.Contains(report.Problems[0].Message, "over 256 MiB") {
		t.Errorf("got %.500v", fmt.Sprint(report.Problems))
	}
}

// No test of the policy's sees this, because the rule multiplies only what it is shown.
func TestARuleThatMultipliesItsInputCannotBeChecked(t *testing.T) {
	rule := strings.Replace(releasetest.Rule("m"), "if input.review.object.kind", `if replace(input.review.object.data.a, "a", input.review.object.data.a) == ""`, 1)
	policy, report := bundles.Compile(fstest.MapFS{releasetest.RuleFile: {Data: []byte(rule)}})
	if policy == nil {
		t.Fatal(report.Problems)
	}
	verdict := policy.Bundle(bundles.GateCluster).Review(t.Context(), bundles.Review{Object: bundles.Object{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "a"}, "data": map[string]any{"a": strings.Repeat("a", 1<<20)},
	}})
	if verdict.Allowed() || !strings.Contains(fmt.Sprintf("%+v", verdict), "would make over 128 MiB") {
		t.Errorf("got %+v", verdict)
	}
}

func TestEmptyGatesNamesOnlyGatesThatAreEmpty(t *testing.T) {
	for gate, want := range map[string]string{"cluster": "is listed as empty, and has rules", "frge": "is not a gate"} {
		policy, report := bundles.Compile(fstest.MapFS{
			releasetest.RuleFile: {Data: []byte(releasetest.Rule("m"))}, "remit.yaml": {Data: []byte("emptyGates: [" + gate + "]")},
		})
		if policy != nil || !strings.Contains(report.Problems[0].Message, want) {
			t.Errorf("%s gave %v", gate, report.Problems)
		}
	}
}
