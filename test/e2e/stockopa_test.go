//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
)

// plainFindings is what the shipped policy finds in test/gitops/plain.
var plainFindings = []string{
	"error memory-hard-limit LimitRange search/containers spec.limits[0].max.memory",
	`error memory-hard-limit ResourceQuota search/compute spec.hard["limits.memory"]`,
	"error namespace-network-policy Namespace search metadata.name",
	"error no-host-network Deployment shop/api spec.template.spec.hostNetwork",
	"error no-privileged Pod search/indexer spec.initContainers[0].securityContext.privileged",
	"error resources-required Pod search/indexer spec.containers[0].resources.limits.memory",
	"error resources-required Pod search/indexer spec.initContainers[0].resources",
}

// The rule uses a helper that the cluster rules use too, so both bundles carry a copy.
const bigQuotaRule = `# METADATA
# title: A large quota needs an approval
# custom: {id: large-quota, fix: Ask for a review.}
package remit.forge.large_quota

import data.remit.lib.quantity

violation contains {"msg": "nobody approved the large quota"} if {
	some change in input.objects
	quantity.exceeds(change.after.spec.hard.memory, "8Gi")
	count(input.pr.approvals) == 0
}
`

const requesterRule = `# METADATA
# title: Only the platform team changes quotas
# custom: {id: platform-only, kinds: [ResourceQuota], fix: Ask the platform team.}
package remit.cluster.platform_only

violation contains {"msg": "you are not in the platform team"} if {
	not "platform" in input.review.userInfo.groups
}
`

func TestStockOPAFollowsAGitPolicy(t *testing.T) {
	repo := harness.NewRepo(t)
	harness.Remit(t, "init", "policy").In(repo.Dir).Expect(t, 0)
	repo.Write(t, "policy/forge/large_quota/rule.rego", bigQuotaRule)
	first := repo.Push(t, "Start from the shipped policy")
	server := harness.StartServer(t, repo.URL, "--ref", "main", "--subdir", "policy")
	f := follower{server: server, token: server.Token(t, "opa", "reader"), manifests: harness.Path(t, "test/gitops/plain")}
	f.opa = startOPA(t, server.URL, f.token, server.Keys.Public)

	t.Log("opa loads both bundles, and agrees with remit check")
	f.opa.awaitCommit(t, first)
	f.opa.putInventory(t, f.manifests)
	f.bothFind(t, plainFindings)
	forgeInput := `{"pr": {"author": "ada", "pushers": ["ada"], "approvals": [], "teams": {}}, "changes": [],
		"objects": [{"before": null, "after": {"kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {"memory": "9Gi"}}}}]}`
	if found := f.opa.violations(t, "forge", forgeInput); !slices.ContainsFunc(found, func(f finding) bool { return f.Rule == "large-quota" }) {
		t.Errorf("the forge bundle found %v", found)
	}
	f.awaitMetric(t, "remit_long_polls 2")

	t.Log("a pushed rule change reaches both")
	const rule = "policy/cluster/memory_hard_limit/rule.rego"
	text := harness.ReadFile(t, filepath.Join(repo.Dir, rule))
	repo.Write(t, rule, text+`
violation contains {"msg": "the quota has no limit on Pods", "path": ["spec", "hard", "pods"]} if {
	input.review.object.metadata.namespace == "shop"
	not input.review.object.spec.hard.pods
}
`)
	second := repo.Push(t, "Make the shop's quota count Pods")
	f.opa.awaitCommit(t, second)
	changed := slices.Sorted(slices.Values(append(slices.Clone(plainFindings), "error memory-hard-limit ResourceQuota shop/compute spec.hard.pods")))
	f.bothFind(t, changed)

	t.Log("a pushed rule that reads the requester is refused, and the release stays")
	served := f.get(t, "/bundles/stable/cluster.tar.gz")
	repo.Write(t, "policy/cluster/platform_only/rule.rego", requesterRule)
	f.awaitRefusal(t, repo.Push(t, "Let only the platform team change quotas"))
	if f.get(t, "/bundles/stable/cluster.tar.gz") != served {
		t.Error("the served bundle changed")
	}
	f.opa.awaitCommit(t, second)
	f.bothFind(t, changed)

	t.Log("the server stops cleanly under opa's long polls")
	f.awaitMetric(t, "remit_long_polls 2")
	if code := server.Stop(); code != 0 {
		t.Errorf("exit code %d", code)
	}
}

