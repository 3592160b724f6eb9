package redact

import (
	"encoding/json"
	"testing"
)

func decode(t *testing.T, text string) (object map[string]any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestEverySpellingOfAValueIsScrubbed(t *testing.T) {
	var values Values
	values.AddObject(decode(t, `{"kind": "Secret", "data": {"a": "aHVuInRlcjIK"}, "stringData": {"b": "swordfish", "pin": 12345, "short": "on"}}`))
	values.AddObject(decode(t, `{"kind": "ConfigMap", "data": {"a": "public"}}`))
	got := values.Scrub(`aHVuInRlcjIK hun"ter2 hun\"ter2\n swordfish c3dvcmRmaXNo 12345 on public`)
	if want := "(redacted) (redacted) (redacted) (redacted) (redacted) (redacted) on public"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAChangeShowsWhichValuesChangedAndNothingOfThem(t *testing.T) {
	const before = `{"kind": "Secret", "data": {"kept": "YQ==", "rotated": "Yg==", "dropped": "Yw=="}}`
	for _, tc := range []struct{ name, before, after, want string }{
		{"keys", before, `{"kind": "Secret", "data": {"kept": "YQ==", "rotated": "ZA==", "added": "ZQ=="}}`,
			`{"data":{"added":"(redacted)","kept":"(redacted)","rotated":"(redacted, changed)"},"kind":"Secret"}`},
		{"a new Secret", "null", `{"kind": "Secret", "stringData": {"a": "b"}}`, `{"kind":"Secret","stringData":{"a":"(redacted)"}}`},
		{"a deleted Secret", before, "null", "null"},
		{"a section that is no map", before, `{"kind": "Secret", "data": "hunter2"}`, `{"data":"(redacted, changed)","kind":"Secret"}`},
		{"the copy that kubectl keeps", "null", `{"kind": "Secret", "metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "x"}}}`,
			`{"kind":"Secret","metadata":{"annotations":{"kubectl.kubernetes.io/last-applied-configuration":"(redacted)"}}}`},
		{"another kind", "null", `{"kind": "ConfigMap", "data": {"a": "b"}}`, `{"data":{"a":"b"},"kind":"ConfigMap"}`},
	} {
		if got, _ := json.Marshal(Change(decode(t, tc.before), decode(t, tc.after))); string(got) != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}
