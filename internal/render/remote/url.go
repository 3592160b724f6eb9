package remote

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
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
	u, ok := parse(address)
	// A server may resolve these, and land outside the prefix.
	if !ok || strings.ContainsAny(u.Path, `\%;`) || slices.Contains(strings.Split(u.Path, "/"), "..") {
		return false
	}
	return slices.ContainsFunc(prefixes, func(prefix string) bool {
		p, ok := parse(prefix)
		if !ok || p.Scheme != u.Scheme || !strings.EqualFold(p.Host, u.Host) {
			return false
		}
		return strings.HasPrefix(trimRepository(u.Path)+"/", trimRepository(p.Path)+"/")
	})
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
