//go:build e2e

package render_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/test/harness"
)

// charts serves the example chart on loopback, as a chart repository and as an OCI registry.
type charts struct {
	url, oci           string
	requests, archives atomic.Int64
}

func serveCharts(t *testing.T) *charts {
	dir, c, mux := t.TempDir(), &charts{}, http.NewServeMux()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.requests.Add(1)
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	c.url, c.oci = server.URL, strings.Replace(server.URL, "http", "oci", 1)
	helm(t, "package", harness.Path(t, "test/gitops/flux/charts/service"), "-d", dir)
	helm(t, "repo", "index", dir)
	archive := harness.ReadFile(t, filepath.Join(dir, "service-1.2.0.tgz"))
	digest := func(text string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text))) }
	serve := func(path, kind, body string) {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			if body == archive {
				c.archives.Add(1)
			}
			w.Header().Set("Content-Type", kind)
			w.Header().Set("Content-Length", fmt.Sprint(len(body)))
			w.Header().Set("Docker-Content-Digest", digest(body))
			fmt.Fprint(w, body)
		})
	}
	const repository, binary = "/v2/charts/service/", "application/octet-stream"
	serve("/index.yaml", "text/yaml", harness.ReadFile(t, filepath.Join(dir, "index.yaml")))
	serve("/service-1.2.0.tgz", binary, archive)
	serve(repository+"tags/list", "application/json", `{"tags": ["0.9.0", "1.2.0", "2.0.0"]}`)
	serve(repository+"blobs/"+digest(archive), binary, archive)
	serve(repository+"manifests/1.2.0", "application/vnd.oci.image.manifest.v1+json", fmt.Sprintf(
		`{"schemaVersion": 2, "layers": [{"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "digest": %q, "size": %d}]}`,
		digest(archive), len(archive)))
	return c
}

func (c *charts) listed() bundles.Settings {
	return bundles.Settings{Render: bundles.RenderSettings{ChartRepositories: []string{c.url, c.oci}}}
}

// example copies an example repository, and points it at the charts.
func (c *charts) example(t *testing.T, name string) string {
	dir, from := t.TempDir(), os.DirFS(harness.Path(t, "test/gitops/"+name))
	local := strings.NewReplacer("https://charts.example.com", c.url, "oci://registry.example.com", c.oci)
	err := fs.WalkDir(from, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(from, file)
		harness.WriteFile(t, filepath.Join(dir, file), local.Replace(string(text)))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func helm(t *testing.T, args ...string) string {
	t.Helper()
	return harness.Program(t, "helm", args...).With("HOME="+t.TempDir()).Expect(t, 0).Stdout
}
