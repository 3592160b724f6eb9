package readset

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// author writes random policies. In its templates, <v> is a value, <c> a value
// that is likely a collection, <s> a set, <k> a key, <b> a body, <e> one
// expression, and <x> and <y> are new variables, which only what follows may use.
type author struct {
	*rand.Rand
	vars      []string
	made      int
	documents []string
	functions []string
}

var templates = map[string][]string{
	"k": {`"a"`, `"a"`, `"b"`, `"b"`, `"c"`, `0`, `1`, `"0"`, `1.0`},
	"scalar": {`"a"`, `"b"`, `0`, `1`, `2`, `true`, `false`, `null`, `[]`, `{}`, `set()`, `["a", "b"]`, `{"a", "b"}`, `{"a": "b"}`,
		`{"a": {"b": 1}, "b": ["a"]}`},
	"path": {`input.a`, `input.b`, `input.c`, `input.a.a`, `input.a.b`, `input.b.a`, `input.c[0]`, `input.c[1]`, `input.a[<k>]`,
		`input.b[<k>][<k>]`, `data.base.a`, `data.base[<k>][<k>]`},
	"s": {`{<v>}`, `{<v>, <v>}`, `{<x> | some <x> in <c>}`, `{<v> | <b>}`, `(<s> | <s>)`, `(<s> & <s>)`, `(<s> - <s>)`, `{"a", "b"}`,
		`object.keys(<c>)`},
	"c": {`<path>`, `<path>`, `<path>`, `<ref>`, `<ref>`, `any_(<s>)`, `any_([<v>, <v>])`, `any_({<k>: <v>, "c": <v>})`,
		`any_([<v> | <b>])`, `any_([<v> | some <x> in <c>])`, `any_({<x>: <v> | some <x>, <y> in <c>})`, `any_({<k>: <v> | <b>})`,
		`object.get(<c>, <k>, <v>)`, `object.get(<c>, <v>, <v>)`, `object.get(<c>, [<k>, <k>], <v>)`, `object.get(<c>, [<v>], <v>)`,
		`object.get(<c>, [], <v>)`, `object.get(input, <k>, <v>)`, `any_(object.filter(<c>, [<k>, <k>]))`, `any_(object.filter(<c>, <c>))`,
		`any_(object.remove(<c>, {<k>}))`, `object.union(<c>, <c>)`, `json.filter(<c>, [<pointer>, <pointer>])`,
		`json.remove(<c>, [<pointer>])`, `any_(array.concat(<c>, <c>))`, `any_(array.reverse(<c>))`, `any_(array.slice(<c>, 0, 1))`,
		`any_(sort(<c>))`, `<call>`, `<call>`},
	"pointer": {`"a"`, `"a/b"`, `"/b/a"`, `"c/0"`, `"c/1/a"`, `["a", "a"]`, `["c", 0]`, `["c", "0"]`, `""`, `"/"`, `[]`, `"a/"`},
	"v": {`<c>`, `<c>`, `<path>`, `<ref>`, `<ref>`, `any_(<scalar>)`, `any_(count(<c>))`, `any_(count(<s>))`, `any_(<v> == <v>)`,
		`any_(type_name(<v>))`, `any_(<v> in <c>)`, `any_(concat("", [<v>, "a"]))`, `any_(json.marshal(<v>))`, `any_($"{<path>}")`,
		`any_(lower(<v>))`, `any_(<v> < <v>)`},
	"e": {`<x> := <v>`, `<x> := <c>`, `some <x> in <c>`, `some <x> in <c>`, `some <x>, <y> in <c>`, `some <x> in <s>`, `<x> := <path>[_]`,
		`<x> := <ref>[_]`, `some <x> in ["a", "b"]`, `<v>`, `not <v>`, `<v> != <v>`, `<v> != any_(<scalar>)`, `not <v> == any_(<scalar>)`,
		`<v> == any_(<scalar>)`, `<path> == <k>`, `<path> in {"a", 1}`, `<v> >= any_(<scalar>)`, `not <v> in <c>`, `<v> in <c>`, `<k>, <v> in <c>`,
		`count(<s>) > 0`, `count(<s>) >= 1`, `count(<s>) < 2`, `count(<c>) != 1`, `is_object(<v>)`, `[<x>, <y>] := <c>`, `{"a": <x>, "b": _} := <c>`,
		`[<x>, <y>] := [<v>, <v>]`, `some [<x>, _] in <c>`, `every <x> in <c> { <b> }`, `every <x>, <y> in <c> { <b> }`,
		`some <x>, <y>; walk(<c>, [<x>, <y>])`, `<x> := <v> with input as <c>`, `<x> := <v> with input.a as <v>`,
		`<x> := <v> with input.a.b as <v>`, `<x> := <v> with data.base as <c>`, `<x> := <v> with data.base.a as <v>`,
		`<x> := <v> with lower as any_`, `<x> := <v> with count as 1`, `<x> := <v> with object.keys as keys_`},
	"b": {`<e>`, `<e>`, `<e>; <e>`, `<e>; <e>; <e>`},
}

