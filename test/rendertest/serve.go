package rendertest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// servedFolder holds the files of a case that are on a web server and not in the repository.
const servedFolder = "served/"

// serve puts the served files on loopback, and returns their URL. Each served
// folder that holds a Chart.yaml is also packed and entered in /index.yaml.
func serve(t *testing.T, files map[string]string) string {
	pages, index := map[string]string{}, "entries:\n"
	for name, text := range files {
		name, isServed := strings.CutPrefix(name, servedFolder)
		if !isServed {
			continue
		}
		pages["/"+name] = text
		if chart, file := path.Split(name); file == "Chart.yaml" && strings.Count(name, "/") == 1 {
			var metadata struct{ Name, Version string }
			if err := yaml.Unmarshal([]byte(text), &metadata); err != nil {
				t.Fatal(err)
			}
			pages["/"+metadata.Name+".tgz"] = string(Pack(t, under(files, servedFolder, chart)))
			index += fmt.Sprintf("  %s: [{version: %q, urls: [%[1]s.tgz]}]\n", metadata.Name, metadata.Version)
		}
	}
	pages["/index.yaml"] = index
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if page, exists := pages[r.URL.Path]; exists {
			fmt.Fprint(w, page)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// under gives the files in one folder of parent, by their paths from parent.
func under(files map[string]string, parent, folder string) map[string]string {
	found := map[string]string{}
	for name, text := range files {
		if strings.HasPrefix(name, parent+folder) {
			found[strings.TrimPrefix(name, parent)] = text
		}
	}
	return found
}

// Pack makes a gzipped tar archive of the files.
func Pack(t testing.TB, files map[string]string) []byte {
	t.Helper()
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	entries := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		headerErr := entries.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))})
		if _, err := entries.Write([]byte(files[name])); errors.Join(headerErr, err) != nil {
			t.Fatal(headerErr, err)
		}
	}
	if err := errors.Join(entries.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}
