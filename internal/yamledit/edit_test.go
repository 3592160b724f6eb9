package yamledit

import (
	"encoding/json"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/remit/remit/internal/nested"
)

// edit runs "remove ADDRESS", "put ADDRESS JSON" or "append - JSON". An address is written with dots.
func edit(t *testing.T, raw, command string) (string, error) {
	t.Helper()
	f, err := Open([]byte(raw))
	if err != nil {
		t.Fatal(err)
	}
	words := strings.SplitN(command+" null", " ", 3)
	var value any
	if err := json.NewDecoder(strings.NewReader(words[2])).Decode(&value); err != nil {
		t.Fatal(err)
	}
	switch address := strings.Split(words[1], "."); words[0] {
	case "remove":
		err = f.Remove(address)
	case "put":
		err = f.Put(address, value)
	default:
		err = f.Append(nested.Map(value))
	}
	return string(f.Bytes()), err
}

func TestAnEditTouchesOnlyItsValue(t *testing.T) {
	for _, tc := range []struct{ name, text, command, want string }{
		{"a line", "a: 1 # one\n\n# about b\nb:   true # two\nc: 3\n", "remove 0.b", "a: 1 # one\n\n# about b\nc: 3\n"},
		{"a mapping keeps the comments in it", "a:\n  # why\n  b: 1\n  c: [1,\n    2]\nd: 1\n", "remove 0.a", "  # why\nd: 1\n"},
		{"a list at its key's depth", "a:\n- 1\n- 2\nb: 1\n", "remove 0.a", "b: 1\n"},
		{"a literal block", "a: |\n  # text\n  more\nb: 1\n", "remove 0.a", "b: 1\n"},
		{"the last line of a file with no line end", "a: 1\nb: 2", "remove 0.b", "a: 1"},
		{"the field after a dash", "- a: 1\n  b: 2\n", "remove 0.0.a", "- b: 2\n"},
		{"an item takes the comments above it and in it", "p:\n  # Use the\n  # node.\n  - a: 1\n    # why\n    b: 2\n  # next\n  - c\n", "remove 0.p.0", "p:\n  # next\n  - c\n"},
		{"the same with Windows line ends", "p:\r\n- a\r\n# about b\r\n- b\r\n- c\r\n", "remove 0.p.1", "p:\r\n- a\r\n- c\r\n"},
		{"an item leaves a comment that is set apart", "p:\n# all\n\n- a\n- b\n", "remove 0.p.0", "p:\n# all\n\n- b\n"},
		{"an item leaves one that is commented out", "p:\n# - a: 1\n#   b: 2\n- c\n- d\n", "remove 0.p.0", "p:\n# - a: 1\n#   b: 2\n- d\n"},
		{"an item leaves the text of a literal before it", "- |\n  # text\n- b\n- c\n", "remove 0.1", "- |\n  # text\n- c\n"},
		{"a list takes its items' comments", "p:\n  # about a\n  - a\nq: 1\n", "remove 0.p", "q: 1\n"},
		{"the same before a comment", "- a: 1\n  # b\n  b: 2\n", "remove 0.0.a", "- # b\n  b: 2\n"},
		{"a list item", "l:\n  - a: 1\n    b: 2\n  - # c-d\n    c: 3\n  - e\n", "remove 0.l.1", "l:\n  - a: 1\n    b: 2\n  - e\n"},
		{"the only field", "a:\n  b: 1\nc: 2\n", "remove 0.a.b", "a: {}\nc: 2\n"},
		{"the only item", "a:\n- 1\n", "remove 0.a.0", "a: []\n"},
		{"the first in braces", "a: {b: 1, c: 2}\n", "remove 0.a.b", "a: {c: 2}\n"},
		{"the last in braces", "a: { é: 'x, }', c: [2] } # note\n", "remove 0.a.c", "a: { é: 'x, }' } # note\n"},
		{"the last in JSON", "{\n\t\"a\": 1,\n\t\"b\": true\n}\n", "remove 0.b", "{\n\t\"a\": 1\n}\n"},
		{"the first in JSON", "{\n  \"a\": {\"x\": \"\\\"\"},\n  \"b\": 2\n}", "remove 0.a", "{\n  \"b\": 2\n}"},
		{"in a later document", "a: 1\n--- # two\na: 2\nb: 3\n", "remove 1.a", "a: 1\n--- # two\nb: 3\n"},
		{"in an inline patch", "patch: |-\n    spec:\n      a: 1\n      b: 2\nc: 1\n", "remove 0.patch.0.spec.a", "patch: |-\n    spec:\n      b: 2\nc: 1\n"},

		{"a plain scalar", "a:   2Ti   # big\n", `put 0.a "1Ti"`, "a:   1Ti   # big\n"},
		{"quotes stay", "a: '2Ti'\nb: 1\n", `put 0.a "1Ti"`, "a: '1Ti'\nb: 1\n"},
		{"an anchor stays", "a: &x \"2Ti\"\nb: *x\n", `put 0.a "1Ti"`, "a: &x \"1Ti\"\nb: *x\n"},
		{"text that would be read as a boolean", "a: x\n", `put 0.a "yes"`, "a: \"yes\"\n"},
		{"a new field", "a:\n    b: 1 # one\n# end\nc: 2\n", `put 0.a.d.e 1`, "a:\n    b: 1 # one\n    d:\n        e: 1\n# end\nc: 2\n"},
		{"a new field of a list item", "- a: |\n    x\n- b: 1\n", `put 0.0.c 1`, "- a: |\n    x\n  c: 1\n- b: 1\n"},
		{"into an empty mapping", "a: {} # none\n", `put 0.a.b 1`, "a: # none\n  b: 1\n"},
		{"into a null", "a:\nb: 1\n", `put 0.a.c 1`, "a:\n  c: 1\nb: 1\n"},
		{"into braces", "a: {b: 1}\n", `put 0.a.c.d "x"`, "a: {b: 1, c: {d: x}}\n"},
		{"into JSON", "{\n  \"a\": 1\n}\n", `put 0.b.c "x"`, "{\n  \"a\": 1,\n  \"b\": {\"c\": \"x\"}\n}\n"},
		{"onto a list", "a:\n- 1\nb: 1\n", `put 0.a.- {"name": "x", "a": 1}`, "a:\n- 1\n- name: x\n  a: 1\nb: 1\n"},
		{"a document", "a: 1", `append - {"spec": {"l": [{"a": {}}]}, "kind": "K"}`, "a: 1\n---\nkind: K\nspec:\n  l:\n    - a: {}\n"},

		{"CRLF and a byte order mark", "\uFEFFa:\r\n  b: 1\r\nc: 2\r\n", "put 0.a.d 1", "\uFEFFa:\r\n  b: 1\r\n  d: 1\r\nc: 2\r\n"},
		{"mixed line ends", "a: 1\r\nb: 2\nc: 3\rd: 4\r\n", "remove 0.b", "a: 1\r\nc: 3\rd: 4\r\n"},
	} {
		if got, err := edit(t, tc.text, tc.command); got != tc.want || err != nil {
			t.Errorf("%s: got %q, %v, want %q", tc.name, got, err, tc.want)
		}
	}
}

