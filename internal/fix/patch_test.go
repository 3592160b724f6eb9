package fix

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/remit/remit/bundles"
)

func TestApply(t *testing.T) {
	const text = `{"a":{"b":1},"l":[1,2]}`
	for patch, want := range map[string]string{
		`[{"op": "remove", "path": ["a", "b"]}, {"op": "remove", "path": ["l", "0"]}]`: `{"a":{},"l":[2]}`,
		`[{"op": "add", "path": ["a", "c", "d"], "value": 2}]`:                         `{"a":{"b":1,"c":{"d":2}},"l":[1,2]}`,
		`[{"op": "add", "path": ["l", "-"], "value": 3}]`:                              `{"a":{"b":1},"l":[1,2,3]}`,
		`[{"op": "add", "path": ["m", "-"], "value": 3}]`:                              `{"a":{"b":1},"l":[1,2],"m":[3]}`,
		`[{"op": "replace", "path": ["l", "1"], "value": 3}]`:                          `{"a":{"b":1},"l":[1,3]}`,
		`[{"op": "replace", "path": ["c"], "value": 3}]`:                               "there is no c to replace",
		`[{"op": "add", "path": ["l", "0"], "value": 3}]`:                              "l[0] cannot be added",
		`[{"op": "add", "path": ["a", "b", "c"], "value": 3}]`:                         "a.b.c cannot be added",
		`[{"op": "remove"}]`:                         `the path of "remove" must be a list`,
		`[{"op": "move", "path": ["a"]}]`:            `"move" is not one of the operations`,
		`[{"op": "create", "value": {"kind": "K"}}]`: `the value of "create" needs an apiVersion`,
	} {
		var object bundles.Object
		var operations []bundles.PatchOperation
		if json.Unmarshal([]byte(text), &object) != nil || json.Unmarshal([]byte(patch), &operations) != nil {
			t.Fatal(patch)
		}
		patched, _, err := Apply(object, operations)
		got := asJSON(patched)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) || asJSON(object) != text {
			t.Errorf("%s: got %s, want %s; the object is now %s", patch, got, want, asJSON(object))
		}
	}
}
