package server

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/internal/signedpair"
	"github.com/remit/remit/test/harness"
)

const forgeRule = `# METADATA
# title: Nobody merges
# custom:
#   id: nobody
#   fix: Wait.
package remit.forge.nobody

violation contains {"msg": "no"} if input.pr.author
`

func TestABuildThatEmptiesAGateIsHeldUntilThePolicySaysSo(t *testing.T) {
	t.Parallel()
	dir := policyDir(t, "both gates")
	harness.WriteFile(t, filepath.Join(dir, "forge/nobody/rule.rego"), forgeRule)
	r := startFollowing(t, Config{Policy: dir})
	r.awaitServing("stable", "both gates")

	// The server can then no longer verify the release that it compares with.
	r.stop()
	r.key = releasetest.NewKey(t)
	r.config.KeyFile = r.key.PrivateFile
	check(t, os.RemoveAll(filepath.Join(dir, "forge")))
	writeMarker(t, dir, "one gate")
	r = r.restart()
	r.awaitPage("/api/v1/builds", `it has no forge rule, where the one that it would replace has 1; if that is meant, add \"emptyGates: [forge]\"`)
	r.awaitPage("/metrics", "remit_build_failing 1")
	if got := r.releases(); len(got) != 1 {
		t.Errorf("there are %d releases", len(got))
	}

	harness.WriteFile(t, filepath.Join(dir, "remit.yaml"), "emptyGates: [forge]\n")
	r.awaitServing("stable", "one gate")
	check(t, os.RemoveAll(filepath.Join(dir, "cluster")))
	r.awaitPage("/api/v1/builds", "it has no cluster rule")
}

func TestAnUploadThatEmptiesAGateIsRefusedUnlessItSaysSo(t *testing.T) {
	t.Parallel()
	r := startForUploads(t, Config{AnonymousRead: true})
	token := r.token("ci", api.RolePublisher)
	r.upload(token, "good", "stable", 1)
	publish := func(settings, channel string) error {
		policy, report := bundles.Compile(fstest.MapFS{"remit.yaml": {Data: []byte(settings)}})
		if policy == nil {
			t.Fatal(report.Problems)
		}
		archives, err := signedpair.Of(policy).Sign(r.key.SigningKey, bundles.Release{Channel: channel, Sequence: 2})
		check(t, err)
		_, err = r.api(token).Publish(t.Context(), api.Upload{Archives: archives})
		return err
	}
	err := publish("emptyGates: [forge]", "stable")
	if api.Status(err) != http.StatusUnprocessableEntity || !strings.Contains(err.Error(), "no cluster rule") || r.serving("stable") != "good" {
		t.Errorf("Publish = %v", err)
	}
	check(t, publish("", "new-channel"))
	check(t, publish("emptyGates: [cluster]", "stable"))
}