// Without this, the test above could pass with an opa that verifies nothing.
func TestStockOPARefusesAnotherKey(t *testing.T) {
	server := harness.StartServer(t, harness.Path(t, "rego"))
	opa := startOPA(t, server.URL, server.Token(t, "opa", "reader"), harness.NewKeys(t).Public)
	opa.AwaitLog(t, "failed to verify")
	opa.Await(t, "opa to answer", func() error {
		_, err := harness.Request(http.MethodGet, opa.url+"/health", "", "")
		return err
	})
	if answer, err := harness.Request(http.MethodGet, opa.url+"/v1/policies", "", ""); err != nil || strings.Contains(string(answer), "remit") {
		t.Errorf("opa holds %.200s (%v)", answer, err)
	}
}

// follower is a server with the two evaluators that follow it.
type follower struct {
	server           *harness.Server
	opa              *stockOPA
	token, manifests string
}

type finding struct {
	Rule, Level, Message, Fix, Field string
	Object                           struct{ Kind, Namespace, Name string }
}

func (f finding) String() string {
	object := bundles.ObjectRef{Kind: f.Object.Kind, Namespace: f.Object.Namespace, Name: f.Object.Name}
	return fmt.Sprint(f.Level, " ", f.Rule, " ", object, " ", f.Field)
}

// bothFind checks remit's findings against want, and opa's against remit's, word for word.
func (f follower) bothFind(t *testing.T, want []string) {
	t.Helper()
	args := append([]string{"check", f.manifests, "--format", "json"}, f.server.Source()...)
	var checked struct{ Findings []finding }
	decodeJSON(t, []byte(harness.Remit(t, args...).With("REMIT_TOKEN="+f.token).Expect(t, 1).Stdout), &checked)

	var fromOPA []finding
	for _, object := range objectsIn(t, f.manifests) {
		fromOPA = append(fromOPA, f.opa.violations(t, "cluster", `{"review": {"object": `+encodeJSON(t, object)+`}}`)...)
	}
	byName := func(a, b finding) int { return strings.Compare(a.String(), b.String()) }
	slices.SortFunc(checked.Findings, byName)
	slices.SortFunc(fromOPA, byName)

	var got []string
	for _, found := range checked.Findings {
		got = append(got, found.String())
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("remit check (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(checked.Findings, fromOPA); diff != "" {
		t.Errorf("findings (-remit +opa):\n%s", diff)
	}
}

func (f follower) get(t *testing.T, path string) string {
	t.Helper()
	answer, err := harness.Request(http.MethodGet, f.server.URL+path, f.token, "")
	if err != nil {
		t.Fatal(err)
	}
	return string(answer)
}

func (f follower) awaitMetric(t *testing.T, line string) {
	t.Helper()
	f.server.Await(t, "the metric "+line, func() error {
		if !slices.Contains(strings.Split(f.get(t, "/metrics"), "\n"), line) {
			return errors.New("it has another value")
		}
		return nil
	})
}

// awaitRefusal waits for a commit's failure to show in the API, the log and a metric.
func (f follower) awaitRefusal(t *testing.T, commit string) {
	t.Helper()
	var list api.BuildList
	f.server.Await(t, "the build of "+commit, func() error {
		if decodeJSON(t, []byte(f.get(t, api.BuildsPath)), &list); list.Builds[0].Commit != commit {
			return fmt.Errorf("the newest is of %s", list.Builds[0].Commit)
		}
		return nil
	})
	build := list.Builds[0]
	if build.Outcome != api.BuildFailed || len(build.Problems) != 1 ||
		build.Problems[0].Check != "requester-identity" || build.Problems[0].Line != 7 {
		t.Errorf("the build is %+v", build)
	}
	f.server.AwaitLog(t, "requester-identity")
	f.awaitMetric(t, "remit_build_failing 1")
}
