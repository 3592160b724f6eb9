package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/retry"

	"github.com/remit/remit/internal/diag"
)

const (
	connectTimeout = 15 * time.Second
	answerTimeout  = 45 * time.Second
)

// roundTripper makes a function an HTTP transport.
type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return r(req) }

// A server that is busy is asked twice more. One that does not answer is not.
var retries = &retry.GenericPolicy{
	Retryable: func(resp *http.Response, err error) (bool, error) {
		return err == nil && (resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode >= http.StatusInternalServerError), err
	},
	Backoff: retry.DefaultBackoff, MinWait: 200 * time.Millisecond, MaxWait: 5 * time.Second, MaxRetry: 2,
}

// send makes one request, and follows no redirect. It reaches a private address only
// at a host that the policy lists or that is a mirror.
func (f *Fetcher) send(req *http.Request) (*http.Response, error) {
	host := req.URL.Host
	f.mu.Lock()
	err := f.down[host]
	f.mu.Unlock()
	if err != nil {
		return nil, err
	}
	transport := f.transport(false)
	if !f.knowsHost(req.URL) {
		if transport, err = f.publicTransport(req); err != nil {
			return nil, err
		}
	}
	resp, err := (&retry.Transport{Base: transport, Policy: func() retry.Policy { return retries }}).RoundTrip(req)
	if failed, ok := errors.AsType[net.Error](err); ok && failed.Timeout() && req.Context().Err() == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.down == nil {
			f.down = map[string]error{}
		}
		f.down[host] = err
	}
	return resp, err
}

func (f *Fetcher) knowsHost(u *url.URL) bool {
	mirrors, _ := f.mirrors() // A bad list has failed the fetch before this.
	known := slices.Concat(f.Charts, f.Bases, f.Sources, slices.Collect(maps.Values(mirrors)))
	return slices.ContainsFunc(known, func(prefix string) bool { return strings.EqualFold(Host(prefix), u.Host) })
}

// transport gives a pool of connections. One that is only for public addresses checks each
// address as it connects, so a name cannot resolve to a public one first and a private one later.
func (f *Fetcher) transport(onlyPublic bool) *http.Transport {
	transport, _ := once(f, fmt.Sprint("transport ", onlyPublic), func() (*http.Transport, error) {
		dialer := &net.Dialer{Timeout: connectTimeout}
		t := &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, ForceAttemptHTTP2: true,
			TLSHandshakeTimeout: connectTimeout, ResponseHeaderTimeout: answerTimeout,
			// A chart may be served with Content-Encoding: gzip, and its digest is that of the gzipped bytes.
			DisableCompression: true,
		}
		if onlyPublic {
			t.Proxy = nil
			dialer.Control = func(_, address string, _ syscall.RawConn) error {
				to, _ := netip.ParseAddrPort(address) // The zero address is not public.
				return f.checkPublic(to)
			}
		}
		f.onClose(func() error { t.CloseIdleConnections(); return nil })
		return t, nil
	})
	return transport
}

// publicTransport gives the way to a host that is not listed. A proxy makes the
// connection itself, so then the name is checked as far as it resolves here.
func (f *Fetcher) publicTransport(req *http.Request) (*http.Transport, error) {
	if proxy, err := http.ProxyFromEnvironment(req); proxy == nil {
		return f.transport(true), err
	}
	addresses, _ := net.DefaultResolver.LookupNetIP(req.Context(), "ip", req.URL.Hostname()) // Behind a proxy, public names often do not resolve.
	for _, address := range addresses {
		if err := f.checkPublic(netip.AddrPortFrom(address, 0)); err != nil {
			return nil, err
		}
	}
	return f.transport(false), nil
}

func (f *Fetcher) checkPublic(to netip.AddrPort) error {
	if isPublic(to.Addr()) || f.isPublic != nil && f.isPublic(to) {
		return nil
	}
	err := errors.New("it leads to a private address, at a host that the policy does not list")
	return diag.WithHint(err, "if that host is yours, list it in remit.yaml beside the one that leads to it")
}

// Beyond what package netip knows: "this network", carrier-grade NAT, the IETF's own, benchmarking,
// reserved, site-local, and the IPv6 ranges that lead into IPv4.
var notPublic = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"), netip.MustParsePrefix("fec0::/10"),
	netip.MustParsePrefix("::/96"), netip.MustParsePrefix("64:ff9b:1::/48"), netip.MustParsePrefix("2001::/32"), netip.MustParsePrefix("2002::/16"),
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func isPublic(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() &&
		!slices.ContainsFunc(notPublic, func(p netip.Prefix) bool { return p.Contains(address) })
}

// download is one HTTP download on behalf of a listed URL.
type download struct {
	*Fetcher
	// from is the listed URL, which is the file itself or the repository whose index names it.
	from     string
	prefixes []string
	setting  string
	// proven says that the caller holds the content against a digest, so it may come from anywhere.
	proven bool
}

func (d download) get(ctx context.Context, address string, limit int64) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, anonymous(address), nil)
	if err != nil {
		return nil, fmt.Errorf("%s is not a URL", Display(address))
	}
	resp, err := (&http.Client{Transport: d}).Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, statusError(resp.StatusCode)
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("it is larger than %d MiB", limit>>20)
	}
	return data, err
}

// RoundTrip decides afresh, for the first request and for each redirect, whether it
// may be made, where it goes, and which credentials it carries.
func (d download) RoundTrip(req *http.Request) (*http.Response, error) {
	contacted, err := d.contact(req.URL.String())
	if err != nil {
		return nil, err
	}
	home, err := d.contact(d.from)
	if err != nil {
		return nil, err
	}
	listed := Listed(d.prefixes, req.URL.String()) || Listed([]string{home.String()}, contacted.String())
	if !listed && !d.proven {
		return nil, &UnlistedError{req.URL.Scheme + "://" + req.URL.Host, d.setting}
	}
	var credential auth.Credential
	if listed {
		credential, err = d.repositoryCredential(contacted)
	}
	if err == nil && credential == auth.EmptyCredential && sameOrigin(contacted, home) {
		credential, err = d.repositoryCredential(home)
	}
	if err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	req.URL, req.Host, req.Header = contacted, "", http.Header{"User-Agent": {"remit"}}
	if credential.Password != "" {
		req.SetBasicAuth(credential.Username, credential.Password)
	}
	resp, err := d.send(req)
	if err != nil {
		return nil, err
	}
	// The client would resolve a mirror's relative redirect against the host that the mirror stands in for.
	if location, err := resp.Location(); err == nil {
		resp.Header.Set("Location", location.String())
	}
	return resp, nil
}

// contact gives the URL to contact for address, which is its mirror if it has one.
func (f *Fetcher) contact(address string) (*url.URL, error) {
	contacted, err := f.mirrored(address)
	if err != nil {
		return nil, err
	}
	u, ok := parse(anonymous(contacted))
	if !ok {
		return nil, fmt.Errorf("%s is not a URL with a host", Display(contacted))
	}
	return u, nil
}
