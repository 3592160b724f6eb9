package auth

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/signin"
)

const (
	sessionCookie = "remit-session"
	sessionLife   = 12 * time.Hour
	// browserCookie ties an attempt to the browser that began it, so that a link cannot sign its reader in as another.
	browserCookie = "remit-browser"
	attemptLife   = 15 * time.Minute
	statePurpose  = "state"
	// maxNextBytes keeps the state within what providers and proxies take in an address.
	maxNextBytes = 1500
)

// Sessions signs people in under one version of the sign-in file.
//
// The server stores no session. Each is sealed into its cookie, with a key that
// depends on who may sign in, so a change to that ends them all.
type Sessions struct {
	*signin.Provider
	owner *SignIn
}

type session struct {
	signin.Person
	Expires time.Time
}

// state is what goes to the provider and comes back, sealed.
type state struct {
	signin.Attempt
	Browser, Next string
	Expires       time.Time
}

// Sessions is nil unless people can sign in.
func (s *SignIn) Sessions() *Sessions {
	if s == nil {
		return nil
	}
	provider := s.table.Load().People
	if provider == nil {
		return nil
	}
	return &Sessions{provider, s}
}

// Reader returns the person whose session the request carries, as a reader. It may be called on nil.
func (s *Sessions) Reader(req *http.Request, now time.Time) (_ api.Token, signedIn bool) {
	var found session
	if s == nil || !s.open(sessionCookie, s.cookie(req, sessionCookie), &found) || now.After(found.Expires) {
		return api.Token{}, false
	}
	return api.Token{Name: found.Name, Role: api.RoleReader, Subject: found.Subject, Expires: found.Expires}, true
}

// Begin returns the provider's address for a sign-in that ends on the page next.
func (s *Sessions) Begin(w http.ResponseWriter, req *http.Request, next string, now time.Time) (string, error) {
	// Tabs that sign in at the same time share the cookie.
	browser := cmp.Or(s.cookie(req, browserCookie), rand.Text())
	s.setCookie(w, browserCookie, browser, attemptLife)
	begun := state{Attempt: signin.NewAttempt(), Browser: browser, Next: LocalPage(next), Expires: now.Add(attemptLife)}
	address, err := s.Provider.Begin(req.Context(), begun.Attempt, s.seal(statePurpose, begun), now)
	s.owner.logFailure(err)
	return address, err
}

// Finish takes the provider's answer and starts a session. It returns the page that was asked for, also with an error.
func (s *Sessions) Finish(w http.ResponseWriter, req *http.Request, now time.Time) (next string, err error) {
	var begun state
	answer := req.URL.Query()
	ours := s.open(statePurpose, answer.Get("state"), &begun)
	next = LocalPage(begun.Next)
	if _, signedIn := s.Reader(req, now); signedIn {
		return next, nil // Another tab has finished first, or the reader has pressed Back.
	}
	var person signin.Person
	switch {
	case !ours:
		err = &signin.Refusal{Reason: "this sign-in was not begun here, or the server's settings have changed since"}
	case now.After(begun.Expires):
		err = &signin.Refusal{Reason: "the sign-in was begun more than 15 minutes ago"}
	case !hmac.Equal([]byte(begun.Browser), []byte(s.cookie(req, browserCookie))):
		err = &signin.Refusal{Reason: "the sign-in was begun in another browser, or this one keeps no cookies"}
	case answer.Get("error") == "access_denied":
		err = &signin.Refusal{Reason: "the sign-in was cancelled or denied at " + s.Host}
	case answer.Has("error"):
		// Anybody can write these parameters, so they reach the log and not the page.
		detail := answer.Get("error") + ": " + answer.Get("error_description")
		err = &signin.Refusal{Reason: s.Host + " answered with an error", Detail: detail[:min(len(detail), 300)]}
	default:
		person, err = s.Provider.Finish(req.Context(), begun.Attempt, answer.Get("code"), now)
	}
	if err != nil {
		s.owner.logFailure(err)
		return next, err
	}
	s.owner.log.Info("signed in", "name", person.Name, "subject", person.Subject)
	s.setCookie(w, sessionCookie, s.seal(sessionCookie, session{person, now.Add(sessionLife)}), sessionLife)
	return next, nil
}

// End has the browser forget its session. Another site's form cannot do so, as its request comes without the cookie.
func (s *Sessions) End(w http.ResponseWriter, req *http.Request) {
	if s.cookie(req, sessionCookie) != "" {
		s.setCookie(w, sessionCookie, "", -time.Second)
	}
}

// LocalPage returns an address if it is a page of this server, and else the home page.
func LocalPage(address string) string {
	// A browser drops tabs and line breaks, and reads a backslash as a slash.
	misread := strings.ContainsFunc(address, func(r rune) bool { return r <= ' ' || r == '\\' || r == 0x7f })
	leavesTheServer := !strings.HasPrefix(address, "/") || strings.HasPrefix(address, "//")
	if misread || leavesTheServer || strings.HasPrefix(address, "/auth/") || len(address) > maxNextBytes {
		return "/"
	}
	return address
}

func (s *Sessions) secure() bool { return strings.HasPrefix(strings.ToLower(s.Home), "https:") }

// cookieName has, over https, the prefix that keeps a neighbouring subdomain from setting the cookie.
func (s *Sessions) cookieName(name string) string {
	if s.secure() {
		return "__Host-" + name
	}
	return name
}

func (s *Sessions) cookie(req *http.Request, name string) string {
	cookie, err := req.Cookie(s.cookieName(name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie uses SameSite=Lax, because a link from the forge must arrive with the session.
func (s *Sessions) setCookie(w http.ResponseWriter, name, value string, life time.Duration) {
	w.Header().Set("Cache-Control", "no-store")
	http.SetCookie(w, &http.Cookie{
		Name: s.cookieName(name), Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: s.secure(), SameSite: http.SameSiteLaxMode,
	})
}

func (s *Sessions) cipher() cipher.AEAD {
	key := hmac.New(sha256.New, []byte(s.owner.salt))
	key.Write([]byte(s.Terms()))
	// Neither fails for a key of 32 bytes.
	block, _ := aes.NewCipher(key.Sum(nil))
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// seal encrypts a session or a state. The purpose keeps one from passing as the other.
func (s *Sessions) seal(purpose string, value any) string {
	text, _ := json.Marshal(value) // Both hold only text and a time.
	return base64.RawURLEncoding.EncodeToString(s.cipher().Seal(nil, nil, text, []byte(purpose)))
}

func (s *Sessions) open(purpose, sealed string, into any) bool {
	raw, err := base64.RawURLEncoding.DecodeString(sealed)
	if err != nil {
		return false
	}
	text, err := s.cipher().Open(nil, nil, raw, []byte(purpose))
	return err == nil && json.Unmarshal(text, into) == nil
}
