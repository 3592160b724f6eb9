package rendertest

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render"
)

// fact is one thing that a result holds, as a line of text.
type fact struct {
	text string
	// optional marks a fact that a case need not mention.
	optional bool
	// field describes a field of an object. It is nil for any other fact.
	field func(path []string) (value, place string)
}

// describer words a result. It is the tests' only contact with the result's types.
type describer struct{ files map[string]string }

func (d describer) describe(result *render.Result) (facts []fact) {
	add := func(optional bool, format string, args ...any) {
		facts = append(facts, fact{text: strings.TrimSpace(fmt.Sprintf(format, args...)), optional: optional})
	}
	for _, cluster := range result.Clusters {
		name := ""
		if cluster.Name != "" {
			name = "[" + cluster.Name + "] "
		}
		for _, o := range cluster.Objects {
			ref := o.Value.Ref()
			isReconcilers := strings.Contains(ref.Group(), "fluxcd.") || strings.HasPrefix(ref.Kind, "Application")
			facts = append(facts, fact{text: "object " + name + ref.String(), optional: isReconcilers, field: d.fieldOf(o)})
		}
		for _, o := range cluster.Context {
			add(true, "context %s%s", name, o.Value.Ref())
		}
	}
	for _, gap := range result.Gaps {
		add(false, "gap %s; %s @ %s", gap.What, gap.Hint, d.place(gap.Position))
	}
	for _, failure := range result.Failures {
		add(false, "failure %s; %s @ %s", failure.Message, failure.Hint, d.place(failure.Position))
	}
	for _, file := range result.Unused {
		add(false, "unused %s", file)
	}
	for _, failure := range result.Unreadable {
		add(false, "unreadable %s", failure.File)
	}
	if result.Assumed != "" {
		add(true, "assumed %s", result.Assumed)
	}
	return facts
}

func (d describer) fieldOf(o *render.Object) func([]string) (string, string) {
	return func(path []string) (value, place string) {
		found, depth := nested.Reach(map[string]any(o.Value), path)
		text, isText := found.(string)
		switch {
		case !o.Knows(path...):
			text = "unknown"
		case depth < len(path):
			text = "absent"
		case !isText || text == "true" || text == "false" || strings.Trim(text, "0123456789") == "":
			data, _ := json.Marshal(found) // It was read as JSON.
			text = string(data)
		}
		return text, d.place(o.Locate(path...))
	}
}

// place gives a position as its file and the text of its line, so that nobody has to count lines.
func (d describer) place(at render.Position) string {
	lines := strings.Split(d.files[at.File], "\n")
	if at.Line < 1 || at.Line > len(lines) {
		return at.File
	}
	return at.File + ": " + strings.TrimSpace(lines[at.Line-1])
}

// compare pairs each wanted line with a fact of its own. An indented line is about a field of the object above it.
func compare(t *testing.T, want []string, facts []fact) {
	t.Helper()
	if len(want) == 0 {
		t.Error("the case asserts nothing")
	}
	var current fact
	for _, line := range want {
		if strings.HasPrefix(line, " ") {
			compareField(t, current, strings.TrimSpace(line))
			continue
		}
		current = fact{}
		i := slices.IndexFunc(facts, func(f fact) bool { return matches(line, f.text) })
		if i < 0 {
			t.Errorf("missing: %s", line)
			continue
		}
		current = facts[i]
		facts = slices.Delete(facts, i, i+1)
	}
	for _, f := range facts {
		if !f.optional {
			t.Errorf("  extra: %s", f.text)
		}
	}
}

// compareField checks a line of the form "PATH = VALUE @ PLACE", which may leave out the value or the place.
func compareField(t *testing.T, object fact, line string) {
	t.Helper()
	rest, wantPlace, hasPlace := strings.Cut(" "+line, " @ ")
	path, wantValue, hasValue := strings.Cut(rest, " = ")
	if object.field == nil || !hasPlace && !hasValue {
		t.Errorf("cannot check: %s", line)
		return
	}
	value, place := object.field(strings.Fields(path))
	if hasValue && !matches(wantValue, value) || hasPlace && !matches(wantPlace, place) {
		t.Errorf("%s:\nwant %s\n got%s = %s @ %s", object.text, line, path, value, place)
	}
}

// matches reports whether text is the pattern, in which "..." stands for any text.
func matches(pattern, text string) bool {
	expression := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\.\.\.`, `.*`)
	return regexp.MustCompile(`(?s)^` + expression + `$`).MatchString(text)
}
