package server

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/remit/remit/test/harness"
)

func TestTheChildIsStoppedAtItsMemoryLimitAndTheServerGoesOn(t *testing.T) {
	t.Parallel()
	dir := policyDir(t, "good")
	r := startFollowing(t, Config{Policy: dir, BuildMemoryMiB: 300})
	r.awaitServing("stable", "good")
	hog := filepath.Join(dir, "cluster/marker/rule_test.rego")
	const head = "package remit.cluster.marker_test\n\ntest_it if {\n"

	// The evaluator stops this one itself.
	harness.WriteFile(t, hog, head+"s := sprintf(\"%1000000s\", [\"\"])\ncount(replace(s, \" \", s)) > 0\n}\n")
	r.awaitPage("/api/v1/builds", "would make over 128 MiB")

	harness.WriteFile(t, hog, head+"list := numbers.range(1, 100000)\ncount([array.reverse(list) | some _ in list]) > 0\n}\n")
	r.awaitPage("/api/v1/builds", "the build was stopped at its memory limit of 300 MiB; look for")
	r = r.restart()
	r.awaitLog("memory limit of 300 MiB")
	if got := r.serving("stable"); got != "good" {
		t.Errorf("serving %s", got)
	}
	check(t, os.Remove(hog))
	writeMarker(t, dir, "mended")
	r.awaitServing("stable", "mended")
}
