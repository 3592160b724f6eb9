package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/releasetest"
)

var must = releasetest.Check

// decode keeps numbers as they are written, since a sequence does not fit in a float.
func decode[T any](t testing.TB, text []byte) (value T) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%v in %.2000s", err, text)
	}
	return value
}

// lost lists what a released JSON value holds and today's does not. An object may have gained fields.
func lost(path string, released, today any) (losses []string) {
	switch released := released.(type) {
	case map[string]any:
		fields, _ := today.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(released)) {
			losses = append(losses, lost(path+"."+name, released[name], fields[name])...)
		}
		return losses
	case []any:
		if items, ok := today.([]any); ok && len(items) == len(released) {
			for i := range released {
				losses = append(losses, lost(fmt.Sprintf("%s[%d]", path, i), released[i], items[i])...)
			}
			return losses
		}
	default:
		if released == today {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s was %.1000s, and is %.1000s", path, fmt.Sprint(released), fmt.Sprint(today))}
}

func TestWhatCountsAsLost(t *testing.T) {
	const released = `{"total": 1, "items": [{"id": "a"}]}`
	for today, want := range map[string]string{
		`{"total": 1, "items": [{"id": "a", "more": true}], "next": 2}`: "",
		`{"items": [{"id": "a"}]}`:                                      ".total was 1, and is <nil>",
		`{"total": 1, "items": [{"id": ["a"]}]}`:                        ".items[0].id was a, and is [a]",
		`{"total": 1, "items": []}`:                                     ".items was [map[id:a]], and is []",
	} {
		if got := strings.Join(lost("", decode[any](t, []byte(released)), decode[any](t, []byte(today))), "\n"); got != want {
			t.Errorf("%s: got %q, want %q", today, got, want)
		}
	}
}
