package rendered

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/nested"
)

const (
	sopsPrefix = "ENC[AES256_GCM,"
	// The same in base64, as a secretGenerator leaves it.
	sopsPrefix64 = "RU5DW0FFUzI1Nl9HQ00s"
)

// MarkEncrypted makes the object's SOPS values unknown, and drops the record
// that SOPS keeps beside them, as decryption would.
func (o *Object) MarkEncrypted() {
	if nested.Map(o.Value["sops"])["mac"] != nil {
		o.Value = maps.Clone(o.Value)
		delete(o.Value, "sops")
	}
	secret := o.Value["kind"] == "Secret"
	o.MarkUnknown(func(text string) bool {
		if secret {
			if plain, err := base64.StdEncoding.DecodeString(text); err == nil {
				return strings.Contains(string(plain), sopsPrefix)
			}
		}
		return strings.Contains(text, sopsPrefix) || strings.HasPrefix(text, sopsPrefix64)
	})
}

// MarkUnknown makes every string unknown for which test holds.
func (o *Object) MarkUnknown(test func(text string) bool) {
	if !holds(map[string]any(o.Value), test) {
		return
	}
	nested.Leaves(map[string]any(o.Value), func(path []string, leaf any) {
		if text, ok := leaf.(string); ok && test(text) && o.Knows(path...) {
			o.Unknown = append(o.Unknown, slices.Clone(path))
		}
	})
}

// holds spares most objects the sorting and the paths of [Leaves].
func holds(value any, test func(string) bool) bool {
	switch v := value.(type) {
	case string:
		return test(v)
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return holds(item, test) })
	case map[string]any:
		for _, item := range v {
			if holds(item, test) {
				return true
			}
		}
	}
	return false
}

// Variable matches a variable of Flux's substitution.
var Variable = regexp.MustCompile(`\$\{([A-Za-z_]\w*)[^}]*\}`)

// MarkVariables makes a value such as ${MEMORY} or shop:${TAG} unknown, for an object that may be
// substituted somewhere out of sight. Text with spaces, such as a script, is taken as written.
func (o *Object) MarkVariables() {
	o.MarkUnknown(func(text string) bool {
		return strings.Contains(text, "${") && !strings.ContainsAny(text, " \n") &&
			Variable.MatchString(text) && !strings.Contains(text, "${ARGOCD_")
	})
}

// Knows reports whether the value at path, and all beneath it, is known.
func (o *Object) Knows(path ...string) bool {
	return !slices.ContainsFunc(o.Unknown, func(unknown []string) bool { return nested.Overlap(unknown, path) })
}
