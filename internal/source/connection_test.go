package source

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestConnectRefusesWithoutQuotingSecrets(t *testing.T) {
	for _, tc := range []struct {
		name, address, token string
		authorities          []byte
		want                 string
	}{
		{"no scheme", "remit.example.com:8443", "", nil, "not an http or https URL"},
		{"a token for an address", "hunter2", "", nil, "not an http or https URL"},
		{"a registry", "oci://registry.example.com/policy", "", nil, "holds only bundles"},
		{"password", "https://ci:hunter2@remit.example.com", "", nil, "user name"},
		{"query", "https://remit.example.com/?token=hunter2", "", nil, "query"},
		{"two lines of token", "https://remit.example.com", "hunter2\nmore", nil, "no token has"},
		{"not a certificate", "https://remit.example.com", "", []byte("hunter2"), "no PEM certificate"},
		{"empty CA file", "https://remit.example.com", "", []byte{}, "no PEM certificate"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := Connect(tc.address, tc.token, tc.authorities)
			if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v, want %q and no secret", err, tc.want)
			}
		})
	}
}

func TestConnectTrustsTheGivenAuthority(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	get := func(authorities []byte) error {
		conn, err := Connect(server.URL+"/", "", authorities)
		if err != nil {
			t.Fatal(err)
		}
		response, err := conn.HTTP.Get(conn.URL)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	if err := get(nil); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("without the authority: %v", err)
	}
	if err := get(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})); err != nil {
		t.Errorf("with the authority: %v", err)
	}
}
