package signin

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/yamldoc"
)

// A condition holds if the claim at its path, or an item of that claim, matches one of its patterns.
type condition struct {
	path, patterns []string
}

// conditionsOf flattens the claims of the file. A claim that would demand nothing is a fault.
func conditionsOf(claims map[string]any, parent ...string) (conditions []condition, faults []yamldoc.Fault) {
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		path := slices.Concat(parent, []string{name})
		if nested, ok := claims[name].(map[string]any); ok && len(nested) > 0 {
			more, moreFaults := conditionsOf(nested, path...)
			conditions, faults = append(conditions, more...), append(faults, moreFaults...)
			continue
		}
		patterns, allText := textsOf(claims[name])
		if !allText || len(patterns) == 0 || slices.Contains(patterns, "") {
			faults = append(faults, yamldoc.Fault{
				Path: path, Message: fmt.Sprintf("the claim %s needs a value in quotes, or a list of them", name), Hint: "write the text that the token must have there",
			})
		}
		conditions = append(conditions, condition{path, patterns})
	}
	return conditions, faults
}

// textsOf returns a value, or the items of a list, as text. Issuers differ on
// whether an id or a truth is quoted, so 42 and "42" are the same.
func textsOf(value any) (texts []string, allText bool) {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		switch item := item.(type) {
		case string, bool:
			texts = append(texts, fmt.Sprint(item))
		case json.Number:
			// YAML rounds a fraction or a longer number, which would then stand for another id.
			if _, err := item.Int64(); err == nil {
				texts = append(texts, item.String())
			}
		}
	}
	return texts, len(texts) == len(items)
}

// unmet describes the first condition that a token's claims do not meet, or is empty if they meet all.
func unmet(conditions []condition, claims map[string]any) string {
	for _, c := range conditions {
		var value any = claims
		for _, name := range c.path {
			parent, _ := value.(map[string]any)
			value = parent[name]
		}
		name := strings.Join(c.path, ".")
		texts, _ := textsOf(value)
		switch {
		case value == nil:
			return "it has no claim " + name
		case !slices.ContainsFunc(texts, c.accepts):
			return fmt.Sprintf("its claim %s is %.300q", name, strings.Join(texts, ", "))
		case name == "email" && emailIsUnverified(claims):
			return "its issuer has not verified its email"
		}
	}
	return ""
}

// emailIsUnverified follows Kubernetes in trusting an issuer that never sends email_verified.
func emailIsUnverified(claims map[string]any) bool {
	verified, stated := claims["email_verified"]
	return stated && fmt.Sprint(verified) != "true"
}

func (c condition) accepts(text string) bool {
	return slices.ContainsFunc(c.patterns, func(pattern string) bool { return matches(pattern, text) })
}

// matches knows no special character but *, because claims hold brackets, slashes and backslashes.
func matches(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	rest, found := strings.CutPrefix(text, parts[0])
	if len(parts) == 1 || !found {
		return text == pattern
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, rest, found = strings.Cut(rest, part); !found {
			return false
		}
	}
	return strings.HasSuffix(rest, parts[len(parts)-1])
}

// ownerClaims lists, for the issuers from which anybody can get a token for any
// audience, the claims that say whose repository the job ran in.
var ownerClaims = map[string][]string{
	"https://token.actions.githubusercontent.com": {"repository_id", "repository_owner_id", "repository", "repository_owner", "enterprise_id", "enterprise", "workflow_ref", "sub"},
	"https://gitlab.com":                          {"project_id", "namespace_id", "project_path", "namespace_path", "sub"},
}

// namesAnOwner reports whether each pattern spells out its first part, as acme/* does and acme* does not.
func (c condition) namesAnOwner(claims []string) bool {
	leavesOwnerOpen := func(pattern string) bool {
		before, _, wild := strings.Cut(pattern, "*")
		return wild && !strings.Contains(before, "/")
	}
	return len(c.path) == 1 && slices.Contains(claims, c.path[0]) && !slices.ContainsFunc(c.patterns, leavesOwnerOpen)
}

// narrows reports whether the condition tells some of an issuer's tokens for an audience from the rest.
func (c condition) narrows() bool {
	matchesAll := func(pattern string) bool { return strings.Trim(pattern, "*") == "" }
	return c.path[0] != "iss" && c.path[0] != "aud" && !slices.ContainsFunc(c.patterns, matchesAll)
}
