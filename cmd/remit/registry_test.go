package main

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/internal/signedpair"
	"github.com/remit/remit/test/remotetest"
)

func TestTheServersTokenNeverReachesARegistry(t *testing.T) {
	const secret = "for-the-server-alone"
	runner := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		t.Error("the runner was asked for a token")
		fmt.Fprintf(w, `{"value": %q}`, secret)
	}))
	defer runner.Close()
	t.Setenv("ACTIONS_ID_TOKEN_REQUEST_URL", runner.URL)
	t.Setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", secret)
	site, key, release := remotetest.Start(t, true), releasetest.NewKey(t), t.TempDir()
	releasetest.Check(t, signedpair.WriteDir(release, key.Release(t, "good", "stable", 1)))
	registry := site.OCI + "/acme/policy"
	t.Setenv("REMIT_TRUST", key.PublicFile)
	t.Setenv("REMIT_SERVER", registry)
	t.Setenv("REMIT_OIDC", "true")

	// A client that has no credentials for the registry must not fall back on the token.
	for credentials, code := range map[string]int{site.Credentials(): 0, "": 2} {
		t.Setenv("REMIT_CREDENTIALS", credentials)
		for _, token := range []string{secret, ""} {
			t.Setenv("REMIT_TOKEN", token)
			expectExit(t, code, "", "publish", release)
			expectExit(t, code, "", "rules")
			expectExit(t, 2, "a registry holds only bundles", "fleet")
			expectExit(t, 2, "a registry holds only bundles", "mirror", registry)
			expectExit(t, 2, "a registry holds only bundles", "agent", "--data", t.TempDir(), "--report-to", registry)
		}
	}
	for _, request := range site.Requests() {
		basic, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(request.Authorization, "Basic "))
		if strings.Contains(request.Authorization+string(basic), secret) {
			t.Errorf("%s was sent the server's token", request.Path)
		}
	}
}

func expectExit(t *testing.T, want int, says string, args ...string) {
	t.Helper()
	var stderr strings.Builder
	root := newRootCommand()
	root.SetOut(io.Discard)
	root.SetErr(&stderr)
	root.SetArgs(args)
	if got := execute(t.Context(), root); got != want || !strings.Contains(stderr.String(), says) {
		t.Errorf("%v exits %d, want %d and %q in: %s", args, got, want, says, &stderr)
	}
}
