package remote

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/test/remotetest"
)

var webChart = remotetest.Archive(map[string]string{"web/Chart.yaml": "name: web\nversion: 1.2.0\n"})

// fetcherFor lists the site, and takes its CDN, which it does not list, for a public host.
func fetcherFor(t *testing.T, site *remotetest.Site) *Fetcher {
	f := &Fetcher{
		Charts: []string{site.URL + "/charts", site.URL + "/moved", site.OCI + "/charts"}, Bases: []string{site.URL + "/git", site.URL + "/moved"},
		Sources:  []string{site.URL + "/git", site.OCI + "/fleet"},
		isPublic: func(to netip.AddrPort) bool { return "http://"+to.String() == site.CDN },
	}
	t.Cleanup(func() {
		if err := f.Close(); err != nil {
			t.Error(err)
		}
	})
	return f
}

func chartSite(t *testing.T, private bool) (*remotetest.Site, map[string]ChartRef) {
	site := remotetest.Start(t, private)
	site.AddChart("web", "1.2.0", webChart)
	return site, map[string]ChartRef{
		"repository": {Repository: site.URL + "/charts", Name: "web", Version: "1.x"},
		"registry":   {Repository: site.OCI + "/charts", Name: "web", Version: "1.x"},
	}
}

func wantChart(t *testing.T, f *Fetcher, ref ChartRef) {
	t.Helper()
	if got, err := f.Chart(t.Context(), ref); err != nil || !bytes.Equal(got, webChart) {
		t.Errorf("%s: got %d bytes and the error %v", ref, len(got), err)
	}
}

// wantFailure also holds every error to showing no secret.
func wantFailure(t *testing.T, err error, reason, hint string) {
	t.Helper()
	failed, ok := errors.AsType[*FetchError](err)
	if !ok || !strings.Contains(failed.Reason, reason) || !strings.Contains(failed.Hint, hint) {
		t.Fatalf("got %#v, want the reason %q and the hint %q", err, reason, hint)
	}
	for _, secret := range []string{remotetest.Password, remotetest.Token, "wrong-password", "signed-link-secret"} {
		if strings.Contains(fmt.Sprintf("%#v", failed), secret) {
			t.Errorf("%#v shows %s", failed, secret)
		}
	}
}

func atCDN(site *remotetest.Site) []remotetest.Request {
	return slices.DeleteFunc(site.Requests(), func(r remotetest.Request) bool { return !r.AtCDN })
}

func wantAnonymous(t *testing.T, requests []remotetest.Request) {
	t.Helper()
	if len(requests) == 0 || slices.ContainsFunc(requests, func(r remotetest.Request) bool { return r.Authorization != "" }) {
		t.Errorf("want some requests, all without credentials, but got %v", requests)
	}
}

func dockerConfig(site *remotetest.Site) string {
	login := base64.StdEncoding.EncodeToString([]byte(remotetest.User + ":" + remotetest.Password))
	return fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, site.Host, login)
}

func TestCredentialsOpenTheirHostAndStayThere(t *testing.T) {
	write := func(t *testing.T, variable, name, text string) {
		remotetest.WriteFiles(t, os.Getenv(variable), map[string]string{name: text})
	}
	for _, tc := range []struct {
		name, opens string
		give        func(*testing.T, *remotetest.Site)
	}{
		{"variable", "repository registry", func(t *testing.T, s *remotetest.Site) {
			t.Setenv("REMIT_CREDENTIALS", "other.example.test=token\nunset.example.test=\n"+s.Credentials())
		}},
		{"file saved on Windows", "repository registry", func(t *testing.T, s *remotetest.Site) {
			write(t, "DOCKER_CONFIG", "credentials", "\ufeff# Charts\r\n\r\n"+s.Credentials()+"\r\n")
			t.Setenv("REMIT_CREDENTIALS_FILE", filepath.Join(os.Getenv("DOCKER_CONFIG"), "credentials"))
		}},
		{"docker login", "registry", func(t *testing.T, s *remotetest.Site) { write(t, "DOCKER_CONFIG", "config.json", dockerConfig(s)) }},
		{"helm registry login", "registry", func(t *testing.T, s *remotetest.Site) {
			write(t, "HELM_CONFIG_HOME", "registry/config.json", dockerConfig(s))
		}},
		{"helm repo add", "repository", func(t *testing.T, s *remotetest.Site) {
			write(t, "HELM_CONFIG_HOME", "repositories.yaml", fmt.Sprintf(
				"repositories:\n- {url: %s/other, username: x, password: y}\n- {url: %[1]s/charts/, username: %s, password: %q}\n", s.URL, remotetest.User, remotetest.Password))
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			site, refs := chartSite(t, true)
			tc.give(t, site)
			for _, kind := range strings.Fields(tc.opens) {
				wantChart(t, fetcherFor(t, site), refs[kind])
			}
			wantAnonymous(t, atCDN(site))
		})
	}
}

