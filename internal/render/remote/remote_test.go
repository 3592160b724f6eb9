package remote

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/test/harness"
)

func TestListed(t *testing.T) {
	prefixes := []string{"https://git.example.com/acme", "git@git.example.com:acme/bases.git"}
	for address, want := range map[string]bool{
		"https://GIT.example.com/acme/web.git":  true,
		"ssh://git@git.example.com/acme/bases":  true,
		"https://git.example.com/acme-other":    false,
		"http://git.example.com/acme/web":       false,
		"https://git.example.com/acme/../other": false,
		"acme/web":                              false,
	} {
		if got := Listed(prefixes, address); got != want {
			t.Errorf("Listed(%s) = %v", address, got)
		}
	}
}

func TestSpellingsOfAURL(t *testing.T) {
	if ssh, web := RepositoryID("git@git.example.com:Acme/fleet.git"), RepositoryID("https://git.example.com/acme/fleet/"); ssh != web || web == "" {
		t.Errorf("one repository has the ids %q and %q", ssh, web)
	}
	if got := Display("https://ci:token@git.example.com/acme?key=secret"); got != "https://git.example.com/acme" {
		t.Errorf("Display gives %q", got)
	}
	if !IsURL("github.com/acme/bases") || IsURL("../base") || !IsFile("https://example.com/a.yaml") || IsFile("https://example.com/a//b.yaml") {
		t.Error("an entry of a kustomization is taken for the wrong thing")
	}
	for entry, want := range map[string]string{
		"github.com/acme/bases/web?ref=v1":           "https://github.com/acme/bases web v1",
		"git::https://example.com/a/b/c.git/web":     "https://example.com/a/b/c.git web HEAD",
		"https://example.com/acme/_git/bases/web/eu": "https://example.com/acme/_git/bases web/eu HEAD",
	} {
		if repo, dir, ref := splitBase(entry); repo+" "+dir+" "+ref != want {
			t.Errorf("%s splits into %s %s %s", entry, repo, dir, ref)
		}
	}
}

// serveChart serves one archive from a chart repository and from a registry. The other archives are not what the index says.
func serveChart(t *testing.T, archive string) (url string, pages map[string]string) {
	digest := "sha256:" + digestOf([]byte(archive))
	pages = map[string]string{
		"/index.yaml": fmt.Sprintf(`entries: {web: [{version: 1.2.0, digest: %q, urls: [web.tgz]},
			{version: 1.1.0, urls: [gone.tgz]}, {version: 2.0.0, digest: %q, urls: [web.tgz]}]}`, digest, digestOf(nil)),
		"/web.tgz":                      archive,
		"/v2/web/tags/list":             `{"tags": ["1.1.0", "1.2.0_build", "latest"]}`,
		"/v2/web/blobs/" + digest:       archive,
		"/v2/web/manifests/1.1.0":       `{"layers": []}`,
		"/v2/web/manifests/1.2.0_build": fmt.Sprintf(`{"layers": [{"mediaType": %q, "digest": %q, "size": %d}]}`, chartLayers[0], digest, len(archive)),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if page, exists := pages[r.URL.Path]; exists {
			fmt.Fprint(w, page)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, pages
}

func TestChart(t *testing.T) {
	repository, _ := serveChart(t, "the archive")
	registry := strings.Replace(repository, "http", "oci", 1)
	fetcher := &Fetcher{Charts: []string{repository, registry}}
	defer fetcher.Close()
	for _, tc := range []struct{ repository, version, want string }{
		{repository, "1.x", "the archive"},
		{repository, "1.1.0", "404 Not Found"},
		{repository, "2.0.0", "but was published as"},
		{repository, "3.0.0", "no such chart or version"},
		{registry, "1.x", "the archive"},
		{registry, "1.1.0", "holds no layer"},
		{registry, "3.0.0", "none of the registry's 3 tags"},
	} {
		data, err := fetcher.Chart(t.Context(), ChartRef{Repository: tc.repository, Name: "web", Version: tc.version})
		if got := fmt.Sprint(string(data), err); !strings.Contains(got, tc.want) {
			t.Errorf("%s at %s gives %q, want %q", tc.repository, tc.version, got, tc.want)
		}
	}
}

func TestAChartComesFromTheCacheTheSecondTime(t *testing.T) {
	repository, pages := serveChart(t, "the archive")
	cache := t.TempDir()
	for range 2 {
		fetcher := &Fetcher{Charts: []string{repository}, CacheDir: cache}
		if data, err := fetcher.Chart(t.Context(), ChartRef{Repository: repository, Name: "web", Version: "1.2.0"}); string(data) != "the archive" {
			t.Fatalf("got %q and %v", data, err)
		}
		delete(pages, "/web.tgz")
	}
}

func TestContentThatSeveralSourcesHoldIsDownloadedOnce(t *testing.T) {
	f, archive, refused := &Fetcher{CacheDir: t.TempDir()}, []byte("archive"), errors.New("refused")
	var downloads, failures atomic.Int32
	var sources sync.WaitGroup
	for range 16 {
		sources.Go(func() {
			data, err := f.cached(digestOf(archive), func(bool) ([]byte, error) {
				runtime.Gosched() // The other sources ask while this download is under way.
				if downloads.Add(1) == 1 {
					return nil, refused
				}
				return archive, nil
			})
			if errors.Is(err, refused) {
				failures.Add(1)
			} else if string(data) != string(archive) {
				t.Errorf("got %q, %v", data, err)
			}
		})
	}
	sources.Wait()
	if downloads.Load() != 2 || failures.Load() != 1 {
		t.Errorf("got %d downloads and %d failures, want one that fails its own source and one for all the others", downloads.Load(), failures.Load())
	}
}

func TestNothingUnlistedIsFetched(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was requested", r.URL) }))
	defer server.Close()
	fetcher := &Fetcher{}
	_, chartErr := fetcher.Chart(t.Context(), ChartRef{Repository: server.URL, Name: "web"})
	_, fileErr := fetcher.File(t.Context(), server.URL+"/pod.yaml")
	_, _, _, baseErr := fetcher.Base(t.Context(), server.URL+"/acme/bases//web")
	for i, err := range []error{chartErr, fileErr, baseErr} {
		if unlisted, ok := errors.AsType[*UnlistedError](err); !ok || !strings.Contains(unlisted.Hint(), server.URL) {
			t.Errorf("request %d gives %v", i, err)
		}
	}
}

func TestABaseIsClonedAtItsRef(t *testing.T) {
	repo := harness.NewRepo(t)
	repo.Write(t, "web/pod.yaml", "first")
	repo.Commit(t, "First")
	repo.Git(t, "tag", "v1")
	repo.Write(t, "web/pod.yaml", "second")
	repo.Commit(t, "Second")
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_HTTP_EXPORT_ALL=1", "GIT_PROJECT_ROOT=" + filepath.Dir(repo.Dir)}})
	defer server.Close()
	fetcher := &Fetcher{Bases: []string{server.URL}}
	defer fetcher.Close()
	files, _, dir, err := fetcher.Base(t.Context(), server.URL+"/"+filepath.Base(repo.Dir)+"//web?ref=v1")
	if err != nil {
		t.Fatal(err)
	}
	if data, err := tree.Read(files, dir+"/pod.yaml"); string(data) != "first" {
		t.Errorf("got %q and %v", data, err)
	}
}
