package forgetest

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

// The GitHub App that [Fake.InstallApp] installs, and the account that its tokens act as.
const (
	AppID  = 12
	AppBot = "remit[bot]"
)

type app struct {
	key    *rsa.PublicKey
	life   time.Duration
	tokens map[string]time.Time // Each with its expiry.
}

// InstallApp installs a GitHub App whose tokens last that long. It returns the App's private key.
func (f *Fake) InstallApp(t testing.TB, life time.Duration) string {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	defer f.lock()()
	f.app = &app{key: &key.PublicKey, life: life, tokens: map[string]time.Time{}}
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
}

func (f *Fake) knows(token string) bool {
	return token == fullToken || token == narrowToken || f.app != nil && time.Now().Before(f.app.tokens[token])
}

func (f *Fake) caller(r *http.Request) *account {
	if f.app != nil && !f.app.tokens[token(r)].IsZero() {
		return f.account(AppBot)
	}
	return f.account(Bot)
}

// isAppAssertion checks a JWT as GitHub does: its key, its issuer, and that it is good now and for at most ten minutes.
func (f *Fake) isAppAssertion(jwt string) bool {
	parts := strings.Split(jwt, ".")
	if f.app == nil || len(parts) != 3 {
		return false
	}
	payload, _ := base64.RawURLEncoding.DecodeString(parts[1]) // What cannot be read fails below.
	signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
	digest, now := sha256.Sum256([]byte(parts[0]+"."+parts[1])), time.Now().Unix()
	var claims struct {
		Iss      string
		Iat, Exp int64
	}
	return rsa.VerifyPKCS1v15(f.app.key, crypto.SHA256, digest[:], signature) == nil && json.Unmarshal(payload, &claims) == nil &&
		claims.Iss == fmt.Sprint(AppID) && claims.Iat <= now && now < claims.Exp && claims.Exp <= now+600
}

func (f *Fake) githubAppRoutes(mux *http.ServeMux) {
	asApp := func(handle http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if !f.isAppAssertion(token(r)) {
				refuse(w, http.StatusUnauthorized, "A JSON web token could not be decoded")
				return
			}
			handle(w, r)
		}
	}
	mux.HandleFunc("GET /api/v3/repos/"+Repo+"/installation", asApp(func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, object{"id": 34, "app_id": AppID, "app_slug": strings.TrimSuffix(AppBot, "[bot]")})
	}))
	mux.HandleFunc("POST /api/v3/app/installations/34/access_tokens", asApp(func(w http.ResponseWriter, _ *http.Request) {
		token, expires := "ghs_"+rand.Text(), time.Now().Add(f.app.life)
		f.app.tokens[token] = expires
		reply(w, http.StatusCreated, object{"token": token, "expires_at": expires})
	}))
	mux.HandleFunc("GET /api/v3/users/{login}", func(w http.ResponseWriter, r *http.Request) {
		reply(w, http.StatusOK, githubUser(f.account(r.PathValue("login"))))
	})
}