func TestARefusalNamesTheHostAndShowsNoSecret(t *testing.T) {
	site, refs := chartSite(t, true)
	for _, given := range []string{"", site.Host + "=someone:wrong-password", strings.TrimPrefix(site.CDN, "http://") + "=" + remotetest.User + ":" + remotetest.Password} {
		t.Setenv("REMIT_CREDENTIALS", given)
		for _, ref := range refs {
			_, err := fetcherFor(t, site).Chart(t.Context(), ref)
			wantFailure(t, err, "401 Unauthorized", site.Host+"=USER:PASSWORD in REMIT_CREDENTIALS")
		}
	}
	t.Setenv("REMIT_CREDENTIALS", site.Credentials()+"\nwrong-password")
	_, err := fetcherFor(t, site).Chart(t.Context(), refs["registry"])
	wantFailure(t, err, "line 2 of REMIT_CREDENTIALS", "HOST=USER:PASSWORD")
}

func TestTheRepositoryGivesNoCredentials(t *testing.T) {
	site, refs := chartSite(t, true)
	repository := t.TempDir()
	remotetest.WriteFiles(t, repository, map[string]string{".docker/config.json": dockerConfig(site), "credentials": site.Credentials()})
	fetch := func(ref ChartRef) error {
		f := fetcherFor(t, site)
		f.Untrusted = repository
		_, err := f.Chart(t.Context(), ref)
		return err
	}
	t.Setenv("DOCKER_CONFIG", filepath.Join(repository, ".docker"))
	wantFailure(t, fetch(refs["registry"]), "401", "lies in the repository being rendered")

	inURL := refs["repository"]
	inURL.Repository = "http://someone:wrong-password@" + site.Host + "/charts"
	wantFailure(t, fetch(inURL), "401", "REMIT_CREDENTIALS")

	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(filepath.Join(repository, "credentials"), link); err != nil {
		t.Fatal(err)
	}
	t.Setenv("REMIT_CREDENTIALS_FILE", link)
	wantFailure(t, fetch(refs["repository"]), "lies in the repository being rendered", "outside the checkout")
	wantAnonymous(t, site.Requests())
}

func TestCredentialsGoOverPlainHTTPOnlyIfAsked(t *testing.T) {
	remotetest.Isolate(t)
	t.Setenv("REMIT_CREDENTIALS", "Secure.example.test=token\nhttp://plain.example.test:8080=user:pass:word")
	for address, want := range map[string]string{
		"https://secure.example.test/x": "x-access-token token", "http://secure.example.test/x": " ",
		"https://secure.example.test:8443": " ", "https://sub.secure.example.test": " ",
		"http://plain.example.test:8080/x": "user pass:word", "http://plain.example.test": " ",
	} {
		u, _ := parse(address)
		if got, err := new(Fetcher).given(u); err != nil || got.Username+" "+got.Password != want {
			t.Errorf("%s gets %v and the error %v, want %q", address, got, err, want)
		}
	}
}

func TestABrokenDockerConfigurationHidesNoPublicChart(t *testing.T) {
	site, refs := chartSite(t, false)
	remotetest.WriteFiles(t, os.Getenv("DOCKER_CONFIG"), map[string]string{"config.json": `{"credsStore": "not-installed"}`})
	wantChart(t, fetcherFor(t, site), refs["registry"])
}

func TestATokenServerElsewhereGetsCredentialsOnlyIfListed(t *testing.T) {
	site, refs := chartSite(t, true)
	site.Realm = site.CDN + "/token"
	t.Setenv("REMIT_CREDENTIALS", site.Credentials())
	_, err := fetcherFor(t, site).Chart(t.Context(), refs["registry"])
	wantFailure(t, err, "401", "add "+site.Realm+" to render.chartRepositories")
	wantAnonymous(t, atCDN(site))

	f := fetcherFor(t, site)
	f.Charts = append(f.Charts, site.Realm)
	wantChart(t, f, refs["registry"])
}

func TestOnlyADigestLeadsToAnUnlistedHost(t *testing.T) {
	site, _ := chartSite(t, true)
	t.Setenv("REMIT_CREDENTIALS", site.Credentials())
	release := site.CDN + "/" + remotetest.Digest(webChart)
	site.AddIndexEntry("released", "1.0.0", release, remotetest.Digest(webChart))
	site.AddIndexEntry("unproven", "1.0.0", release, "")
	f := fetcherFor(t, site)

	_, unproven := f.Chart(t.Context(), ChartRef{Repository: site.URL + "/charts", Name: "unproven"})
	_, movedIndex := f.Chart(t.Context(), ChartRef{Repository: site.URL + "/moved", Name: "web"})
	_, movedFile := f.File(t.Context(), site.URL+"/moved/install.yaml")
	for _, err := range []error{unproven, movedIndex, movedFile} {
		if unlisted, ok := errors.AsType[*UnlistedError](err); !ok || unlisted.URL != site.CDN {
			t.Errorf("got %v, want the CDN named as unlisted", err)
		}
	}
	if sent := atCDN(site); len(sent) > 0 {
		t.Fatalf("the CDN was sent %v", sent)
	}
	wantChart(t, f, ChartRef{Repository: site.URL + "/charts", Name: "released"})
	wantAnonymous(t, atCDN(site))
}

