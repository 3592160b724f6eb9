// Package remotetest serves charts, OCI artifacts and git repositories on loopback.
//
// A [Site] behaves as real hosts do: it may demand credentials, hands out tokens
// for its registry, and redirects downloads to a second server. It records what
// both servers were sent, so that a test can say where a credential went.
package remotetest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The credentials that a private [Site] demands, and the token that it gives for them.
const (
	User     = "ci-reader"
	Password = "pw/with=odd:characters"
	Token    = "registry-token-1234"
)

// The media types of the layers of a chart and of a Flux artifact.
const (
	ChartLayer = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	FluxLayer  = "application/vnd.cncf.flux.content.v1.tar+gzip"
)

// Site is a chart repository under /charts, a registry, and a git server under /git, with a CDN beside it.
type Site struct {
	// URL and OCI are the site with either scheme, and Host is its host and port. CDN is the URL of the second server.
	URL, OCI, Host, CDN string
	// Realm is the URL that the registry sends clients to for a token. The CDN serves /token too.
	Realm string

	private bool
	gitRoot string

	mu        sync.Mutex
	index     map[string][]string
	blobs     map[string][]byte
	manifests map[string]string // By repository, a slash and a tag or digest.
	tags      map[string][]string
	requests  []Request
}

// Request is what a server was sent.
type Request struct {
	AtCDN               bool
	Path, Authorization string
}

// Start starts a site. It also hides the user's own credentials and mirrors from the test.
func Start(t *testing.T, private bool) *Site {
	t.Helper()
	Isolate(t)
	s := &Site{
		private: private, gitRoot: t.TempDir(),
		index: map[string][]string{}, blobs: map[string][]byte{}, manifests: map[string]string{}, tags: map[string][]string{},
	}
	site, cdn := httptest.NewServer(s.recording(false, s.serve)), httptest.NewServer(s.recording(true, s.serveCDN))
	t.Cleanup(site.Close)
	t.Cleanup(cdn.Close)
	s.URL, s.CDN, s.Host = site.URL, cdn.URL, strings.TrimPrefix(site.URL, "http://")
	s.OCI, s.Realm = "oci://"+s.Host, s.URL+"/token"
	return s
}

// Isolate points every place that credentials and mirrors come from at an empty folder.
func Isolate(t *testing.T) {
	t.Helper()
	for _, name := range []string{"DOCKER_CONFIG", "HELM_CONFIG_HOME"} {
		t.Setenv(name, t.TempDir())
	}
	for _, name := range []string{"REMIT_CREDENTIALS", "REMIT_CREDENTIALS_FILE", "REMIT_MIRRORS", "HELM_REGISTRY_CONFIG", "HELM_REPOSITORY_CONFIG"} {
		t.Setenv(name, "")
	}
	t.Setenv("GIT_CONFIG_GLOBAL", "/dev/null")
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
}

// Credentials gives the line of REMIT_CREDENTIALS that opens the site.
func (s *Site) Credentials() string { return s.Host + "=" + User + ":" + Password }

// Requests gives all that the two servers have been sent.
func (s *Site) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Archive packs files as a gzipped tar archive.
func Archive(files map[string]string) []byte {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	// Writes to a buffer do not fail.
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))})
		_, _ = archive.Write([]byte(files[name]))
	}
	_, _ = archive.Close(), zipped.Close()
	return packed.Bytes()
}

// Digest gives the digest of content, as a registry writes it.
func Digest(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// AddChart publishes a chart at URL/charts and at OCI/charts. Both redirect its download to the CDN.
func (s *Site) AddChart(name, version string, archive []byte) {
	s.AddArtifact("charts/"+name, strings.ReplaceAll(version, "+", "_"), ChartLayer, archive)
	s.AddIndexEntry(name, version, "downloads/"+Digest(archive), Digest(archive))
}

// AddIndexEntry adds an entry to the index at URL/charts.
func (s *Site) AddIndexEntry(name, version, url, digest string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index[name] = append(s.index[name], fmt.Sprintf("{version: %q, urls: [%q], digest: %q}", version, url, strings.TrimPrefix(digest, "sha256:")))
}

// AddArtifact publishes an artifact of one layer, and gives the digest of its manifest.
func (s *Site) AddArtifact(repository, tag, mediaType string, layer []byte) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	manifest := fmt.Sprintf(`{"schemaVersion": 2, "layers": [{"mediaType": %q, "digest": %q, "size": %d}]}`, mediaType, Digest(layer), len(layer))
	digest := Digest([]byte(manifest))
	s.blobs[Digest(layer)], s.tags[repository] = layer, append(s.tags[repository], tag)
	s.manifests[repository+"/"+tag], s.manifests[repository+"/"+digest] = manifest, manifest
	return digest
}

