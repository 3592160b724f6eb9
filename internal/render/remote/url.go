package remote

import (
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/redact"
)

var scpForm = regexp.MustCompile(`^([\w.-]+@[\w.-]+):/?(.*)$`)

// parse reads a URL, or git's user@host:path.
func parse(address string) (*url.URL, bool) {
	u, err := url.Parse(scpForm.ReplaceAllString(address, "ssh://$1/$2"))
	return u, err == nil && u.Host != "" && u.Opaque == ""
}

// Listed reports whether address lies under one of the prefixes. Scheme and host
// must be equal, and the prefix's path must end where a segment does.
func Listed(prefixes []string, address string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool {
		_, ok := below(prefix, address)
		return ok
	})
}

// below gives the part of address's path that follows the prefix, if it lies under it.
func below(prefix, address string) (rest string, ok bool) {
	u, ok := parse(address)
	// A server may resolve these, and land outside the prefix.
	if !ok || strings.ContainsAny(u.Path, `\%;`) || slices.Contains(strings.Split(u.Path, "/"), "..") {
		return "", false
	}
	p, ok := parse(prefix)
	if !ok || !sameOrigin(p, u) || !strings.HasPrefix(trimRepository(u.Path)+"/", trimRepository(p.Path)+"/") {
		return "", false
	}
	if rest = u.Path[len(trimRepository(p.Path)):]; !strings.HasPrefix(rest, "/") {
		return "", true // Only ".git" is left.
	}
	return rest, true
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host) }

// Host gives the host of a URL, with its port if it has one.
func Host(address string) string {
	if u, ok := parse(address); ok {
		return strings.ToLower(u.Host)
	}
	return ""
}

// Fetchable reports whether a URL is of a kind that a [Fetcher] can reach.
func Fetchable(address string) bool {
	u, ok := parse(address)
	return ok && slices.Contains([]string{"https", "http", "ssh", "oci"}, u.Scheme) && Listed([]string{address}, address)
}

func isLoopback(u *url.URL) bool {
	return u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
}

// RepositoryID gives one spelling for a git repository's HTTP and SSH URLs. It is
// empty for anything else, such as a local path.
func RepositoryID(address string) string {
	u, ok := parse(address)
	if !ok {
		return ""
	}
	return strings.ToLower(u.Hostname() + trimRepository(u.Path))
}

func trimRepository(path string) string {
	return strings.TrimSuffix(strings.TrimRight(path, "/"), ".git")
}

// anonymous gives a URL without the credentials that a repository may have written into it.
// The user of an SSH URL stays, since it is part of the address.
func anonymous(address string) string {
	u, ok := parse(address)
	if !ok || u.User == nil {
		return address
	}
	user := u.User.Username()
	if u.User = nil; u.Scheme == "ssh" {
		u.User = url.User(user)
	}
	return u.String()
}

// Display gives a URL without the parts that may hold a credential.
func Display(address string) string {
	if _, wellFormed := parse(address); !wellFormed && strings.Contains(address, "@") {
		address = redact.URL(address)
	}
	address, _, _ = strings.Cut(address, "?")
	scheme, rest, ok := strings.Cut(address, "://")
	host, _, _ := strings.Cut(rest, "/")
	at := strings.LastIndexByte(host, '@')
	if !ok || at < 0 || scheme == "ssh" && !strings.Contains(host[:at], ":") {
		return address
	}
	return scheme + "://" + rest[at+1:]
}