func TestUTF16StaysUTF16(t *testing.T) {
	wide := func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
	if got, err := edit(t, wide("a: é\r\nb: 2\r\n"), "put 0.c 3"); got != wide("a: é\r\nb: 2\r\nc: 3\r\n") || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWhatCannotBeEditedIsAnError(t *testing.T) {
	for _, tc := range [][2]string{
		{"a: &x {b: 1}\nc: *x\n", "remove 0.a"}, {"a: &x {b: 1}\nc: *x\n", "put 0.c.d 1"}, {"a: text\n", "put 0.a.b 1"}, {`{"a": 1}`, `append - {"b": 1}`},
	} {
		if got, err := edit(t, tc[0], tc[1]); err == nil {
			t.Errorf("%s in %q gave %q", tc[1], tc[0], got)
		}
	}
}

// Every field of the example repository is replaced and removed, and the file must then say exactly that.
func TestEveryFieldOfRealFilesCanBeEdited(t *testing.T) {
	repository, edits := os.DirFS("../../test/gitops/flux"), 0
	names, _ := fs.Glob(repository, "[ar]*/*/*.yaml")
	more, _ := fs.Glob(repository, "clusters/*/*.yaml")
	for _, name := range slices.Concat(names, more) {
		raw, _ := fs.ReadFile(repository, name)
		original, err := Open(raw)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var visit func(e *Entry)
		visit = func(e *Entry) {
			for _, child := range e.Children {
				if child.key != nil {
					edits++
					checkEdits(t, name, raw, child)
				}
				if !nested.IsScalar(child.Value) {
					visit(child)
				}
			}
		}
		visit(original.root)
	}
	if edits < 50 {
		t.Errorf("only %d fields were tried", edits)
	}
}

func checkEdits(t *testing.T, name string, raw []byte, e *Entry) {
	document, path := nested.Map(e.Document().Value), e.Address[1:]
	f, _ := Open(raw)
	err := f.Put(e.Address, map[string]any{"new": "value"})
	if want := nested.With(document, map[string]any{"new": "value"}, path...); err != nil || !reflect.DeepEqual(f.root.child(e.Address[0]).Value, want) {
		t.Errorf("%s: putting %v: %v\n%s", name, e.Address, err, f.text)
	}
	f, _ = Open(raw)
	if err := f.Remove(e.Address); err != nil {
		t.Fatalf("%s: removing %v: %v", name, e.Address, err)
	}
	left := nested.Map(f.root.child(e.Address[0]).Value)
	if _, depth := nested.Reach(left, path); depth == len(path) || !reflect.DeepEqual(nested.With(left, e.Value, path...), document) {
		t.Errorf("%s: removing %v gave\n%s", name, e.Address, f.text)
	}
}
