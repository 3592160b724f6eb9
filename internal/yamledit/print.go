package yamledit

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/yamldoc"
)

// isJSON reports whether the entry's document is written as JSON.
func (f *File) isJSON(e *Entry) bool {
	for !e.isDocument {
		e = e.Parent
	}
	end, err := f.end(e)
	return err == nil && json.Valid([]byte(f.text[e.valueStart:end]))
}

// isBrief reports whether a value has no block form.
func isBrief(value any) bool { return len(nested.Map(value))+len(nested.List(value)) == 0 }

// inline writes a value on one line, in the manner of the entry that it replaces or follows.
func (f *File) inline(like *Entry, value any) string {
	text, isText := value.(string)
	quoted := isText && like.node.Kind == yaml.ScalarNode && like.valueStart < len(f.text)
	switch {
	case quoted && f.text[like.valueStart] == '"':
		return flow(text, true)
	case quoted && f.text[like.valueStart] == '\'' && !strings.Contains(text, "\n"):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return flow(value, f.isJSON(like))
}

func flow(value any, asJSON bool) string {
	var parts []string
	switch v := value.(type) {
	case map[string]any:
		for _, key := range sortedKeys(v) {
			parts = append(parts, flow(key, asJSON)+": "+flow(v[key], asJSON))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case []any:
		for _, item := range v {
			parts = append(parts, flow(item, asJSON))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case string:
		if !asJSON && needsNoQuotes(v) {
			return v
		}
	}
	text, _ := json.Marshal(value) // It was decoded from JSON or YAML.
	return string(text)
}

// needsNoQuotes asks the reader, since Kubernetes takes "yes" and "010" for other things than text.
func needsNoQuotes(text string) bool {
	docs, err := yamldoc.Parse([]byte("a: " + text + "\nb: [" + text + "]"))
	return err == nil && len(docs) == 1 && nested.Get(docs[0].Value, "a") == text && nested.Get(docs[0].Value, "b", "0") == text
}

// sortedKeys puts first the keys that people write first.
func sortedKeys(m map[string]any) []string {
	rank := func(key string) int {
		return -slices.Index([]string{"podSelector", "name", "metadata", "kind", "apiVersion"}, key)
	}
	return slices.SortedFunc(maps.Keys(m), func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
}

// block writes a collection on lines of its own, with no line end after the last.
func (f *File) block(value any, indent int) string {
	margin := strings.Repeat(" ", indent)
	var lines []string
	for _, key := range sortedKeys(nested.Map(value)) {
		if child := nested.Get(value, key); isBrief(child) {
			lines = append(lines, margin+flow(key, false)+": "+flow(child, false))
		} else {
			lines = append(lines, margin+flow(key, false)+":", f.block(child, indent+f.indentation()))
		}
	}
	for _, item := range nested.List(value) {
		if isBrief(item) {
			lines = append(lines, margin+"- "+flow(item, false))
		} else {
			lines = append(lines, margin+"- "+strings.TrimLeft(f.block(item, indent+2), " "))
		}
	}
	return strings.Join(lines, "\n")
}

// indentation gives the file's step between a key and those beneath it.
func (f *File) indentation() int {
	for _, document := range f.root.Children {
		for _, e := range document.Children {
			if e.key != nil && e.node.Kind == yaml.MappingNode && !f.isFlow(e) {
				return max(f.column(e.Children[0].start)-f.column(e.start), 1)
			}
		}
	}
	return 2
}