var (
	documentForms = []string{
		`NAME := <v> if { <b> }`,
		"default NAME := <scalar>\nNAME := <v> if { <b> }",
		`NAME := <v> if { <b> }|| else := <v> if { <b> }|| else := <v>`,
		"NAME := <v> if { <b> }||\nNAME := <v> if { <b> }",
		"NAME := <path> if { input.b.a == <k> }||\nNAME := <path> if { input.b.a in {<k>, <k>} }",
		"NAME contains <v> if { <b> }||\nNAME contains <v> if { <b> }",
		`NAME[<x>] := <v> if { some <x>, <y> in <c> }`,
		"NAME.a := <v>||\nNAME.b.a := <v> if { <b> }",
		"NAME[<x>].a := <v> if { some <x>, <y> in <c> }||\nNAME.a.b := <v>",
		`NAME[<x>] contains <v> if { some <x>, <y> in <c> }`,
	}
	functionForms = []string{
		`NAME(p) := <v>`,
		`NAME(p) := <v> if { <b> }|| else := <v>`,
		"default NAME(_) := <scalar>\nNAME(p) := <v> if { <b> }",
		"NAME(p) := <v> if { <b> }||\nNAME(p) := <v> if { <b> }",
		"NAME([p, _]) := <v>||\nNAME(p) := <v> if { is_object(p) }",
	}
	hole = regexp.MustCompile(`<[a-z]+>`)
)

func (a *author) one(of []string) string { return of[a.IntN(len(of))] }

// policy returns a module whose rule is data.p.result. any_ hides a value's
// type from the compiler, which would otherwise refuse most of the policies.
func (a *author) policy() string {
	text := "package p\nany_(x) := x\nkeys_(x) := {k | some k, _ in x.a}\n"
	for i := range a.IntN(4) {
		name := fmt.Sprintf("h%d", i)
		if a.IntN(2) == 0 {
			text += a.rule(name, a.one(documentForms), nil)
			a.documents = append(a.documents, name)
		} else {
			text += a.rule(name, a.one(functionForms), []string{"p"})
			a.functions = append(a.functions, name)
		}
	}
	return text + a.rule("result", a.one([]string{
		`NAME contains <v> if { <b> }`, `NAME contains 1 if { <b> }`, `NAME := count([1 | <b>])`, `NAME := is_object(<v>)`,
	}), nil)
}

func (a *author) rule(name, form string, parameters []string) (text string) {
	for part := range strings.SplitSeq(strings.ReplaceAll(form, "NAME", name), "||") {
		a.vars = slices.Clone(parameters)
		text += a.fill(part, 3)
	}
	return text + "\n"
}

// fill fills in a template: first what binds variables, then what may use them.
func (a *author) fill(template string, depth int) string {
	head, body, isRule := strings.Cut(template, " if { ")
	if !isRule {
		head, body, _ = strings.Cut(template, " | <b>")
	}
	holes := hole.FindAllStringIndex(template, -1)
	filled, fresh := make([]string, len(holes)), map[string]string{}
	binds := strings.Contains(template, "<x>")
	for _, late := range []bool{false, true} {
		for i, at := range holes {
			kind := template[at[0]+1 : at[1]-1]
			switch usesVariables := body != "" && at[0] < len(head) || binds && (kind == "b" || kind == "v" && strings.Contains(template, " | ")); {
			case kind == "x" || kind == "y":
				if fresh[kind] == "" {
					a.made++
					fresh[kind] = fmt.Sprintf("v%d", a.made)
				}
				filled[i] = fresh[kind]
			case usesVariables == late:
				filled[i] = a.write(kind, depth)
			}
		}
		for _, kind := range []string{"x", "y"} {
			if !late && fresh[kind] != "" {
				a.vars = append(a.vars, fresh[kind])
			}
		}
	}
	return hole.ReplaceAllStringFunc(template, func(string) (text string) {
		text, filled = filled[0], filled[1:]
		return text
	})
}

func (a *author) write(kind string, depth int) string {
	names := slices.Concat(a.vars, a.vars, a.documents)
	switch {
	case kind == "call" && len(a.functions) > 0:
		return a.one(a.functions) + "(" + a.write("v", depth-1) + ")"
	case kind == "ref" && len(names) > 0:
		name := a.one(names)
		return a.one([]string{name, name, name + ".a", name + "[" + a.write("k", 0) + "]", "input.a[" + name + "]", name + "[input.b.a]"})
	case kind == "call", kind == "ref":
		return a.write("path", 0)
	case depth <= 0 && (kind == "v" || kind == "c"):
		return a.write(a.one([]string{"path", "ref", "ref"}), 0)
	case depth <= 0 && kind == "s":
		return "{" + a.write("v", 0) + ", " + a.write("v", 0) + "}"
	}
	template, outer := a.one(templates[kind]), len(a.vars)
	if kind != "b" {
		depth--
	}
	text := a.fill(template, depth)
	if kind != "b" && kind != "e" || strings.HasPrefix(template, "every") {
		a.vars = a.vars[:outer]
	}
	return text
}

// value returns random JSON, from so few keys and scalars that policies find them.
func (a *author) value(depth int) any {
	switch n := a.IntN(10); {
	case depth > 0 && n < 5:
		object := map[string]any{}
		for _, key := range []string{"a", "b", "c", "0"} {
			if a.IntN(4) > 0 {
				object[key] = a.value(depth - 1)
			}
		}
		return object
	case depth > 0 && n < 7:
		list := make([]any, a.IntN(4))
		for i := range list {
			list[i] = a.value(depth - 1)
		}
		return list
	}
	return []any{"a", "a", "b", "c", 0, 1, true, false, nil, map[string]any{}}[a.IntN(10)]
}

func (a *author) document() map[string]any {
	return map[string]any{
		"a": map[string]any{"a": a.value(2), "b": a.value(2), "c": a.value(1)},
		"b": map[string]any{"a": a.value(1), "b": a.value(2)},
		"c": []any{a.value(2), a.value(2)},
	}
}
