package redact

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestASecretInsideAnotherObjectIsMasked(t *testing.T) {
	for spec, masked := range map[string]bool{
		`{"resources": [{"kind": "Secret", "stringData": {"password": "hunter22"}}]}`:                                  true,
		`{"patches": [{"patch": "kind: Secret\nstringData:\n  password: hunter22"}]}`:                                  true,
		`{"patches": [{"target": {"kind": "Secret"}, "patch": "[{op: add, path: /data/password, value: hunter22}]"}]}`: true,
		`{"patches": [{"target": {"kind": "Secret"}, "patch": "metadata: {labels: {name: hunter22}}"}]}`:               false,
		`{"resources": [{"kind": "ConfigMap", "data": {"name": "hunter22"}}]}`:                                         false,
		`{"valuesFrom": [{"kind": "Secret", "name": "hunter22"}]}`:                                                     false,
	} {
		var object map[string]any
		if err := json.Unmarshal([]byte(`{"kind": "Other", "spec": `+spec+`}`), &object); err != nil {
			t.Fatal(err)
		}
		printed, _ := json.Marshal(Object(object))
		if strings.Contains(string(printed), "hunter22") == masked {
			t.Errorf("%s is printed as %s", spec, printed)
		}
	}
}
