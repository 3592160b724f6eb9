package diag

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest returns the known word closest to a misspelt one, or "" if none is close.
func Suggest(word string, known []string) string {
	best, limit := "", max(2, len(word)/3)
	for _, candidate := range slices.Sorted(slices.Values(known)) {
		d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate))
		if d <= limit {
			best, limit = candidate, d-1
		}
	}
	return best
}

// Choices words the hint for an unknown word: the closest known one, or else all of them.
func Choices(word string, known []string) string {
	if s := Suggest(word, known); s != "" {
		return "did you mean " + s + "?"
	}
	if len(known) == 0 {
		return "none is defined"
	}
	return "use one of: " + strings.Join(slices.Sorted(slices.Values(known)), ", ")
}
