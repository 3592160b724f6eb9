package remotetest

import (
	"io"
	"net/http"
	"strings"
)

// serveUpload takes a blob, in the two steps that the distribution specification gives, or a manifest.
func (s *Site) serveUpload(w http.ResponseWriter, r *http.Request, path string) {
	body, err := io.ReadAll(r.Body)
	repository, reference, isManifest := strings.Cut(path, "/manifests/")
	switch {
	case err != nil:
		w.WriteHeader(http.StatusBadRequest)
	case r.Method == http.MethodPost:
		w.Header().Set("Location", r.URL.Path+"session")
		w.WriteHeader(http.StatusAccepted)
	case isManifest:
		s.manifests[repository+"/"+reference], s.manifests[repository+"/"+Digest(body)] = string(body), string(body)
		w.Header().Set("Docker-Content-Digest", Digest(body))
		w.WriteHeader(http.StatusCreated)
	case r.URL.Query().Get("digest") != Digest(body):
		w.WriteHeader(http.StatusBadRequest)
	default:
		s.blobs[Digest(body)] = body
		w.WriteHeader(http.StatusCreated)
	}
}
