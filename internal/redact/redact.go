// Package redact keeps credentials and the values of Secrets out of what Remit prints.
//
// [Values] masks them in text, and [Object] and [Change] in a Secret itself.
// [URL] takes them out of an address, and [FileError] hides one that was given as a file's name.
// Nothing that it gives is computed from a value, so no guess can be tested
// against it. Like package nested, every layer may use it.
package redact

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/nested"
)

const (
	// Mask stands in for a secret value.
	Mask = "(redacted)"
	// Changed stands in for a secret value that a change has replaced.
	Changed = "(redacted, changed)"
	// A shorter value is too likely to occur in other text by chance.
	shortest = 4
)

var (
	// Sections are the fields of a Secret that map keys to values.
	Sections = []string{"data", "stringData"}
	// LastApplied is the annotation in which kubectl repeats those values.
	LastApplied = []string{"metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"}
)

// IsSecret reports whether an object is a Secret.
func IsSecret(object map[string]any) bool { return object["kind"] == "Secret" }

// Values are texts that must not be printed.
type Values []string

// Add enters a value, and the spellings in which it is likely to turn up.
func (v *Values) Add(value string) {
	trimmed, quoted := strings.TrimSpace(value), strconv.Quote(value)
	if len(trimmed) >= shortest {
		*v = append(*v, value, trimmed, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(trimmed)))
	}
}

// AddObject enters the values of a Secret. Other objects have none.
func (v *Values) AddObject(object map[string]any) {
	if !IsSecret(object) {
		return
	}
	for _, section := range Sections {
		nested.Leaves(object[section], func(_ []string, leaf any) {
			if leaf == nil {
				return
			}
			text := fmt.Sprint(leaf)
			v.Add(text)
			if plain, err := base64.StdEncoding.DecodeString(text); err == nil && section == "data" {
				v.Add(string(plain))
			}
		})
	}
}

// Scrub puts [Mask] wherever a value occurs in text.
func (v Values) Scrub(text string) string { return v.Replace(text, Mask) }

// Replace puts mask wherever a value occurs in text.
func (v Values) Replace(text, mask string) string {
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	for _, value := range slices.SortedFunc(slices.Values(v), longestFirst) {
		text = strings.ReplaceAll(text, value, mask)
	}
	return text
}

// Object gives an object as it may be printed: a Secret, also one inside another object, keeps its keys and loses its values.
func Object(object map[string]any) map[string]any { return Change(nil, object) }

// Change is [Object] for the later of two forms. A value that differs from the earlier one reads [Changed].
func Change(before, after map[string]any) map[string]any {
	mask := func(path ...string) {
		marker := Mask
		if old, depth := nested.Reach(before, path); depth == len(path) && !reflect.DeepEqual(old, nested.Get(after, path...)) {
			marker = Changed
		}
		after = nested.With(after, marker, path...)
	}
	if original := after; !IsSecret(after) {
		nested.Leaves(original, func(path []string, leaf any) {
			if leaf != nil && isEmbeddedSecret(original, path, nested.Text(leaf)) {
				mask(path...)
			}
		})
		return after
	}
	for _, section := range Sections {
		if after[section] != nil && nested.Map(after, section) == nil {
			mask(section)
		}
		for key := range nested.Map(after, section) {
			mask(section, key)
		}
	}
	if nested.Get(after, LastApplied...) != nil {
		mask(LastApplied...)
	}
	return after
}

var (
	secretKind   = regexp.MustCompile(`kind"?: *["']?Secret\b`)
	secretValues = regexp.MustCompile(`\b(data|stringData)("?:|/)|/(data|stringData)\b`)
)

// isEmbeddedSecret reports whether a leaf of some other object holds a Secret's values. A ResourceSet can
// hold a whole Secret, as a map or as text, and a Kustomization can hold a patch for one.
func isEmbeddedSecret(object map[string]any, path []string, text string) bool {
	for i, step := range path {
		if slices.Contains(Sections, step) && IsSecret(nested.Map(object, path[:i]...)) {
			return true
		}
	}
	if !secretValues.MatchString(text) {
		return false
	}
	return secretKind.MatchString(text) || IsSecret(nested.Map(nested.Get(object, path[:len(path)-1]...), "target"))
}

// AddEmbedded enters the values of the Secrets that lie inside another object.
func (v *Values) AddEmbedded(object map[string]any) {
	nested.Leaves(object, func(path []string, leaf any) {
		if text := nested.Text(leaf); !IsSecret(object) && isEmbeddedSecret(object, path, text) {
			v.Add(text)
		}
	})
}

// MayHoldSecret reports whether some YAML text generates, embeds or patches a Secret.
func MayHoldSecret(text string) bool {
	return strings.Contains(text, "secretGenerator") || secretKind.MatchString(text) && secretValues.MatchString(text)
}

// WithoutCopy gives a Secret without the [LastApplied] annotation, and any other object as it is.
func WithoutCopy(object map[string]any) map[string]any {
	if !IsSecret(object) || nested.Get(object, LastApplied...) == nil {
		return object
	}
	annotations := maps.Clone(nested.Map(object, LastApplied[:2]...))
	delete(annotations, LastApplied[2])
	return nested.With(object, annotations, LastApplied[:2]...)
}
