package signin

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/remit/remit/internal/routing"
)

const (
	requestTimeout = 10 * time.Second
	maxAnswerBytes = 1 << 20
)

// issuerTransport carries every request to one issuer, redirects included.
type issuerTransport struct {
	// home is the address in the file. It alone is sent the token.
	home *url.URL
	// tokenFile is read for each request, because the kubelet replaces a Pod's token.
	tokenFile string
	next      http.RoundTripper
}

// newClient returns a client for the issuer at home. With authorities, only they may vouch for it.
func newClient(home *url.URL, authorities []byte, tokenFile string) (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if authorities != nil {
		pool := x509.NewCertPool()
		if !pool.AppendCertsFromPEM(authorities) {
			return nil, errors.New("it holds no PEM certificate")
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: pool, MinVersion: tls.VersionTLS12}
	}
	return &http.Client{Timeout: requestTimeout, Transport: issuerTransport{home, tokenFile, transport}}, nil
}

func isLoopback(address *url.URL) bool {
	return address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()
}

func (t issuerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if err := t.prepare(req); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	resp, err := t.next.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxAnswerBytes)
	}
	return resp, err
}

func (t issuerTransport) prepare(req *http.Request) error {
	atHome := req.URL.Scheme == t.home.Scheme && req.URL.Host == t.home.Host
	if !atHome && req.URL.Scheme != "https" {
		return errors.New("the issuer leads to an address that is not https")
	}
	if !atHome || t.tokenFile == "" {
		return nil
	}
	token, err := readToken(t.tokenFile)
	req.Header.Set("Authorization", "Bearer "+token)
	return err
}

func readToken(file string) (string, error) {
	token, err := routing.Secret{File: file}.ReadIn("")
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err // The name may be the token itself, pasted by mistake.
	}
	if err != nil {
		return "", fmt.Errorf("read tokenFile: %w", err)
	}
	return token, nil
}
