package yamldoc

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	kubeyaml "sigs.k8s.io/yaml"
)

func mustParse(t *testing.T, text string) []*Document {
	t.Helper()
	docs, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("Parse(%q): %v", text, err)
	}
	return docs
}

func agreeWithKubernetes(t *testing.T, text string) {
	t.Helper()
	var want any
	data, wantErr := kubeyaml.YAMLToJSON([]byte(text))
	if wantErr == nil {
		wantErr = kubejson.Unmarshal(data, &want)
	}
	docs, err := Parse([]byte(text))
	if (err != nil) != (wantErr != nil) {
		t.Fatalf("%q: error = %v, Kubernetes has %v", text, err, wantErr)
	}
	if err == nil {
		if diff := cmp.Diff(want, docs[0].Value); diff != "" {
			t.Errorf("%q (-Kubernetes +ours):\n%s", text, diff)
		}
	}
}

func TestScalarsAgreeWithKubernetes(t *testing.T) {
	scalars := strings.Split(`yes|Yes|YES|yEs|y|N|on|Off|true|tRUE|~|null|Null|nULL|""|"yes"|'on'|0|-0|010|0o17|089|0x1F|0b101|-0b11|0b-1|`+
		`1_000|1e9|1E+3|1e-3|1.0|1.50|.5|-.5|+1|1.|1e21|1e400|.inf|-.Inf|.nan|1:30|2024-01-02|2024-01-02T03:04:05Z|1Gi|100m|1.2.3|`+
		`9223372036854775807|!!str yes|!!bool "yes"|!!bool 1|!!int "0x10"|!!int x|!!float 1|!!null ""|!!binary aGk=|!!binary /w==|`+
		`!!binary ?|!Ref yes|!!timestamp 2024-01-02|=|é`, "|")
	for _, s := range scalars {
		agreeWithKubernetes(t, "v: "+s)
		agreeWithKubernetes(t, s+": v")
	}
	random := rand.New(rand.NewPCG(1, 2))
	const alphabet = "0011789+-._eExXoOb"
	for range 5000 {
		s := make([]byte, 1+random.IntN(6))
		for i := range s {
			s[i] = alphabet[random.IntN(len(alphabet))]
		}
		agreeWithKubernetes(t, "v: "+string(s))
	}
}

func TestStructuresAgreeWithKubernetes(t *testing.T) {
	for _, text := range []string{
		"v: 18446744073709551615\nw: 123456789012345678901234567890\nx: 9.007199254740993e17",
		"a: &a {x: 1, z: 2}\nb: {<<: *a, x: 3}",
		"a: &a {x: 1}\nb: &b {x: 2, z: 2}\nc: {<<: [*a, *b]}",
		"a: &a {x: 1}\nb: &b {<<: *a, z: 2}\nc: {w: 0, x: 1, <<: *b}",
		"a: &a {x: 1}\nb: {'<<': *a}",
		"a: &k name\n*k : 1",
		"a: {<<: 1}",
		"a: |\n  yes\n  ---\nb: >-\n  1\nc: !reference [x, 1]\nd: []\ne: {}",
		"{a: yes, b: [1.0]}",
	} {
		agreeWithKubernetes(t, text)
	}
}

func TestStreams(t *testing.T) {
	for _, tc := range []struct{ name, text, want string }{
		{"markers", "---\na: 1\n--- # c\n\n---#c\nb: 2\n...\nc: 3\n--- \t\n# only\n---", `2{"a":1} 6{"b":2} 8{"c":3} `},
		{"directives", "%YAML 1.2\n---\na: 1\n...\n%YAML 1.1\n---\nb: 2", `3{"a":1} 7{"b":2} `},
		{"content on the marker", "a: 1\n--- {b: 2}\n--- !!map\nc: 3", `1{"a":1} 2{"b":2} 3{"c":3} `},
		{"line ends", "a: 1\r\n---\rb: 2\n---\r\r\nc: 3", `1{"a":1} 3{"b":2} 5{"c":3} `},
		{"joined files", bom + "a: 1\n" + bom + "---\n" + bom + "b: 2", `1{"a":1} 3{"b":2} `},
		{"json", "{\n\t\"a\": \"\\/\\ud83d\\ude00\"\n}{\"b\":\"yes\"}\n[1e3,null]", `1{"a":"/😀"} 3{"b":"yes"} 4[1000,null] `},
		{"json between markers", "a: 1\n---\n{\"b\": 2}\n---\nnull", `1{"a":1} 3{"b":2} `},
		{"nothing", "# nothing\n", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var got strings.Builder
			for _, doc := range mustParse(t, tc.text) {
				line, _ := doc.Position()
				data, _ := json.Marshal(doc.Value)
				fmt.Fprintf(&got, "%d%s ", line, data)
			}
			if got.String() != tc.want {
				t.Errorf("got %s, want %s", &got, tc.want)
			}
		})
	}
}

