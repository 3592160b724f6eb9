package codeowners

import (
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/yamldoc"
)

// FuzzParse holds, in each dialect, that an owner is someone whom the file
// names; that line ends and comments change nothing; and that nothing above can
// keep a last line from giving its owner every path, or one path spelt out.
func FuzzParse(f *testing.F) {
	f.Add("* @acme/all\n/apps/**/*.yaml @Alice bob@example.com # why\ndocs/ @b\na\\ b/* @c\n", "apps/shop/api.yaml")
	f.Add("[Apps][2] @acme/shop\napps/\n!apps/old\n^[Docs]\n*.[a-z]d @@maintainer, @a/b/c\n", "apps/a.md")
	f.Add(".*\\\\.ya?ml @a @org/team\n!docs/.* @b\n(a|b){2} @c\n", "docs/a b#1.yaml")
	f.Fuzz(func(t *testing.T, raw, path string) {
		decoded, err := yamldoc.Text([]byte(raw))
		text := string(decoded)
		if err != nil || strings.ContainsAny(text, "\x00\uFEFF") || !fs.ValidPath(path) {
			return
		}
		for dialect, catchAll := range map[Dialect]string{GitHub: "* @last", GitLab: "[\x01]\n* @last", Gitea: ".* @last"} {
			file, err := Parse(dialect, []byte(text))
			if err != nil {
				continue // Over a limit.
			}
			requireNamed(t, file, text, path)
			groups := func(text string) []Group {
				file, err := Parse(dialect, []byte(text))
				if err != nil {
					t.Fatalf("%s refuses %q: %v", dialect, text, err)
				}
				return file.Groups(path)
			}
			if got := groups("\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n# * @nobody\r\n")); !reflect.DeepEqual(got, file.Groups(path)) {
				t.Fatalf("%s: comments and CRLF change %v to %v", dialect, file.Groups(path), got)
			}
			endings := []string{catchAll}
			if dialect != Gitea && !strings.ContainsAny(path, "\r\n\x00") {
				endings = append(endings, strings.Replace(catchAll, "*", "/"+escaped(path), 1))
			}
			for _, ending := range endings {
				got := groups(text + "\n" + ending)
				if len(got) == 0 || !slices.Contains(got[len(got)-1].Owners, "last") || dialect == GitHub && len(got[0].Owners) > 1 {
					t.Fatalf("%s: after %q the groups of %q are %v", dialect, ending, path, got)
				}
			}
		}
	})
}

func requireNamed(t *testing.T, file *File, text, path string) {
	t.Helper()
	plain := func(s string) string { return strings.ToLower(strings.ReplaceAll(s, `\`, "")) }
	owners := file.Owners(path)
	for i, owner := range owners {
		if owner == "" || owner != strings.ToLower(owner) || slices.Index(owners, owner) != i || !strings.Contains(plain(text), plain(owner)) {
			t.Fatalf("the owner %q of %q is empty, repeated, not in lower case or not in the file", owner, owners)
		}
	}
	for _, s := range file.Skipped {
		if s.Reason == "" || s.Line < 1 || s.Line > strings.Count(text, "\n")+1 {
			t.Fatalf("skipped %+v", s)
		}
	}
}

func escaped(path string) string {
	var b strings.Builder
	for _, r := range path {
		if r != '/' {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}