// Replace has the CDN serve other content under a digest.
func (s *Site) Replace(digest string, content []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.blobs[digest] = content
}

func (s *Site) recording(atCDN bool, serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests = append(s.requests, Request{atCDN, r.URL.Path, r.Header.Get("Authorization")})
		serve(w, r)
	}
}

func (s *Site) admits(r *http.Request) bool {
	user, password, _ := r.BasicAuth()
	return !s.private || user == User && password == Password
}

func (s *Site) serve(w http.ResponseWriter, r *http.Request) {
	switch path := r.URL.Path; {
	case strings.HasPrefix(path, "/v2/"):
		s.serveRegistry(w, r, strings.TrimPrefix(path, "/v2/"))
	case !s.admits(r):
		// Some servers do echo what they were sent.
		user, password, _ := r.BasicAuth()
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		http.Error(w, "refused "+user+" with "+password, http.StatusUnauthorized)
	case path == "/token":
		fmt.Fprintf(w, `{"token": %q}`, Token)
	case path == "/charts/index.yaml":
		fmt.Fprintln(w, "entries:")
		for name, entries := range s.index {
			fmt.Fprintf(w, "  %s: [%s]\n", name, strings.Join(entries, ", "))
		}
	case strings.HasPrefix(path, "/charts/downloads/"):
		s.redirect(w, r, strings.TrimPrefix(path, "/charts/downloads/"))
	case strings.HasPrefix(path, "/charts/latest/"):
		http.Redirect(w, r, strings.Replace(path, "latest", "downloads", 1), http.StatusFound)
	case strings.HasPrefix(path, "/moved/"):
		s.redirect(w, r, "anything")
	case strings.HasPrefix(path, "/git/"):
		git, _ := exec.LookPath("git") // Without git, the repository could not have been made.
		backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Root: "/git", Env: []string{"GIT_PROJECT_ROOT=" + s.gitRoot, "GIT_HTTP_EXPORT_ALL=1"}}
		backend.ServeHTTP(w, r)
	default:
		http.NotFound(w, r)
	}
}

func (s *Site) redirect(w http.ResponseWriter, r *http.Request, digest string) {
	http.Redirect(w, r, s.CDN+"/"+digest+"?signature=signed-link-secret", http.StatusTemporaryRedirect)
}

func (s *Site) serveRegistry(w http.ResponseWriter, r *http.Request, path string) {
	if r.Header.Get("Authorization") != "Bearer "+Token {
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm=%q,service="test"`, s.Realm))
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	manifest, found := s.manifests[strings.Replace(path, "/manifests/", "/", 1)]
	_, digest, isBlob := strings.Cut(path, "/blobs/")
	tags := s.tags[strings.TrimSuffix(path, "/tags/list")]
	switch {
	case r.Method == http.MethodPost || r.Method == http.MethodPut:
		s.serveUpload(w, r, path)
	case found:
		w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
		w.Header().Set("Docker-Content-Digest", Digest([]byte(manifest)))
		fmt.Fprint(w, manifest)
	case isBlob:
		s.redirect(w, r, digest)
	case tags != nil:
		fmt.Fprintf(w, `{"tags": ["%s"]}`, strings.Join(tags, `", "`))
	default:
		http.NotFound(w, r)
	}
}

func (s *Site) serveCDN(w http.ResponseWriter, r *http.Request) {
	blob, found := s.blobs[strings.TrimPrefix(r.URL.Path, "/")]
	switch {
	case r.URL.Path == "/token" && s.admits(r):
		fmt.Fprintf(w, `{"token": %q}`, Token)
	case r.URL.Path == "/token":
		w.WriteHeader(http.StatusUnauthorized)
	case found:
		w.Header().Set("Content-Length", fmt.Sprint(len(blob)))
		_, _ = w.Write(blob) // The client may have gone.
	default:
		http.NotFound(w, r)
	}
}
