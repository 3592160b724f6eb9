package source

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/remit/remit/internal/diag"
)

// Connection is the way to a Remit server.
type Connection struct {
	URL   string // Without a trailing slash.
	Token string // Empty for a server that allows anonymous reads.
	// HTTP has no overall timeout, because of long polls. Bound each request with its context.
	HTTP *http.Client
}

// Connect checks a server's address and token, and makes no request. If
// authorities holds PEM certificates, only they may vouch for the server.
func Connect(address, token string, authorities []byte) (*Connection, error) {
	if err := checkAddress(address); err != nil {
		return nil, err
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r >= unicode.MaxASCII }) {
		return nil, diag.WithHint(errors.New("the token holds a space or another character that no token has"),
			"give only the token that 'remit token create' printed")
	}
	transport, err := newTransport(authorities)
	if err != nil {
		return nil, err
	}
	return &Connection{URL: strings.TrimRight(address, "/"), Token: token, HTTP: &http.Client{Transport: transport}}, nil
}

func newTransport(authorities []byte) (*http.Transport, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if authorities != nil {
		pool := x509.NewCertPool()
		if !pool.AppendCertsFromPEM(authorities) {
			return nil, diag.WithHint(errors.New("the CA file holds no PEM certificate"),
				"give --ca-file the certificate of the authority that issued the server's")
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: pool, MinVersion: tls.VersionTLS12}
	}
	return transport, nil
}

// checkAddress never quotes the address, which may hold a password or be a token in the wrong variable.
func checkAddress(address string) error {
	const example = "write it like https://remit.example.com"
	if IsRegistry(address) {
		return diag.WithHint(errors.New("this needs remit serve, and a registry holds only bundles"), example)
	}
	if strings.ContainsAny(address, "@?#") {
		return diag.WithHint(errors.New("the server's address holds a user name, a query or a fragment"),
			example+", and give the token in REMIT_TOKEN or --token-file")
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return diag.WithHint(errors.New("the server's address is not an http or https URL"), example)
	}
	return nil
}
