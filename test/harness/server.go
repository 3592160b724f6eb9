package harness

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Keys names the files of a signing key.
type Keys struct{ Private, Public string }

// NewKeys runs remit keygen.
func NewKeys(t testing.TB) Keys {
	t.Helper()
	dir := t.TempDir()
	Remit(t, "keygen", "--out", dir).Expect(t, 0)
	return Keys{filepath.Join(dir, "signing.key"), filepath.Join(dir, "signing.pub")}
}

// Server is a running remit serve.
type Server struct {
	*Process
	URL  string
	Keys Keys
	Data string
	// Command starts it again, on the same address and data.
	Command Command
}

// StartServer serves a policy directory or git URL with a new key, and waits
// until it has a release. Without --anonymous-read among args, reading needs a [Server.Token].
func StartServer(t testing.TB, policy string, args ...string) *Server {
	t.Helper()
	return StartServerWith(t, FreeAddr(t), policy, nil, args...)
}

// StartServerWith is [StartServer] on a given address, with NAME=value variables.
func StartServerWith(t testing.TB, address, policy string, env []string, args ...string) *Server {
	t.Helper()
	s := &Server{URL: "http://" + address, Keys: NewKeys(t), Data: t.TempDir()}
	s.Command = Remit(t, slices.Concat(
		[]string{"serve", "--policy", policy, "--key", s.Keys.Private, "--data", s.Data, "--listen", address}, args)...).With(env...)
	s.Restart(t)
	return s
}

// Restart starts a server that was stopped or killed, and waits until it is ready.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.Process = s.Command.Start(t)
	s.Await(t, "remit serve to be ready", func() error {
		_, err := Request(http.MethodGet, s.URL+"/readyz", "", "")
		return err
	})
}

// Token runs remit token create, and returns the secret.
func (s *Server) Token(t testing.TB, name, role string) string {
	t.Helper()
	return strings.TrimSpace(Remit(t, "token", "create", name, "--role", role, "--data", s.Data).Expect(t, 0).Stdout)
}

// Source returns the arguments that make a command use this server.
func (s *Server) Source() []string { return []string{"--server", s.URL, "--trust", s.Keys.Public} }

// Request returns the body of a 2xx answer, and an error for any other. Token and body may be empty.
func Request(method, url, token, body string) ([]byte, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Client{Timeout: Patience}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, url, response.Status, answer)
	}
	return answer, err
}
