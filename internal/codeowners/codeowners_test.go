package codeowners

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
)

func mustParse(t *testing.T, dialect Dialect, text string) *File {
	t.Helper()
	file, err := Parse(dialect, []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestPatterns(t *testing.T) {
	for _, tc := range []struct {
		dialect         Dialect
		pattern         string
		matches, misses string // Paths, separated by commas.
	}{
		{GitHub, `*`, "a,a/b/.c", ""},
		{GitHub, `*.yaml`, "a.yaml,x/y/.a.yaml,x\ny/a.yaml", "a.yml,a.YAML"},
		{GitHub, `/limits/`, "limits/a,limits/b/c", "limits,x/limits/a"},
		{GitHub, `limits/`, "limits/a,x/limits/a", "limits"},
		{GitHub, `limits`, "limits,x/limits/a/b", "limits2/a"},
		{GitHub, `docs/*`, "docs/a", "docs/a/b,x/docs/a"},
		{GitHub, `apps/shop`, "apps/shop/a", "x/apps/shop/a"},
		{GitHub, `**/logs`, "logs/a,x/y/logs/a", "xlogs/a"},
		{GitHub, `a/**/b`, "a/b,a/x/y/b", "a/xb"},
		{GitHub, `a/**`, "a/x/y", "a"},
		{GitHub, `my\ dir/é?`, "my dir/éa", "my dir/é"},
		{GitHub, `/[id]/`, "[id]/a", "i/a"},
		{GitLab, `*`, "a,a/b/.c", ""},
		{GitLab, `apps/a.yaml`, "apps/a.yaml,x/apps/a.yaml", "xapps/a.yaml"},
		{GitLab, `/docs/`, "docs/a,docs/a/b", "x/docs/a"},
		{GitLab, `/docs`, "docs", "docs/a"},
		{GitLab, `/docs/*`, "docs/.a", "docs/a/b"},
		{GitLab, `/docs/**/*.md`, "docs/a.md,docs/a/b.md", "a.md"},
		{GitLab, `/v[0-2][!x]`, "v1a", "v3a,v1x,v1/"},
		{GitLab, `\#a`, "#a", "a"},
		{Gitea, `limits/.*`, "limits/a.yaml,limits/a/b,limits/a\nb", "x/limits/a"},
		{Gitea, `/limits/`, "", "limits/a.yaml"},
		{Gitea, `/limits/.*`, "limits/a.yaml", "x/limits/a"},
		{Gitea, `!/docs/.*`, "a", "docs/a"},
		{Gitea, `apps/(?!sandbox/).*`, "apps/shop/a", "apps/sandbox/a"},
		{Gitea, `(?=a)(a+)+b`, strings.Repeat("a", 64), "b"}, // A match that runs out of time keeps its owners.
		{Gitea, `limits/*`, "", "limits/a.yaml"},
		{Gitea, `*.yaml`, "x/a.yaml", "a.yml"},
		{Gitea, `a\\.b`, "a.b", "axb"},
		{Gitea, `a\.b`, "a.b,axb", ""},
		{Gitea, `a|b`, "ax,xb", "xa,bx"},
		{Gitea, `!docs/.*`, "a", "docs/a"},
	} {
		t.Run(string(tc.dialect)+" "+tc.pattern, func(t *testing.T) {
			file := mustParse(t, tc.dialect, tc.pattern+" @alice")
			for want, paths := range map[bool]string{true: tc.matches, false: tc.misses} {
				for path := range strings.SplitSeq(paths, ",") {
					if got := len(file.Owners(path)) > 0; path != "" && got != want {
						t.Errorf("%q is owned: %t, want %t", path, got, want)
					}
				}
			}
		})
	}
}

func TestOwners(t *testing.T) {
	for _, tc := range []struct {
		name    string
		dialect Dialect
		text    string
		want    string
		skipped []int
	}{
		{"the last match wins", GitHub, "* @a\nx/ @Acme/Platform b@example.com # not @c", "acme/platform b@example.com", nil},
		{"no owner frees the path", GitHub, "* @a\nx/", "", nil},
		{"bad lines are skipped", GitHub, "* @a\n!x/ @b\nx/ b\nx/ @a/b/c", "a", []int{2, 3, 4}},
		{"a name in a comment is an owner", GitLab, "x/ @a # ask @b", "a b", nil},
		{"a bad owner is ignored", GitLab, "x/ nobody @a/b/c @@Maintainers", "a/b/c @@maintainer", []int{1}},
		{"an exclusion is final", GitLab, "* @a\n!*.yaml\nx/ @b", "", nil},
		{"an exclusion ends with its section", GitLab, "!*.yaml\n[S]\nx/ @b", "b", nil},
		{"a bad header is a path", GitLab, "[S @a\nx/ @b", "b", nil},
		{"matches add up", Gitea, ".* a # b\nx/.* @Acme/Platform @a", "a acme/platform", nil},
		{"globs and emails are reported", Gitea, "x/ @a\n( @a\n.* b@example.com @c\n.*", "c", []int{1, 2, 3, 4}},
	} {
		t.Run(string(tc.dialect)+" "+tc.name, func(t *testing.T) {
			file := mustParse(t, tc.dialect, tc.text)
			if got := strings.Join(file.Owners("x/q.yaml"), " "); got != tc.want {
				t.Errorf("owners = %q, want %q", got, tc.want)
			}
			var skipped []int
			for _, s := range file.Skipped {
				skipped = append(skipped, s.Line)
			}
			if !slices.Equal(skipped, tc.skipped) {
				t.Errorf("skipped %v, want lines %v", file.Skipped, tc.skipped)
			}
		})
	}
}

const sections = `* @everyone
[Limits][2] @acme/platform
/limits/
^[Docs] @writers
*.yaml
[LIMITS] @acme/finance
/limits/big.yaml
`

func TestGitLabSectionsApplySeparately(t *testing.T) {
	want := []Group{
		{Owners: []string{"everyone"}, Required: 1},
		{Section: "Limits", Owners: []string{"acme/finance"}, Required: 2},
		{Section: "Docs", Owners: []string{"writers"}},
	}
	if diff := cmp.Diff(want, mustParse(t, GitLab, sections).Groups("limits/big.yaml")); diff != "" {
		t.Error(diff)
	}
}

func TestHowTheFileWasSavedChangesNothing(t *testing.T) {
	const text = "a @alice\nb @bob\n"
	wide := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for dialect := range dialects {
		for _, saved := range []string{"\uFEFF" + text, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, " ", "\t"), string(wide)} {
			file := mustParse(t, dialect, saved)
			if got := fmt.Sprint(file.Owners("a"), file.Owners("b")); got != "[alice] [bob]" {
				t.Errorf("%s %q: owners = %s", dialect, saved, got)
			}
		}
	}
}

func TestLoadFollowsTheSearchOrder(t *testing.T) {
	repo := fstest.MapFS{}
	for _, dir := range []string{".github", ".gitlab", ".gitea", ".forgejo"} {
		repo[dir+"/CODEOWNERS"] = &fstest.MapFile{}
	}
	expect := func(want map[Dialect]string) {
		t.Helper()
		for dialect, path := range want {
			if file, err := Load(dialect, repo); err != nil || file.Path != path {
				t.Errorf("Load(%s) = %+v, %v; want %s", dialect, file, err, path)
			}
		}
	}
	expect(map[Dialect]string{GitLab: ".gitlab/CODEOWNERS", Gitea: ".gitea/CODEOWNERS", Forgejo: ".gitea/CODEOWNERS"})
	delete(repo, ".gitea/CODEOWNERS")
	expect(map[Dialect]string{Gitea: "", Forgejo: ".forgejo/CODEOWNERS"})
	repo["CODEOWNERS"] = &fstest.MapFile{}
	expect(map[Dialect]string{GitHub: ".github/CODEOWNERS", GitLab: "CODEOWNERS", Gitea: "CODEOWNERS"})
	clear(repo)
	expect(map[Dialect]string{GitHub: ""})
}

func TestAnOversizedFileIsAnError(t *testing.T) {
	_, err := Load(GitHub, fstest.MapFS{"CODEOWNERS": {Data: make([]byte, MaxSize+1)}})
	if err == nil || !strings.Contains(err.Error(), "CODEOWNERS: the file has") {
		t.Errorf("err = %v", err)
	}
}
