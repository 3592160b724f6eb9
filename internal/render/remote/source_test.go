package remote

import (
	"errors"
	"strings"
	"testing"

	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/test/remotetest"
)

func wantContent(t *testing.T, files *Files, err error, want string, pinned bool) {
	t.Helper()
	if err != nil {
		t.Errorf("want %q, but got the error %v", want, err)
		return
	}
	if got, err := tree.Read(files, "apps/which"); err != nil || string(got) != want || files.Pinned != pinned {
		t.Errorf("got %q, pinned %v, and the error %v; want %q, pinned %v", got, files.Pinned, err, want, pinned)
	}
}

func which(text string) map[string]string { return map[string]string{"apps/which": text} }

func TestGitRefs(t *testing.T) {
	site := remotetest.Start(t, true)
	repo := site.AddRepo(t, "apps")
	first := repo.Commit(t, which("1.0"))
	repo.Git(t, "tag", "--annotate", "--message=Release", "v1.0.0")
	repo.Git(t, "branch", "both")
	repo.Commit(t, which("1.1"))
	repo.Git(t, "tag", "v1.1.0")
	repo.Git(t, "tag", "both")
	repo.Commit(t, which("tip"))

	t.Setenv("REMIT_CREDENTIALS", site.Host+"=someone:wrong-password")
	_, err := fetcherFor(t, site).Source(t.Context(), Source{URL: repo.URL})
	wantFailure(t, err, "401", site.Host+"=USER:PASSWORD")

	t.Setenv("REMIT_CREDENTIALS", site.Credentials())
	f := fetcherFor(t, site)
	for ref, want := range map[string]string{
		"": "tip", "refs/heads/both": "1.0", "both": "1.1", "v1.0.0": "1.0", Semver + "<1.1": "1.0", "1.*": "1.1", first: "1.0",
	} {
		files, err := f.Source(t.Context(), Source{URL: repo.URL, Ref: ref})
		wantContent(t, files, err, want, ref == first)
	}
	for _, ref := range []string{"refs/heads/v1.0.0", "--upload-pack=true", Semver + ">2"} {
		_, err := f.Source(t.Context(), Source{URL: repo.URL, Ref: ref})
		wantFailure(t, err, "no such branch or tag", "")
	}
}

func TestGitFollowsNoRedirect(t *testing.T) {
	site := remotetest.Start(t, false)
	_, _, _, err := fetcherFor(t, site).Base(t.Context(), site.URL+"/moved/repo//base?ref=v1")
	wantFailure(t, err, "307", "render.mirrors")
	if sent := atCDN(site); len(sent) > 0 {
		t.Errorf("the CDN was sent %v", sent)
	}
}

func TestOtherRefsOfTheRepositoryItself(t *testing.T) {
	site := remotetest.Start(t, true)
	origin, clone := site.AddRepo(t, "fleet"), site.AddRepo(t, "clone")
	origin.Commit(t, which("at the origin"))
	origin.Git(t, "branch", "release")
	origin.Git(t, "branch", "new")
	clone.Git(t, "update-ref", "refs/remotes/origin/release", clone.Commit(t, which("as last fetched")))
	clone.Git(t, "branch", "release", clone.Commit(t, which("never pushed")))
	release := Source{URL: origin.URL, Ref: "refs/heads/release"}

	if _, err := new(Fetcher).Own(t.Context(), release, clone.Dir, gitrepo.Remote{}); !errors.As(err, new(*UnlistedError)) {
		t.Errorf("got %v for a repository that is not listed", err)
	}
	files, err := fetcherFor(t, site).Own(t.Context(), release, clone.Dir, gitrepo.Remote{})
	wantContent(t, files, err, "as last fetched", false)
	if sent := site.Requests(); len(sent) > 0 {
		t.Errorf("the origin was sent %v", sent)
	}

	withUser := strings.Replace(origin.URL, "//", "//"+remotetest.User+"@", 1)
	files, err = fetcherFor(t, site).Own(t.Context(), release, clone.Dir, gitrepo.Remote{URL: withUser, Token: remotetest.Password})
	wantContent(t, files, err, "at the origin", false)

	t.Setenv("REMIT_CREDENTIALS", site.Credentials())
	files, err = fetcherFor(t, site).Own(t.Context(), Source{URL: origin.URL, Ref: "new"}, clone.Dir, gitrepo.Remote{})
	wantContent(t, files, err, "at the origin", false)
}

func TestWhichSpellingOfAGitURLIsFetched(t *testing.T) {
	listed := []string{"https://git.example.test/acme", "ssh://git@keys.example.test/acme", "git://old.example.test"}
	for address, want := range map[string]string{
		"git@git.example.test:acme/apps.git":            "https://git.example.test/acme/apps.git",
		"https://user:secret@git.example.test/acme/app": "https://git.example.test/acme/app",
		"git@keys.example.test:acme/apps":               "ssh://git@keys.example.test/acme/apps",
		"ssh://git@git.example.test:2222/acme/apps":     "unlisted ssh://git@git.example.test:2222/acme/apps",
		"ssh://git@git.example.test/other/apps.git":     "unlisted https://git.example.test/other/apps",
		"https://git.example.test/acme/../other":        "unlisted https://git.example.test/acme/../other",
		"http://git.example.test/acme/apps":             "unlisted http://git.example.test/acme/apps",
		"git://old.example.test/apps":                   "unlisted git://old.example.test/apps",
		"/srv/apps":                                     "unlisted /srv/apps",
	} {
		got, err := listedGit(listed, address, SourcesSetting)
		if unlisted, ok := errors.AsType[*UnlistedError](err); ok {
			got = "unlisted " + unlisted.URL
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func TestArtifacts(t *testing.T) {
	site := remotetest.Start(t, true)
	t.Setenv("REMIT_CREDENTIALS", site.Credentials())
	add := func(tag string, files map[string]string) string {
		return site.AddArtifact("fleet", tag, remotetest.FluxLayer, remotetest.Archive(files))
	}
	digest := add("1.0.0", which("1.0"))
	add("1.1.0", map[string]string{"./apps/which": "1.1"})
	add("latest", which("tip"))
	add("escapes", map[string]string{"../outside": ""})
	add("clashes", map[string]string{"a": "", "a/b": ""})
	f := fetcherFor(t, site)
	for ref, want := range map[string]string{"": "tip", "1.0.0": "1.0", Semver + "1.x": "1.1", digest: "1.0"} {
		files, err := f.Source(t.Context(), Source{URL: site.OCI + "/fleet", Ref: ref})
		wantContent(t, files, err, want, ref == digest)
	}
	for source, reason := range map[Source]string{
		{Ref: "escapes"}: "leads out of it", {Ref: "clashes"}: "both a file and a folder", {Ref: "absent"}: "404", {Layer: "other"}: "no layer",
	} {
		source.URL = site.OCI + "/fleet"
		_, err := f.Source(t.Context(), source)
		wantFailure(t, err, reason, "")
	}
	wantAnonymous(t, atCDN(site))
}
