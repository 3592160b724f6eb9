package pr

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/forge"
)

func TestTheCommentWarnsOfAForcedDeletionWhoseReplacementIsRefused(t *testing.T) {
	// The StatefulSet has always lacked resources, which admission excuses for as long as it is only updated.
	set := func(service string) string {
		return "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: shop}, spec: {serviceName: " + service + ", template: {spec: {containers: [{name: db, image: db}]}}}}\n" +
			object("Secret", "login", "stringData: {password: hunter22"+service+"}")
	}
	for force, want := range map[string]string{"true": "resources-required", "false": ""} {
		base := cluster(files{"clusters/one/shop.yaml": applies("shop", "shop", "force: "+force), "shop/db.yaml": set("a")})
		p := propose(t, forge.GitHub, base, files{"shop/db.yaml": set("b")})
		facts, outcome := p.decide(t)
		comment := outcome.Markdown(p.Config())
		warns := strings.HasPrefix(comment, "### Remit: refused\n\n**Merging this deletes a live object")
		showsDiff := strings.Contains(comment, "<details><summary>Rendered diff: ") && strings.Contains(comment, "-  serviceName: a\n+  serviceName: b\n")
		if brief(outcome) != want || warns != (want != "") || !showsDiff || strings.Contains(comment, "hunter") {
			t.Errorf("with force %s:\n%s", force, comment)
		}
		if replayed := replay(t, p.gate.Policy, facts).Markdown(p.Config()); replayed != comment {
			t.Errorf("with force %s, the replay gives:\n%s", force, replayed)
		}
	}
}