func TestTextReadsWideEncodings(t *testing.T) {
	for _, enc := range []encoding.Encoding{
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		unicode.UTF16(unicode.BigEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
	} {
		raw, _ := enc.NewEncoder().Bytes([]byte("a: é😀\r\nb: 2\r\n"))
		if got, err := Text(raw); err != nil || string(got) != "a: é😀\nb: 2\n" {
			t.Errorf("%v: got %q, %v", enc, got, err)
		}
	}
}

func TestErrorsNameLineAndCause(t *testing.T) {
	bomb, merges := "a0: &a0 [x, x, x, x]\n", "a0: &a0 {x: 1}\n"
	for i := range 30 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
		merges += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d, *a%[2]d]}\n", i+1, i)
	}
	for _, tc := range []struct{ name, text, want string }{
		{"duplicate", "x: 1\n---\na: 1\nb: 2\na: 3", `line 5: duplicate key "a", first set on line 3`},
		{"duplicate by value", "true: 1\nyes: 2", `line 2: duplicate key "true"`},
		{"duplicate in json", "{\"a\": 1,\n\"a\": 2}", `line 2: duplicate key "a"`},
		{"duplicate after merge", "a: &a {x: 1}\nb:\n  <<: *a\n  x: 2\n  x: 3", `line 5: duplicate key "x"`},
		{"merge after key", "a: &a {x: 1}\nb:\n  x: 2\n  <<: *a", `line 4: << sets "x" again after line 3`},
		{"tab", "x: 1\n---\na:\n\tb: 1\n", "line 4: invalid YAML: a tab"},
		{"indentation", "z: 0\na:\n  b:\n    c: 1\n    d: 1\n   e: 2\nf: 3\n", "line 6: invalid YAML: did not find expected key"},
		{"open quote", "a: 1\nb: \"x\nc: 2\n", "line 2: invalid YAML: found unexpected end"},
		{"conflict", "a: 1\n<<<<<<< HEAD\nb: 2\n", "line 2: invalid YAML: a merge conflict"},
		{"anchor of another document", "a: &a 1\n---\nb: 1\nc: *a\nd: 1", "line 4: invalid YAML: unknown anchor"},
		{"template", "a: {{ .Values.a }}", "line 1: a key must be text"},
		{"json", "{\n\"a\": 1\n\"b\": 2}", "line 3: invalid JSON"},
		{"cut json", "{\n\"a\": [1", "invalid JSON: the text ends"},
		{"latin-1", "a: 1\n# caf\xe9\n", "line 2: byte 0xE9 is not UTF-8"},
		{"cut utf-16", "\xff\xfea\x00:", "starts as UTF-16"},
		{"bare tag", "a: x ! y\nb: ! true", "line 2: tools differ on what the tag ! means"},
		{"alias bomb", bomb, "aliases expand"},
		{"merge bomb", merges, "aliases expand"},
		{"cycle", "a: &a [*a]\n#" + strings.Repeat(" ", 100), "an anchor contains itself"},
		{"depth", strings.Repeat("[", 600) + strings.Repeat("]", 600), "levels deep"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := Parse([]byte(tc.text))
			if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
		})
	}
}

func TestPosition(t *testing.T) {
	const text = "x: 1\n---\nbase: &b\n  k: \"a\u2028b\"\nspec:\n  <<: *b\n  list:\n  - one\n  - name: two\n    on: 1\n" +
		"---\n{\"é\": [\n  0, {\"b\":\n true}]}"
	docs := mustParse(t, text)
	for _, tc := range []struct {
		doc        int
		path, want string
	}{
		{1, "", "3:1"},
		{1, "spec k", "4:3"},
		{1, "spec absent k", "5:1"},
		{1, "spec list 0 deeper", "8:5"},
		{1, "spec list 1 true", "10:5"},
		{1, "spec list 2", "7:3"},
		{2, "é", "12:2"},
		{2, "é 1 b", "13:7"},
	} {
		line, column := docs[tc.doc].Position(strings.Fields(tc.path)...)
		if got := fmt.Sprintf("%d:%d", line, column); got != tc.want {
			t.Errorf("Position(%s) = %s, want %s", tc.path, got, tc.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{simplePod, "a: &a {b: [1]}\n---\nc: {<<: {d: 1}}", `{"a": [1, {"b": null}]} []`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		agree(t, &Reader{}, string(raw))
		docs, _ := Parse(raw)
		for _, doc := range docs {
			if line, _ := doc.Position("a", "0"); line < 1 {
				t.Errorf("line = %d", line)
			}
			if _, err := json.Marshal(doc.Value); err != nil {
				t.Error(err)
			}
		}
	})
}
