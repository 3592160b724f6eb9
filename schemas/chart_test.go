package schemas

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
)

// Helm follows no reference to another file, so the chart's schema holds a copy of each schema that a value must meet.
func TestTheChartHoldsTheCurrentSchemas(t *testing.T) {
	const file = "../deploy/chart/values.schema.json"
	kept, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	chart := fields(t, kept)
	definitions := fields(t, chart["definitions"])
	for name, schema := range map[string][]byte{"routing": Routing, "sign-in": SignIn} {
		copied := fields(t, schema)
		// The value is empty by default, and the chart fills in some keys.
		delete(copied, "required")
		delete(copied, "$schema")
		definitions[name] = encode(t, copied)
	}
	chart["definitions"] = encode(t, definitions)

	current := encode(t, chart)
	if os.Getenv("UPDATE_SCHEMAS") != "" {
		if err := os.WriteFile(file, current, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if !bytes.Equal(kept, current) {
		t.Errorf("%s is out of date: run this test with UPDATE_SCHEMAS=1", file)
	}
}

func fields(t *testing.T, object []byte) (byName map[string]json.RawMessage) {
	t.Helper()
	if err := json.Unmarshal(object, &byName); err != nil {
		t.Fatal(err)
	}
	return byName
}

func encode(t *testing.T, object map[string]json.RawMessage) []byte {
	t.Helper()
	text, err := json.MarshalIndent(object, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	return append(text, '\n')
}
