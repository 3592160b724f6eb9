package impact

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/codeowners"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/test/harness"
)

const privilegedRule = `# METADATA
# title: No privileged containers
# custom: {id: privileged, kinds: [Pod], fix: Remove it.}
package remit.cluster.privileged

violation contains {"msg": c.name, "path": ["spec", "containers", i, "privileged"]} if {
	some i, c in input.review.object.spec.containers
	c.privileged
}
`

func policy(t *testing.T, settings string) *bundles.Bundle {
	t.Helper()
	return releasetest.Compile(t, fstest.MapFS{"remit.yaml": {Data: []byte(settings)}, "cluster/rule.rego": {Data: []byte(privilegedRule)}}).Cluster
}

func object(t *testing.T, text string) (o bundles.Object) {
	t.Helper()
	releasetest.Check(t, yaml.Unmarshal([]byte(text), &o))
	return o
}

func TestRunListsOnlyWhatTheCandidateTreatsDifferently(t *testing.T) {
	const deny, warn, off = "", "rules: {privileged: {enforcement: warn}}", "rules: {privileged: {enforcement: 'off'}}"
	exemptUntil := func(date string) string {
		return "exemptions: [{rule: privileged, objects: [{kind: Deployment, name: api}], reason: test, expires: " + date + "}]"
	}
	for _, tc := range []struct {
		name, current, candidate string
		injected                 bool
		want                     string
	}{
		{"a warning that becomes a denial is denied", warn, deny, false, "denied app"},
		{"a denial that becomes a warning is allowed", deny, warn, false, "allowed app"},
		{"so is one that becomes an exemption", deny, exemptUntil("2030-07-01"), false, "allowed app"},
		{"an exemption that has expired allows nothing", deny, exemptUntil("2030-05-01"), false, ""},
		{"taking an exemption away denies", exemptUntil("2030-07-01"), deny, false, "denied app"},
		{"a warning that stays is no change", warn, warn, false, ""},
		{"nor is one that ends", warn, off, false, ""},
		{"an injected container stops the next Pod", off, deny, true, "denied app, denied proxy and stops Pods"},
		{"unless it only draws a warning", off, warn, true, "warned app, warned proxy"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			const metadata, app = "metadata: {name: api, namespace: shop}", "{name: app, privileged: true}"
			deployment := object(t, "{apiVersion: apps/v1, kind: Deployment, "+metadata+", spec: {template: {spec: {containers: ["+app+"]}}}}")
			subjects := Subjects{Cluster: &rendered.Cluster{Objects: []*rendered.Object{{Value: deployment}}}}
			if tc.injected {
				pod := object(t, "{apiVersion: v1, kind: Pod, "+metadata+", spec: {containers: [{name: proxy, privileged: true}, "+app+"]}}")
				subjects.Pods = map[bundles.ObjectRef]bundles.Object{deployment.Ref(): pod}
			}
			result, err := Comparison{
				Current: policy(t, tc.current), Candidate: policy(t, tc.candidate), Now: time.Date(2030, 6, 1, 0, 0, 0, 0, time.UTC),
				Teams: func(Change) []string { return nil }, Progress: func(int, int) {},
			}.Run(t.Context(), []Subjects{subjects})
			releasetest.Check(t, err)
			var changes []string
			for _, c := range result.Changes {
				changes = append(changes, string(c.Effect)+" "+c.Message+map[bool]string{true: " and stops Pods"}[c.StopsPods])
			}
			if got := strings.Join(changes, ", "); got != tc.want || len(result.Unchecked) > 0 {
				t.Errorf("got %q with %v unchecked, want %q", got, result.Unchecked, tc.want)
			}
		})
	}
}

func TestAnObjectIsCountedOnceInEachCluster(t *testing.T) {
	api := bundles.ObjectRef{Kind: "Deployment", Namespace: "shop", Name: "api"}
	result := Result{Changes: []Change{
		{Effect: Denied, Rule: "a", Cluster: "prod", Object: api}, {Effect: Denied, Rule: "b", Cluster: "prod", Object: api},
		{Effect: Denied, Rule: "a", Cluster: "test", Object: api}, {Effect: Warned, Rule: "a", Cluster: "dev", Object: api},
	}}
	if got := result.Count(Denied.Is); got != 2 {
		t.Errorf("%d objects are denied, want 2", got)
	}
}

func TestALargeResultFitsInACommentAndSaysWhatIsLeftOut(t *testing.T) {
	result := Result{Objects: 3000}
	for n := range result.Objects {
		ref := bundles.ObjectRef{Kind: "Namespace", Name: fmt.Sprint("team-", n)}
		result.Changes = append(result.Changes, Change{Effect: effects[n%len(effects)], Rule: "a", Object: ref, Message: "it has no owner"})
		result.Unchecked = append(result.Unchecked, ref.String()+", rule b: it failed")
	}
	comment := result.Markdown()
	if len(comment) > forge.MaxComment {
		t.Errorf("the comment has %d bytes, want at most %d", len(comment), forge.MaxComment)
	}
	for text, want := range map[string]int{"1000 would be newly denied": 1, "</details>": 4, "more lines. Run remit impact for all of them.": 5} {
		if got := strings.Count(comment, text); got != want {
			t.Errorf("%q appears %d times, want %d", text, got, want)
		}
	}
	if shown := strings.Count(comment, "it failed"); !strings.Contains(comment, fmt.Sprintf("it failed\n… and %d more lines", 3000-shown)) {
		t.Errorf("%d of 3000 unchecked objects are shown, and the rest are not counted", shown)
	}
}

func TestOwnersAreReadFromTheTopOfTheWorkTreeInItsForgesDialect(t *testing.T) {
	repo := harness.NewRepo(t)
	repo.Git(t, "remote", "set-url", "origin", "git@git.example.com:acme/gitops.git")
	repo.Write(t, ".github/CODEOWNERS", "/apps/ @acme/github\n")
	repo.Write(t, ".gitlab/CODEOWNERS", "/apps/ @acme/gitlab\n")
	repo.Write(t, "apps/api.yaml", "")
	file := filepath.Join(repo.Dir, "apps", "api.yaml")
	routingFor := func(repository string) *routing.Config {
		path := filepath.Join(t.TempDir(), "routing.yaml")
		harness.WriteFile(t, path, "forges: [{kind: gitlab, url: 'https://git.example.com', token: {file: token}, repositories: [{name: "+repository+"}]}]\n"+
			"teams: {github: {}, gitlab: {}, shop: {}}\nroutes: [{team: shop, namespace: shop}]\n")
		config, err := routing.Load(path)
		releasetest.Check(t, err)
		return config
	}
	for _, tc := range []struct {
		name       string
		config     *routing.Config
		path, file string
		want       string
	}{
		{"without routing the owners are the teams", nil, filepath.Dir(file), file, "[acme/github]"},
		{"a listed repository has its forge's dialect", routingFor("acme/gitops"), file, file, "[gitlab]"},
		{"any other has the dialect that was given", routingFor("acme/other"), file, file, "[github]"},
		{"a live Namespace is routed by its own name", routingFor("acme/gitops"), "", "", "[shop]"},
	} {
		owners, err := FindOwners(t.Context(), tc.config, tc.path, codeowners.GitHub)
		releasetest.Check(t, err)
		if got := owners.Of(Change{File: tc.file, Object: bundles.ObjectRef{Kind: "Namespace", Name: "shop"}}); fmt.Sprint(got) != tc.want {
			t.Errorf("%s: got %v, want %s", tc.name, got, tc.want)
		}
	}
}
