package auth

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/signin"
)

func TestASignInEndsOnThisServer(t *testing.T) {
	for _, address := range []string{
		"", "https://other.example.com", "//other.example.com", `/\other.example.com`, "/\t/other.example.com", "javascript:x", "/auth/sign-in", "/" + strings.Repeat("a", maxNextBytes),
	} {
		if got := LocalPage(address); got != "/" {
			t.Errorf("LocalPage(%.40q) = %.40q", address, got)
		}
	}
}

func TestASessionNeedsItsKeyItsPurposeAndItsTime(t *testing.T) {
	file := filepath.Join(t.TempDir(), "sign-in.yaml")
	if err := os.WriteFile(file, []byte("{url: https://remit.example.com, people: {issuer: https://id.example.com, clientID: c, claims: {sub: a}}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	table, err := signin.Load(file, nil)
	if err != nil {
		t.Fatal(err)
	}
	ours, theirs := &Sessions{table.People, &SignIn{salt: "ours"}}, &Sessions{table.People, &SignIn{salt: "theirs"}}
	now := time.Now()
	ada := session{signin.Person{Subject: "1", Name: "ada"}, now.Add(sessionLife)}
	for name, tc := range map[string]struct {
		cookie string
		at     time.Time
		want   bool
	}{
		"in time":          {ours.seal(sessionCookie, ada), now, true},
		"too late":         {ours.seal(sessionCookie, ada), ada.Expires.Add(time.Second), false},
		"another server's": {theirs.seal(sessionCookie, ada), now, false},
		"a state":          {ours.seal(statePurpose, ada), now, false},
		"too short":        {"AAAA", now, false},
	} {
		answer := httptest.NewRecorder()
		ours.setCookie(answer, sessionCookie, tc.cookie, sessionLife)
		header := answer.Header().Get("Set-Cookie")
		if !strings.HasPrefix(header, "__Host-") || !strings.HasSuffix(header, "HttpOnly; Secure; SameSite=Lax") {
			t.Errorf("the cookie is %s", header)
		}
		req := httptest.NewRequest(http.MethodGet, "/", nil)
		req.Header.Set("Cookie", strings.Split(header, ";")[0])
		if _, got := ours.Reader(req, tc.at); got != tc.want {
			t.Errorf("%s: signed in = %t", name, got)
		}
	}
}
