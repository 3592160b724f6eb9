package pr

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/forge"
)

func TestASourceThatFollowsTheGatesTagIsRendered(t *testing.T) {
	unit := func(name, ref string) string {
		return "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: " + name + ", namespace: shop}, " +
			"spec: {url: 'HERE', ref: {" + ref + "}}}\n" +
			object("Kustomization", name, "spec: {path: "+name+", sourceRef: {kind: GitRepository, name: "+name+"}}")
	}
	configMap := object("ConfigMap", "a", "data: {}")
	for _, tc := range []struct {
		name, ref string
		change    files
		want      string
	}{
		{"a change behind the tag", "tag: remit/main", files{"app/q.yaml": quota("16Gi")}, ""},
		{"a raise behind the tag", "tag: remit/main", files{"app/q.yaml": quota("64Gi")}, "memory-ceiling"},
		{"a further source with the tag", "tag: remit/main", files{"clusters/a/more.yaml": unit("more", "tag: remit/main"), "more/c.yaml": configMap}, ""},
		{"the first source with the tag", "branch: main", files{"clusters/a/more.yaml": unit("more", "tag: remit/main"), "more/c.yaml": configMap}, "unknown-change"},
		{"a branch of the tag's name", "tag: remit/main", files{"clusters/a/more.yaml": unit("more", "branch: remit/main"), "more/c.yaml": configMap}, "unknown-change"},
		{"another branch's tag", "tag: remit/main", files{"clusters/a/more.yaml": unit("more", "tag: remit/dev"), "more/c.yaml": configMap}, "unknown-change"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			p := propose(t, forge.GitHub, files{"README": "one"}, files{"README": "two"})
			here := func(texts files) files {
				filled := files{}
				for name, text := range texts {
					filled[name] = strings.ReplaceAll(text, "HERE", p.Config().CloneURL())
				}
				return filled
			}
			p.repo.Git(t, "switch", "main")
			p.push(t, "pete", "main", here(files{"clusters/a/app.yaml": unit("app", tc.ref), "app/q.yaml": quota("8Gi")}))
			p.repo.Git(t, "switch", "--force-create", "topic")
			p.push(t, "paula", "topic", here(tc.change))
			_, outcome := p.decide(t)
			if got := brief(outcome); got != tc.want {
				t.Errorf("got %q, want %q\n%s", got, tc.want, text(outcome, "text"))
			}
		})
	}
}
