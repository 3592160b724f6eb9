package rewrite

import (
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
)

func TestEditsKeepEveryLineInItsPlace(t *testing.T) {
	move := func(e *Editor) { e.Move(ast.MustParseRef("data.lib"), ast.MustParseRef("data.moved.lib")) }
	drop := func(e *Editor) { e.Drop(func(r *ast.Rule) bool { return r.Head.Ref().String() != "gone" }) }
	for _, tc := range []struct {
		name       string
		edit       func(*Editor)
		text, want string
	}{
		{"the package moves", move, "package lib.a # Why.\n", "package moved.lib.a # Why.\n"},
		{"an import moves", move, "package p\nimport data.lib.a\n", "package p\nimport data.moved.lib.a\n"},
		{"an import of the root keeps its name", move, "package p\nimport data.lib\n", "package p\nimport data.moved.lib as lib\n"},
		{"brackets move like dots", move, "package p\nx := [data[\"lib\"].a, data.lib.f(1)]\n", "package p\nx := [data.moved.lib.a, data.moved.lib.f(1)]\n"},
		{"an else moves", move, "package p\nx := 1 if input.a\nelse := data.lib.a\n", "package p\nx := 1 if input.a\nelse := data.moved.lib.a\n"},
		{"text after a wide character moves", move, "package p\nx := [\"é→\", data.lib.a]\n", "package p\nx := [\"é→\", data.moved.lib.a]\n"},
		{"strings, comments and longer names stay", move, "package p\nx := [\"data.lib\", data.library] # data.lib\n", "package p\nx := [\"data.lib\", data.library] # data.lib\n"},
		{"a rule goes with its comment and its else", drop, "package p\n# Why.\ngone := 1 if input.a\nelse := 2\nkept := 3\n", "package p\n\n\n\nkept := 3\n"},
		{"the end of a raw string is no comment", drop, "package p\nkept := `a\n# b`\ngone := 1\n", "package p\nkept := `a\n# b`\n\n"},
		{"nothing moves within a dropped rule", func(e *Editor) { move(e); drop(e) }, "package p\ngone := data.lib.a\nkept := data.lib.b\n", "package p\n\nkept := data.moved.lib.b\n"},
		{"the first package wins", func(e *Editor) { e.SetPackage(ast.MustParseRef("data.q")); move(e) }, "package lib.a\n", "package q\n"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			module, err := ast.ParseModule("p.rego", tc.text)
			if err != nil {
				t.Fatal(err)
			}
			editor := New(tc.text, module)
			tc.edit(editor)
			if got := editor.String(); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
