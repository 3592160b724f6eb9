package redact

import (
	"net/url"
	"regexp"
	"strings"
)

var (
	schemePrefix = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	urlInText    = regexp.MustCompile(`[A-Za-z][A-Za-z0-9+.-]*://[^\s'"]+`)
	digestSuffix = regexp.MustCompile(`@sha256:[0-9a-f]+$`)
	// passwordPrefix is USER:PASSWORD@ at the start of an address that has no scheme.
	passwordPrefix = regexp.MustCompile(`^[^\s/:@]+:\S*@`)
)

// splitURL separates what may be shown of an address from its user information and its query.
// It does not use [url.Parse], because a malformed URL is the one most likely to be quoted in an error.
func splitURL(address string) (shown, userInfo, query string) {
	scheme := schemePrefix.FindString(address)
	if scheme == "" && !passwordPrefix.MatchString(address) {
		return address, "", ""
	}
	digest := digestSuffix.FindString(address)
	rest := strings.TrimSuffix(address[len(scheme):], digest)
	authority := rest
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		authority = rest[:end]
	}
	// A password may hold an unescaped / ? # or @, so the user information runs to the last @.
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && strings.ContainsAny(authority, ":@") {
		userInfo, rest = rest[:at], rest[at+1:]
		if strings.Contains(userInfo, "?") && strings.Contains(userInfo, "=") {
			// The @ may instead lie inside a query, in which case what follows it is secret too.
			return scheme + Mask, userInfo, rest
		}
	}
	if start := strings.IndexAny(rest, "?#"); start >= 0 {
		rest, query = rest[:start], rest[start+1:]
	}
	if isLogin := strings.EqualFold(scheme, "ssh://") && userInfo != "" && !strings.Contains(userInfo, ":"); isLogin {
		userInfo, rest = "", userInfo+"@"+rest
	}
	return scheme + rest + digest, userInfo, query
}

// URL gives an address without its user, password, query and fragment, however malformed it is.
// The login of an SSH address stays. Text that is not a URL comes back as it is.
func URL(address string) string {
	shown, _, _ := splitURL(address)
	return shown
}

// URLs applies [URL] to every URL in text.
func URLs(text string) string { return urlInText.ReplaceAllStringFunc(text, URL) }

// AddURL enters the credentials in an address, for text that may quote them apart from it.
func (v *Values) AddURL(address string) {
	// A shorter part of a URL is more likely a word such as "main" or "require".
	const shortestPart = 8
	_, userInfo, query := splitURL(address)
	user, password, hasPassword := strings.Cut(userInfo, ":")
	if !hasPassword || password == "" || password == "x-oauth-basic" {
		password = user // The user is the token.
	}
	secrets := []string{password}
	parts := strings.FieldsFunc(password, func(r rune) bool { return strings.ContainsRune("/?#@", r) })
	for pair := range strings.SplitSeq(query, "&") {
		parts = append(parts, pair[strings.IndexByte(pair, '=')+1:])
	}
	for _, part := range parts {
		if len(part) >= shortestPart {
			secrets = append(secrets, part)
		}
	}
	for _, secret := range secrets {
		v.Add(secret)
		if plain, err := url.PathUnescape(secret); err == nil {
			v.Add(plain)
		}
	}
}