func TestContentMustMatchItsDigest(t *testing.T) {
	site, refs := chartSite(t, false)
	site.Replace(remotetest.Digest(webChart), bytes.Repeat([]byte("x"), len(webChart)))
	for _, ref := range refs {
		f := fetcherFor(t, site)
		f.CacheDir = t.TempDir()
		_, err := f.Chart(t.Context(), ref)
		wantFailure(t, err, "digest", "")
		if kept, _ := filepath.Glob(f.CacheDir + "/*/*"); len(kept) > 0 {
			t.Errorf("the cache keeps %v", kept)
		}
	}
}

func TestAPrivateAddressIsReachedOnlyIfItsHostIsListed(t *testing.T) {
	site, refs := chartSite(t, false)
	for _, ref := range refs {
		f := fetcherFor(t, site)
		f.isPublic = nil // The CDN is on loopback, and now counts as what it is.
		_, err := f.Chart(t.Context(), ref)
		wantFailure(t, err, "private address", "list it in remit.yaml")
	}
	if sent := atCDN(site); len(sent) > 0 {
		t.Fatalf("the CDN was sent %v", sent)
	}
	for _, ref := range refs {
		f := fetcherFor(t, site)
		f.isPublic, f.Charts = nil, append(f.Charts, site.CDN)
		wantChart(t, f, ref)
	}
}

// Nothing is contacted: this is the function that decides.
func TestIsPublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "203.0.113.7 172.32.0.1 2001:db8::1 ::ffff:203.0.113.7 64:ff9b::cb00:7107",
		false: "127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 0.1.2.3 224.0.0.1 255.255.255.255 " +
			":: ::1 fe80::1%eth0 fd00::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := isPublic(netip.MustParseAddr(address)); got != want {
				t.Errorf("isPublic(%s) = %v", address, got)
			}
		}
	}
}

func TestAMirrorStandsInForAListedHost(t *testing.T) {
	site, _ := chartSite(t, true)
	// The host that is stood in for is a server of this test too, so that it can say that nobody came.
	original := remotetest.Start(t, false)
	site.AddIndexEntry("absolute", "1.0.0", original.URL+"/stable/latest/"+remotetest.Digest(webChart), remotetest.Digest(webChart))
	repo := site.AddRepo(t, "apps")
	commit := repo.Commit(t, map[string]string{"a.yaml": "a"})
	t.Setenv("REMIT_CREDENTIALS", site.Credentials()+"\n"+original.Host+"=someone:wrong-password")
	t.Setenv("REMIT_MIRRORS", original.OCI+"/acme="+site.OCI+"/charts, "+original.URL+"/acme="+site.URL+"/git")

	f := fetcherFor(t, site)
	f.Charts, f.Sources = []string{original.URL + "/stable", original.OCI}, []string{original.URL + "/acme"}
	f.Mirrors = map[string]string{original.URL + "/stable/": site.URL + "/charts", original.OCI: site.OCI + "/elsewhere", original.URL + "/unlisted": site.URL + "/charts"}
	wantChart(t, f, ChartRef{Repository: original.URL + "/stable", Name: "web"})
	wantChart(t, f, ChartRef{Repository: original.URL + "/stable", Name: "absolute"})
	wantChart(t, f, ChartRef{Repository: original.OCI + "/acme/web", Tag: "1.2.0"})
	if files, err := f.Source(t.Context(), Source{URL: original.URL + "/acme/apps"}); err != nil || files.Revision != commit {
		t.Errorf("got %v and the error %v", files, err)
	}
	_, err := f.Chart(t.Context(), ChartRef{Repository: original.OCI + "/other", Name: "web", Version: "1.2.0"})
	wantFailure(t, err, "from its mirror at "+site.Host+": 404", "")
	if _, err := f.Chart(t.Context(), ChartRef{Repository: original.URL + "/unlisted", Name: "web"}); !errors.As(err, new(*UnlistedError)) {
		t.Errorf("a mirror made up for the list: %v", err)
	}
	if sent := original.Requests(); len(sent) > 0 {
		t.Errorf("the original host was sent %v", sent)
	}
}
