package yamldoc

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAValueOfTheWrongTypeIsToldTheRightOne(t *testing.T) {
	type settings struct {
		Name  string `json:"name"`
		Gated bool   `json:"gated"`
		ID    int64  `json:"id"`
		Limit uint32 `json:"limit"`
	}
	badID := []Fault{{[]string{"id"}, "id must be a whole number", numberHint}}
	badLimit := []Fault{{[]string{"limit"}, "limit must be a whole number from 0 to 4294967295", numberHint}}
	for text, want := range map[string][]Fault{
		"{name: a, gated: true, id: 7, limit: 2048}": nil,
		"name: 1.5":         {{[]string{"name"}, "name must be text", "put it in quotes"}},
		"gated: sometimes":  {{[]string{"gated"}, "gated must be true or false", ""}},
		`id: "123456"`:      badID,
		"id: 1.5":           badID,
		`limit: "2048"`:     badLimit,
		"limit: 2Gi":        badLimit,
		"limit: -1":         badLimit,
		"limit: 4294967296": badLimit,
	} {
		if diff := cmp.Diff(want, Decode(mustParse(t, text)[0].Value, new(settings))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}
