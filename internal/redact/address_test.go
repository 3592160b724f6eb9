package redact

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
)

func TestAURLLosesItsCredentialsInEveryForm(t *testing.T) {
	for address, want := range map[string]string{
		"https://bot:SECRET@example.com/a.git":                  "https://example.com/a.git",
		"HTTPS://bot:SECRET@example.com/a.git":                  "HTTPS://example.com/a.git",
		"https://SECRET@example.com:8443/a.git":                 "https://example.com:8443/a.git",
		"https://bot:SE/CRET@example.com/a.git":                 "https://example.com/a.git",
		"https://bot:123/SECRET@example.com/a.git":              "https://example.com/a.git",
		"https://bot:S@E/C#R?E T@example.com/a.git":             "https://example.com/a.git",
		"https://example.com/a.git?private_token=SECRET":        "https://example.com/a.git",
		"https://example.com/a.git?user=a@b&token=SECRET":       "https://example.com/a.git",
		"https://example.com:8443/a.git?user=a@b&token=SECRET":  "https://(redacted)",
		"https://bot:SECRET@example.com/a.git?token=SECRET#x":   "https://example.com/a.git",
		"https://example.com/a.git#token=SECRET":                "https://example.com/a.git",
		"git+ssh://bot:SECRET@example.com/a.git":                "git+ssh://example.com/a.git",
		"bot:SECRET@example.com:a.git":                          "example.com:a.git",
		"oci://bot:SECRET@localhost:5000/policy@sha256:0123abc": "oci://localhost:5000/policy@sha256:0123abc",
		"ssh://git@example.com/a.git":                           "ssh://git@example.com/a.git",
		"git@example.com:a.git":                                 "git@example.com:a.git",
		"https://example.com/npm/chart@1.2.3/a.yaml":            "https://example.com/npm/chart@1.2.3/a.yaml",
		"policy/what?": "policy/what?",
	} {
		if got := URL(address); got != want {
			t.Errorf("URL(%q) = %q, want %q", address, got, want)
		}
	}
}

func TestCredentialsAreMaskedApartFromTheirURL(t *testing.T) {
	var values Values
	values.AddURL("https://bot:first-half/second%2Bhalf@example.com/a.git?ref=main&token=query-secret")
	got := values.Scrub(URLs("port first-half of 'https://a:b@example.org/x?y=z' second+half query-secret on main"))
	if want := "port (redacted) of 'https://example.org/x' (redacted) (redacted) on main"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestOnlyWhatIsPlainlyAPathIsNamedWhenItIsAbsent(t *testing.T) {
	for name, shown := range map[string]bool{
		"keys/absent.key": true, "/run/absent/token": true, "./absent": true,
		"hunter2": false, "ghp_0123456789": false, "eyJh.eyJz.c2ln": false, "/9j4AQ/Sk+ZJRg==": false, "example.com=bot:pw.txt": false,
		"-----BEGIN PRIVATE KEY-----\nMIGH\n-----END PRIVATE KEY-----": false, strings.Repeat("long", 2000): false,
	} {
		_, cause := os.ReadFile(name)
		err := FileError(cause)
		if strings.Contains(err.Error(), name) != shown || errors.Is(err, fs.ErrNotExist) != errors.Is(cause, fs.ErrNotExist) {
			t.Errorf("%.40q gave %.200v", name, err)
		}
	}
}
