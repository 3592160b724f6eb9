package units

import (
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/remit/remit/internal/api"
)

var (
	// Git gives main@sha1:HEX, sha1:HEX or HEX. An artifact's origin may be the older main/HEX.
	gitRevision = regexp.MustCompile(`(?:^|[@/])(?:sha1:|sha256:)?([0-9a-f]{40}|[0-9a-f]{64})$`)
	// A chart built from git and versioned by revision ends in +HEX, perhaps followed by a generation.
	chartRevision = regexp.MustCompile(`\+([0-9a-f]{12})(?:\.\d+)?$`)
)

// revision pairs a revision's name with the commit that pattern finds in origin.
func revision(name, origin string, pattern *regexp.Regexp) api.SourceRevision {
	result := api.SourceRevision{Name: name}
	if match := pattern.FindStringSubmatch(origin); match != nil && name != "" {
		result.Commit = match[1]
	}
	return result
}

// cleanURL removes what could be a credential.
func cleanURL(raw string) string {
	if !strings.Contains(raw, "://") {
		return raw // git@host:path has no place for a password.
	}
	u, err := url.Parse(raw)
	if err != nil {
		return ""
	}
	if u.User != nil && u.Scheme == "ssh" {
		u.User = url.User(u.User.Username())
	} else {
		u.User = nil
	}
	u.RawQuery, u.Fragment = "", ""
	return u.String()
}

func cleanPath(raw string) string { return path.Join(".", path.Clean("/"+raw)) }
