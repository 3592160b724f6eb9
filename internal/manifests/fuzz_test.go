package manifests

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/yamldoc"
)

// FuzzParse holds that every object that kubectl would send is read as kubectl
// reads it, unless the file is refused; that all positions lie in the file; and
// that saving the file as Windows does changes nothing.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  hostNetwork: yes\n  n: [0x1F, 1e3, 010, ~, 2001-01-01]\n",
		"a: 1\n---\napiVersion: v1\nkind: Pod # one\n...\n--- # two\n{apiVersion: v1, kind: Pod, s: \"\\u00e9\\n\"}\n",
		"x: &x {p: true}\napiVersion: v1\nkind: Pod\nspec:\n  <<: *x\n  q: !!str 1\n  r: |-\n    text\n  ? s\n  : >\n    more\n",
		`{"apiVersion":"v1","kind":"Pod","spec":{"a":[1.0,null,"\/"]}} {"apiVersion":"v1","kind":"Secret"}`,
		"apiVersion: v1\nkind: PodList\nitems:\n- metadata: {name: a}\n- {apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Pod}]}\n",
		"apiVersion: admission.k8s.io/v1\nkind: AdmissionReview\nrequest: {operation: DELETE, oldObject: {kind: Pod}}\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		read := Parse("f.yaml", raw)
		text, err := yamldoc.Text(raw)
		if err != nil {
			if len(read.Faults) == 0 {
				t.Fatal("bytes that are no text gave no fault")
			}
			return
		}
		requirePlaces(t, read, bytes.Count(text, []byte("\n"))+1)
		if again := Parse("f.yaml", savedOnWindows(text)); !bytes.ContainsAny(text, "\x00\uFEFF") && !reflect.DeepEqual(read, again) {
			t.Fatalf("as UTF-16 with CRLF it reads\n%+v, not\n%+v", again, read)
		}
		if len(read.Faults) > 0 || !utf8.Valid(raw) {
			return
		}
		for _, sent := range kubectlObjects(raw) {
			if !slices.ContainsFunc(read.Items, func(it Item) bool { return asJSON(it.Object) == asJSON(sent) }) {
				t.Fatalf("kubectl sends %s, which is not among %+v", asJSON(sent), read.Items)
			}
		}
	})
}

func requirePlaces(t *testing.T, read Contents, lines int) {
	t.Helper()
	for _, it := range read.Items {
		if line := it.Line([]string{"spec", "absent"}); line < 1 || line > lines || it.Request == nil && it.Object.Ref().Kind == "" {
			t.Fatalf("the item %v has no kind, or is on line %d of %d", it.Object, line, lines)
		}
	}
	for _, fault := range read.Faults {
		if fault.Message == "" || fault.File != "f.yaml" || fault.Line < 1 || fault.Line > lines {
			t.Fatalf("the fault %+v says nothing, or lies outside the %d lines", fault, lines)
		}
	}
}

func savedOnWindows(text []byte) []byte {
	raw := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(string(text), "\n", "\r\n"))) {
		raw = append(raw, byte(unit), byte(unit>>8))
	}
	return raw
}

// kubectlObjects decodes with kubectl's own reader, up to its first error. It
// leaves out the kinds that [Parse] unpacks or passes over on purpose.
func kubectlObjects(raw []byte) []bundles.Object {
	var objects []bundles.Object
	for decoder := kubeyaml.NewYAMLOrJSONDecoder(bytes.NewReader(raw), 4096); ; {
		var document json.RawMessage
		if decoder.Decode(&document) != nil {
			return objects
		}
		var o bundles.Object
		if json.Unmarshal(document, &o) != nil {
			continue
		}
		ref := o.Ref()
		special := o["items"] != nil || strings.HasSuffix(ref.Kind, "List") || ref.Kind == "AdmissionReview" || ref.Group() == "kustomize.config.k8s.io"
		if ref.Kind != "" && ref.APIVersion != "" && !special {
			objects = append(objects, o)
		}
	}
}

// asJSON takes numbers through float64, so that 1 and 1.0 compare equal.
func asJSON(o bundles.Object) string {
	raw, _ := json.Marshal(o)
	var value any
	_ = json.Unmarshal(raw, &value)
	raw, _ = json.Marshal(value)
	return string(raw)
}
