package policytest

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/remit/remit/internal/report"
)

const imageRule = `# METADATA
# title: Images are pinned and from our registry
# custom: {id: images, kinds: [Pod], fix: Pin it.}
package remit.cluster.images

violation contains {"msg": msg, "path": ["spec", "containers", i, "image"]} if {
	some i, c in input.review.object.spec.containers
	some part, msg in {"@sha256:": "image is not pinned", "ours/": "image is foreign (1)"}
	not contains(c.image, part)
}

violation contains {"msg": "too many", "path": ["spec", "count"]} if to_number(input.review.object.spec.count) > 1
`

func policy(files map[string]string) fstest.MapFS {
	fsys := fstest.MapFS{"cluster/images/rule.rego": {Data: []byte(imageRule)}}
	for name, text := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return fsys
}

func printed(t *testing.T, out Outcome) string {
	t.Helper()
	var b strings.Builder
	if err := out.Printable("").Write(&b, report.Text); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestFixtures(t *testing.T) {
	for _, tc := range []struct{ name, lines, failure string }{
		{"clean", "- image: ours/a@sha256:1", ""},
		{"pattern", `- image: ours/a # want "not pinned"`, ""},
		{"no pattern", "- image: ours/a # want", ""},
		{"two on a line", "- image: a # want `foreign \\(1\\)` \"pinned\" # both", ""},
		{"loose pattern first", `- image: a # want "image" "foreign"`, ""},
		{"crlf", "- image: ours/a # want \"not pinned\"\r", ""},
		{"prose", "- image: ours/a@sha256:1 # want this one to pass", ""},
		{"commented out", "- image: ours/a@sha256:1\n  # - image: a # want \"pinned\"", ""},
		{"missing", `- image: ours/a@sha256:1 # want "pinned"`, "f.yaml:4: missing finding: want one on this line that matches `pinned`"},
		{"extra", `- image: a # want "pinned"`, "f.yaml:4: unexpected finding for Pod: image is foreign (1)"},
		{"wanted twice", `- image: ours/a # want "pinned" "pinned"`, "missing finding"},
		{"wrong line", "- image: ours/a\n    name: a # want", "f.yaml:5: missing finding"},
		{"bad regexp", `- image: ours/a # want "("`, "f.yaml:4: cannot read the want comment"},
		{"open quote", `- image: ours/a # want "pinned`, "is not a quoted string"},
		{"duplicate key", "- image: a\n    image: b", "duplicate key"},
		{"rule error", "- image: ours/a@sha256:1\n  count: many", "the rule could not judge Pod"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			out := Run(t.Context(), policy(map[string]string{"cluster/images/f.yaml": "kind: Pod\nspec:\n  containers:\n  " + tc.lines + "\n"}), Options{})
			text := printed(t, out)
			if passed := tc.failure == ""; out.Passed() != passed || (out.Err() == nil) != passed || !strings.Contains(text, tc.failure) {
				t.Errorf("want %q in:\n%s", tc.failure, text)
			}
		})
	}
}

func TestFixturesIgnoreSettings(t *testing.T) {
	out := Run(t.Context(), policy(map[string]string{
		"remit.yaml":            "rules: {images: {enforcement: off}}",
		"cluster/images/f.yaml": "kind: Pod\nspec:\n  count: 2 # want \"too many\"\n",
	}), Options{})
	if text := printed(t, out); text != "1 test: 1 passed.\n" {
		t.Error(text)
	}
}

func TestErrNamesTheFaults(t *testing.T) {
	for _, tc := range []struct{ file, text, want string }{
		{"cluster/images/rule_test.rego", "package remit.cluster.images_test\n\ntest_sum if 1 + 1 == 3\n", "rule_test.rego:3: test "},
		{"lib/broken.rego", "package remit.lib.broken\nx if )\n", "lib/broken.rego:2:"},
	} {
		out := Run(t.Context(), policy(map[string]string{tc.file: tc.text}), Options{})
		if err := out.Err(); out.Passed() || err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("Err = %v, want %q", err, tc.want)
		}
	}
}

func TestCancelledRunIsNoPass(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if out := Run(ctx, policy(nil), Options{}); out.Passed() || !errors.Is(out.Err(), context.Canceled) {
		t.Errorf("Passed = %v, Err = %v", out.Passed(), out.Err())
	}
}
