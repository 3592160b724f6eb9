package signin

import (
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/remit/remit/internal/signin/signintest"
)

type claims = signintest.Claims

func write(t *testing.T, file, text string) string {
	t.Helper()
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func load(t *testing.T, format string, args ...any) *Table {
	t.Helper()
	table, err := Load(write(t, filepath.Join(t.TempDir(), "sign-in.yaml"), "url: "+signintest.Audience+"/\n"+fmt.Sprintf(format, args...)), nil)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

// expect checks what the table makes of a token: "NAME ROLE CLUSTER.", or "refused: …" or "unchecked: …".
func expect(t *testing.T, table *Table, token string, now time.Time, want string) {
	t.Helper()
	grant, err := table.Admit(t.Context(), token, now)
	got := fmt.Sprintf("%s %s %s.", grant.Name, grant.Role, grant.Cluster)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		got = "refused: " + refusal.Reason + "; " + refusal.Detail
	} else if unchecked, ok := errors.AsType[*Unchecked](err); ok {
		got = "unchecked: " + unchecked.Cause.Error()
	}
	if !matches(want+"*", got) || err != nil && (grant.Role != "" || strings.Contains(got, token)) {
		t.Errorf("got %q with the role %q, want %q", got, grant.Role, want)
	}
}

func TestTheFirstRowThatMatchesDecides(t *testing.T) {
	forge, stranger := signintest.Start(t), signintest.Start(t)
	table := load(t, `workloads:
- {name: pipeline, issuer: %[1]s, role: publisher, claims: {repository_id: 9007199254740993, ref_protected: true, ref: [main, "release/*"]}}
- {name: gate, issuer: %[1]s, role: reader, claims: {repository: "acme/*"}}
- {name: edge, issuer: %[1]s, audience: remit, role: agent, claims: {kubernetes.io: {serviceaccount: {name: agent}}}}
- {name: bot, issuer: %[1]s, role: reader, claims: {email: "*@example.com", groups: bots}}`, forge.URL)
	pipeline := func(id any, ref string) string {
		return forge.Token(claims{"repository": "acme/policy", "repository_id": id, "ref_protected": "true", "ref": ref})
	}
	pod := claims{"serviceaccount": claims{"name": "agent"}}
	gate := claims{"repository": "acme/gitops"}
	forgedKey := stranger.Key()
	forgedKey.KeyID = forge.Key().KeyID
	publicKeyAsSecret := jose.JSONWebKey{Key: []byte(forge.Keys()), KeyID: forgedKey.KeyID}
	parts := strings.Split(forge.Token(gate), ".")
	for name, tc := range map[string]struct{ token, want string }{
		"an id as text":           {pipeline("9007199254740993", "main"), "pipeline publisher ."},
		"an id as a number":       {pipeline(9007199254740993, "release/1/2"), "pipeline publisher ."},
		"the next id":             {pipeline(9007199254740992, "main"), "gate reader ."},
		"another branch":          {pipeline("9007199254740993", "main2"), "gate reader ."},
		"another owner":           {forge.Token(claims{"repository": "acme2/gitops"}), `refused: no row*row gate: its claim repository is "acme2/gitops"`},
		"a missing claim":         {forge.Token(nil), "refused: no row*row gate: it has no claim repository"},
		"nested claims":           {forge.Token(claims{"aud": []string{"other", "remit"}, "kubernetes.io": pod}), "edge agent edge."},
		"another row's audience":  {forge.Token(claims{"kubernetes.io": pod}), `refused: *row edge: its audience is not "remit"`},
		"no audience":             {forge.Token(claims{"repository": "acme/gitops", "aud": nil}), "refused: no row"},
		"one of a list":           {forge.Token(claims{"email": "a@example.com", "groups": []string{"x", "bots"}}), "bot reader ."},
		"an unverified email":     {forge.Token(claims{"email": "a@example.com", "groups": "bots", "email_verified": false}), "refused: *has not verified its email"},
		"expired":                 {forge.Token(claims{"repository": "acme/gitops", "exp": time.Now().Unix() - 1}), "refused: the token expired at"},
		"no expiry":               {forge.Token(claims{"repository": "acme/gitops", "exp": nil}), "refused: the token never expires"},
		"not yet valid":           {forge.Token(claims{"repository": "acme/gitops", "nbf": time.Now().Unix() + 3600}), "refused: *before the nbf"},
		"an unlisted issuer":      {stranger.Token(gate), "refused: *no row for the token's issuer"},
		"an unknown key":          {forge.TokenWith(jose.SigningKey{Algorithm: jose.ES256, Key: stranger.Key()}, gate), "refused: *not among those"},
		"a known key's id":        {forge.TokenWith(jose.SigningKey{Algorithm: jose.ES256, Key: forgedKey}, gate), "refused: the token is not valid"},
		"a shared-key algorithm":  {forge.TokenWith(jose.SigningKey{Algorithm: jose.HS256, Key: publicKeyAsSecret}, gate), "refused: the token is not a JWT"},
		"the algorithm none":      {"eyJhbGciOiJub25lIn0." + parts[1] + ".", "refused: the token is not a JWT"},
		"another token's payload": {parts[0] + "." + strings.Split(pipeline("9007199254740993", "main"), ".")[1] + "." + parts[2], "refused: the token is not valid"},
	} {
		t.Run(name, func(t *testing.T) { expect(t, table, tc.token, time.Now(), tc.want) })
	}
	if stranger.Fetches.Load() != 0 {
		t.Error("an issuer that only a token names was contacted")
	}
}

func TestClustersWithOneIssuersNameAreToldApartByTheirKeys(t *testing.T) {
	east, west, north, unlisted := signintest.Start(t), signintest.Start(t), signintest.Start(t), signintest.Start(t)
	north.Down.Store(true)
	const row = "- {issuer: kubernetes, role: agent, claims: {sub: job}, name: "
	table := load(t, "workloads:\n"+row+"north, keysURL: %s/keys}\n"+row+"east, keys: %s}\n"+row+"w, cluster: west, keys: '%s'}", north.URL, east.Keys(), west.Keys())
	same, now := claims{"iss": "kubernetes"}, time.Now()
	expect(t, table, east.Token(same), now, "east agent east.")
	expect(t, table, west.Token(same), now, "w agent west.")
	expect(t, table, north.Token(same), now, "unchecked: *503")
	north.Down.Store(false)
	expect(t, table, north.Token(same), now.Add(retryAfter), "north agent north.")
	expect(t, table, unlisted.Token(same), now.Add(retryAfter), "refused: *not among those")
	expect(t, table, east.TokenWith(jose.SigningKey{Algorithm: jose.ES256, Key: east.Key().Key}, same), now, "refused: the token does not name its key")
	if got := strings.Join(table.Clusters(), " "); got != "north east west" {
		t.Errorf("the clusters are %s", got)
	}
}

func TestRSAKeysBesideOnesOfAnUnknownKind(t *testing.T) {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	key, cluster := jose.JSONWebKey{Key: private, KeyID: "k"}, signintest.Start(t)
	public, _ := key.Public().MarshalJSON()
	table := load(t, "workloads: [{name: a, issuer: %s, role: agent, claims: {sub: job}, keys: {keys: [{kty: new}, %s]}}]", cluster.URL, public)
	expect(t, table, cluster.TokenWith(jose.SigningKey{Algorithm: jose.RS256, Key: key}, nil), time.Now(), "a agent a.")
}

func TestKeysFollowTheirIssuer(t *testing.T) {
	forge := signintest.Start(t)
	file := write(t, filepath.Join(t.TempDir(), "f.yaml"), "workloads: [{name: ci, issuer: "+forge.URL+", audience: "+signintest.Audience+", role: reader, claims: {sub: job}}]")
	table, err := Load(file, nil)
	if err != nil || forge.Fetches.Load() != 0 {
		t.Fatalf("Load = %v, after %d fetches", err, forge.Fetches.Load())
	}
	now, first := time.Now(), forge.Token(nil)
	expect(t, table, first, now, "ci reader")

	forge.Rotate()
	second := forge.Token(nil)
	for range 20 {
		expect(t, table, second, now, "refused: *not among those")
	}
	if forge.Fetches.Load() != 1 {
		t.Errorf("a burst of tokens with an unknown key caused %d fetches", forge.Fetches.Load())
	}
	now = now.Add(retryAfter)
	expect(t, table, second, now, "ci reader")

	// A withdrawn key is dropped although no token with a newer one arrives.
	forge.Rotate()
	now = now.Add(refreshAfter)
	table.Refresh(t.Context(), now)
	expect(t, table, second, now, "refused: *not among those")

	// The keys outlast an outage and a change of the file, for a time.
	forge.Down.Store(true)
	if table, err = Load(file, table); err != nil {
		t.Fatal(err)
	}
	if standing := table.Refresh(t.Context(), now.Add(time.Hour))[0]; standing.Keys != 1 || standing.Failure == nil {
		t.Errorf("during the outage: %+v", standing)
	}
	expect(t, table, forge.Token(nil), now.Add(time.Hour), "ci reader")
	expect(t, table, forge.Token(nil), now.Add(trustFor+time.Second), "unchecked: *503")
}

func TestWhatAnIssuerMayNotDo(t *testing.T) {
	elsewhere := signintest.Start(t)
	for want, answer := range map[string]http.HandlerFunc{
		"not https": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL+"/keys", http.StatusFound)
		},
		"too large":    func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat(" ", 2*maxAnswerBytes)) },
		"calls itself": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"issuer": "another"}`) },
	} {
		issuer := httptest.NewServer(answer)
		table := load(t, "workloads: [{name: ci, issuer: %s, role: reader, claims: {sub: job}}]", issuer.URL)
		expect(t, table, elsewhere.Token(claims{"iss": issuer.URL}), time.Now(), "unchecked: *"+want)
		issuer.Close()
	}
}

func TestPatterns(t *testing.T) {
	for _, tc := range []struct {
		pattern, text string
		want          bool
	}{
		{"a", "a", true}, {"a", "ab", false}, {"a", "A", false}, {"a*", "a", true}, {"a*a", "a", false}, {"a*b*c", "a/b/b/c", true},
		{"*b", "abc", false}, {"a.c", "abc", false}, {"bot[x]", "bot[x]", true}, {"a*b*b", "ab", false},
	} {
		if got := matches(tc.pattern, tc.text); got != tc.want {
			t.Errorf("matches(%q, %q) = %t", tc.pattern, tc.text, got)
		}
	}
}
