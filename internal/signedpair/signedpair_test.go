package signedpair_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/internal/signedpair"
)

func sign(t *testing.T, pair signedpair.Pair, key releasetest.Key, release bundles.Release) api.Archives {
	t.Helper()
	archives, err := pair.Sign(key.SigningKey, release)
	releasetest.Check(t, err)
	return archives
}

func TestBundlesAreAcceptedOnlyAsOneRelease(t *testing.T) {
	key, second, content := releasetest.NewKey(t), releasetest.NewKey(t), releasetest.Content(t, "a")
	trust, err := bundles.ParseTrust(key.PublicPEM, second.PublicPEM)
	releasetest.Check(t, err)
	release := bundles.Release{Channel: "stable", Sequence: 7, Commit: "abc"}
	good := sign(t, content, key, release)
	if pair, err := signedpair.Open(good, trust, ""); err != nil || pair.Revisions() != content.Revisions() {
		t.Fatalf("a whole release was not opened as it was signed: %v", err)
	}
	for _, tc := range []struct {
		name  string
		forge []byte
		want  string
	}{
		{"the channels differ", sign(t, content, key, bundles.Release{Channel: "canary", Sequence: 7, Commit: "abc"}).Forge, "cluster is stable/7, forge is canary/7"},
		{"the sequences differ", sign(t, content, key, bundles.Release{Channel: "stable", Sequence: 8, Commit: "abc"}).Forge, "cluster is stable/7, forge is stable/8"},
		{"the commits differ", sign(t, content, key, bundles.Release{Channel: "stable", Sequence: 7, Commit: "def"}).Forge, `cluster has the commit "abc", forge has "def"`},
		{"two trusted keys signed one each", sign(t, content, second, release).Forge, "cluster is signed by the key "},
		{"the cluster bundle is given twice", good.Cluster, "forge.tar.gz: "},
	} {
		pair, err := signedpair.Open(api.Archives{Cluster: good.Cluster, Forge: tc.forge}, trust, "")
		if pair != (signedpair.Pair{}) || err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q and neither bundle", tc.name, err, tc.want)
		}
	}
}

func TestAReleaseMustBeTheOneThatWasAskedFor(t *testing.T) {
	key := releasetest.NewKey(t)
	archives := key.Release(t, "a", "stable", 7)
	for id, want := range map[api.ReleaseID]string{
		{Channel: "stable", Sequence: 7}: "",
		{Channel: "stable", Sequence: 6}: "release stable/6 holds bundles that were signed with sequence 7",
		{Channel: "stable", Sequence: 8}: "release stable/8 holds bundles that were signed with sequence 7",
		{Channel: "canary", Sequence: 7}: "channel",
	} {
		if _, err := signedpair.OpenRelease(archives, key.Trust(), id); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", id, err, want)
		}
	}
}

func TestAReleaseIsHeldOnlyIfAGateLosesAllItsRules(t *testing.T) {
	const forgeRule = "# METADATA\n# title: T\n# custom: {id: ask, fix: Ask.}\npackage remit.forge.ask\n\nviolation contains {\"msg\": \"no\"} if false\n"
	policy := func(settings string, gates ...bundles.Gate) signedpair.Pair {
		rules := map[bundles.Gate]string{bundles.GateCluster: releasetest.Rule("a"), bundles.GateForge: forgeRule}
		files := fstest.MapFS{"remit.yaml": {Data: []byte(settings)}}
		for _, gate := range gates {
			files[string(gate)+"/rule.rego"] = &fstest.MapFile{Data: []byte(rules[gate])}
		}
		return releasetest.Compile(t, files)
	}
	const cluster, forge = bundles.GateCluster, bundles.GateForge
	key, release := releasetest.NewKey(t), bundles.Release{Sequence: 1}
	both, allOff := sign(t, policy("", cluster, forge), key, release), policy("rules: {marker: {enforcement: 'off'}}", cluster, forge)
	for _, tc := range []struct {
		name    string
		earlier api.Archives
		next    signedpair.Pair
		held    bundles.Gate
	}{
		{"the forge rules are gone", both, policy("", cluster), forge},
		{"the cluster rules are gone", both, policy("", forge), cluster},
		{"the loss is meant", both, policy("emptyGates: [forge]", cluster), ""},
		{"only one of two losses is meant", both, policy("emptyGates: [cluster]"), forge},
		{"the gate never had rules", sign(t, policy("", cluster), key, release), policy("", cluster), ""},
		{"a rule that is now off still counts", both, allOff, ""},
		{"so does one that was off", sign(t, allOff, key, release), policy("", forge), cluster},
		{"a damaged release can be replaced", api.Archives{Cluster: []byte("not gzip"), Forge: both.Forge[:20]}, policy(""), ""},
	} {
		err := tc.next.CheckReplaces(func() (api.Archives, error) { return tc.earlier, nil })
		emptied, held := errors.AsType[*signedpair.EmptiedError](err)
		explained := held && *emptied == signedpair.EmptiedError{Gate: tc.held, Rules: 1} && strings.Contains(diag.Hint(err), "emptyGates: ["+string(tc.held)+"]")
		if tc.held == "" && err != nil || tc.held != "" && !explained {
			t.Errorf("%s: got %v with the hint %q, want a hold for %q", tc.name, err, diag.Hint(err), tc.held)
		}
	}
}

func TestAnEarlierReleaseThatCannotBeReadIsNoPass(t *testing.T) {
	away := errors.New("the database is away")
	if err := releasetest.Content(t, "a").CheckReplaces(func() (api.Archives, error) { return api.Archives{}, away }); !errors.Is(err, away) {
		t.Errorf("got %v, want %v", err, away)
	}
}

func TestAFolderMustHoldBothArchives(t *testing.T) {
	for _, missing := range []string{"cluster.tar.gz", "forge.tar.gz"} {
		dir := filepath.Join(t.TempDir(), "new", "out")
		releasetest.Check(t, signedpair.WriteDir(dir, api.Archives{Cluster: []byte("c"), Forge: []byte("f")}))
		if got, err := signedpair.ReadDir(dir); err != nil || string(got.Cluster) != "c" || string(got.Forge) != "f" {
			t.Fatalf("read back %q, %v", got, err)
		}
		releasetest.Check(t, os.Remove(filepath.Join(dir, missing)))
		if _, err := signedpair.ReadDir(dir); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), missing) || !strings.Contains(diag.Hint(err), "remit build --out") {
			t.Errorf("without %s: got %v with the hint %q", missing, err, diag.Hint(err))
		}
	}
}
