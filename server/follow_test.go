package server

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/test/harness"
)

func TestABrokenPolicyLeavesTheLastReleaseServed(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ name, file, content, want string }{
		{"syntax", "cluster/marker/rule.rego", "package remit.cluster.marker\nx if )", `"check":"compile"`},
		{
			"identity", "cluster/marker/rule.rego",
			strings.Replace(releasetest.Rule("bad"), "object.kind", "userInfo.username", 1), `"check":"requester-identity"`,
		},
		{"failed test", "cluster/marker/rule_test.rego", "package remit.cluster.marker_test\n\ntest_it if false\n", `"check":"test"`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			dir := policyDir(t, "good")
			r := startFollowing(t, Config{Policy: dir})
			if got := r.serving("stable"); got != "good" {
				t.Fatalf("the first request did not wait for the first build: %s", got)
			}
			harness.WriteFile(t, filepath.Join(dir, tc.file), tc.content)
			r.awaitPage("/api/v1/builds", tc.want)
			r.awaitPage("/metrics", "remit_build_failing 1")
			r.awaitLog("at=" + tc.file)
			if got := r.serving("stable"); got != "good" {
				t.Errorf("serving %s", got)
			}

			check(t, os.Remove(filepath.Join(dir, tc.file)))
			writeMarker(t, dir, "mended")
			r.awaitServing("stable", "mended")
			r.awaitPage("/metrics", "remit_build_failing 0")
		})
	}
}

func TestAnEmptiedDirectoryIsNotPublished(t *testing.T) {
	t.Parallel()
	dir := policyDir(t, "good")
	r := startFollowing(t, Config{Policy: dir})
	r.awaitServing("stable", "good")
	check(t, os.RemoveAll(filepath.Join(dir, "cluster")))
	r.awaitPage("/api/v1/builds", "has no cluster/")
	check(t, os.Remove(dir))
	r.awaitPage("/api/v1/builds", "no such file")
	if got := r.serving("stable"); got != "good" {
		t.Errorf("serving %s", got)
	}
}

func TestNotReadyUntilABuildSucceeds(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := startFollowing(t, Config{Policy: dir})
	if got := r.serving("stable"); !strings.Contains(got, "404") || r.request(http.MethodGet, "/readyz", "").status != http.StatusServiceUnavailable {
		t.Errorf("with nothing built it is ready, or serves %s", got)
	}
	writeMarker(t, dir, "good")
	r.awaitPage("/readyz", "ok")
}

func TestAMountedConfigMapIsFollowedThroughItsLinks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	mount := func(marker string) {
		writeMarker(t, filepath.Join(dir, ".."+marker), marker)
		check(t, os.Symlink(".."+marker, filepath.Join(dir, "..next")))
		check(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
	}
	mount("first")
	check(t, os.Symlink("..data/cluster", filepath.Join(dir, "cluster")))
	r := startFollowing(t, Config{Policy: dir})
	r.awaitServing("stable", "first")
	mount("second")
	r.awaitServing("stable", "second")
}

func TestARestartRepublishesOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	dir := policyDir(t, "first")
	r := startFollowing(t, Config{Policy: dir})
	r.awaitServing("stable", "first")
	r = r.restart()
	r.awaitLog("the policy is unchanged")
	if got := r.releases(); len(got) != 1 {
		t.Errorf("after a restart there are %d releases", len(got))
	}

	r.stop()
	r.key = releasetest.NewKey(t)
	r.config.KeyFile = r.key.PrivateFile
	r = r.restart()
	r.awaitServing("stable", "first") // Under the new key.
}

func TestSequencesGrowAfterTheDatabaseIsLost(t *testing.T) {
	t.Parallel()
	r := startFollowing(t, Config{Policy: policyDir(t, "good")})
	r.awaitServing("stable", "good")
	before := r.releases()[0]
	r.stop()
	r.config.Storage = newStorage(t)
	r = r.restart()
	r.awaitServing("stable", "good")
	if after := r.releases()[0]; after.Sequence <= before.Sequence || after.Revisions != before.Revisions {
		t.Errorf("before %+v, after %+v", before, after)
	}
}

func TestFollowsASubFolderOfAGitBranch(t *testing.T) {
	t.Parallel()
	repo := harness.NewRepo(t)
	repo.Write(t, "policy/"+releasetest.RuleFile, releasetest.Rule("on main"))
	repo.Push(t, "Start")
	repo.Git(t, "switch", "-c", "live")
	repo.Write(t, "policy/"+releasetest.RuleFile, releasetest.Rule("first"))
	first := repo.Push(t, "First")
	r := startFollowing(t, Config{Policy: repo.URL, Ref: "live", Subdir: "./policy/"})
	r.awaitServing("stable", "first")

	repo.Write(t, "README.md", "Not policy.")
	r.awaitPage("/api/v1/builds", repo.Push(t, "Explain")+`","outcome":"unchanged"`)
	if got := r.releases(); len(got) != 1 || got[0].Commit != first {
		t.Errorf("releases: %+v, want one from %s", got, first)
	}

	origin := strings.TrimPrefix(repo.URL, "file://")
	check(t, os.Rename(origin, origin+".away"))
	r.awaitPage("/metrics", "remit_build_failing 1")
	check(t, os.Rename(origin+".away", origin))
	r.awaitPage("/metrics", "remit_build_failing 0")

	repo.Write(t, "policy/"+releasetest.RuleFile, releasetest.Rule("second"))
	repo.Push(t, "Second")
	r.awaitServing("stable", "second")
}

func TestTwoServersCannotShareADataDirectory(t *testing.T) {
	t.Parallel()
	r := startForUploads(t, Config{})
	if _, err := Open(t.Context(), r.config); err == nil || !strings.Contains(err.Error(), "another remit serve") {
		t.Errorf("Open = %v", err)
	}
}

func TestCredentialsInThePolicysURLAreShownNowhere(t *testing.T) {
	t.Parallel()
	forge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "no access to "+r.URL.String(), http.StatusForbidden)
	}))
	t.Cleanup(forge.Close)
	const secret = "s3cr3tXY"
	host := strings.TrimPrefix(forge.URL, "http://")
	for _, address := range []string{
		"http://" + host + "/policy.git?private_token=" + secret,
		"HTTP://bot:" + secret + "@" + host + "/policy.git",
		"http://bot:a%2F" + secret + "@" + host + "/policy.git#" + secret,
		"http://" + secret + "@" + host + "/policy.git",
	} {
		r := startFollowing(t, Config{Policy: address})
		r.awaitPage("/api/v1/builds", "403")
		r.awaitLog("build failed")
		shown := r.logs.String()
		for _, path := range []string{"/api/v1/builds", "/", "/releases"} {
			shown += r.request(http.MethodGet, path, "").body
		}
		if strings.Contains(shown, secret) || !strings.Contains(shown, host+"/policy.git") {
			t.Errorf("%s is shown as %s", address, shown)
		}
		r.stop()
	}
}
