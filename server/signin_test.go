package server

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/signin/signintest"
	"github.com/remit/remit/test/harness"
)

type claims = signintest.Claims

// signInRig is a server whose sign-in file gives each role to the subject of that name, and admits the group acme.
type signInRig struct {
	*rig
	issuer *signintest.Issuer
}

func startWithSignIn(t *testing.T) signInRig {
	issuer, address := signintest.Start(t), harness.FreeAddr(t)
	text := fmt.Sprintf("url: http://%s\npeople: {issuer: %s, clientID: remit, claims: {groups: acme}}\nworkloads:\n", address, issuer.URL)
	for _, role := range api.Roles() {
		text += fmt.Sprintf("- {name: the-%s, issuer: %s, audience: %s, role: %[1]s, claims: {sub: %[1]s}}\n", role, issuer.URL, signintest.Audience)
	}
	file := filepath.Join(t.TempDir(), "sign-in.yaml")
	harness.WriteFile(t, file, text)
	issuer.SignsIn(claims{"preferred_username": "<i>ada", "groups": []string{"acme"}}, nil)
	return signInRig{startForUploads(t, Config{SignIn: file, Listen: address}), issuer}
}

func (r signInRig) edit(old, replacement string) {
	harness.WriteFile(r.t, r.config.SignIn, strings.Replace(harness.ReadFile(r.t, r.config.SignIn), old, replacement, 1))
}

// visitor is a browser without a screen.
type visitor struct {
	t      *testing.T
	client *http.Client
	// at is where the last visit ended, after redirects.
	at *url.URL
	answer
}

func newVisitor(t *testing.T) *visitor {
	jar, err := cookiejar.New(nil)
	check(t, err)
	return &visitor{t: t, client: &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}}
}

func (v *visitor) visit(method, address string) *visitor {
	v.t.Helper()
	req, err := http.NewRequestWithContext(v.t.Context(), method, address, nil)
	check(v.t, err)
	req.Header.Set("Accept", "text/html")
	resp, err := v.client.Do(req)
	check(v.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(v.t, err)
	v.at, v.answer = resp.Request.URL, answer{resp.StatusCode, resp.Header, string(body)}
	return v
}

func (v *visitor) follow(text string) *visitor {
	v.t.Helper()
	link := regexp.MustCompile(`href="([^"]*)">` + text).FindStringSubmatch(v.body)
	if link == nil {
		v.t.Fatalf("no link says %q in: %s", text, v.body)
	}
	address, err := v.at.Parse(html.UnescapeString(link[1]))
	check(v.t, err)
	return v.visit(http.MethodGet, address.String())
}

func (v *visitor) expect(status int, says string) {
	v.t.Helper()
	if v.status != status || !strings.Contains(v.body, says) {
		v.t.Errorf("%s: got %d, want %d and %q in:\n%s", v.at.Path, v.status, status, says, v.body)
	}
}

func (r signInRig) signIn(page string) *visitor {
	r.t.Helper()
	return newVisitor(r.t).visit(http.MethodGet, r.URL()+page).follow("Sign in with")
}

func TestEveryRouteAgainstEveryWayOfSigningIn(t *testing.T) {
	t.Parallel()
	r := startWithSignIn(t)
	person := r.signIn("/")
	var cookies []string
	for _, cookie := range person.client.Jar.Cookies(person.at) {
		cookies = append(cookies, cookie.String())
	}
	callers := map[string]string{"person": "Cookie: " + strings.Join(cookies, "; "), "stranger": bearer(r.issuer.Token(claims{"sub": "stranger"}))}
	for _, role := range api.Roles() {
		callers[role] = bearer(r.issuer.Token(claims{"sub": role}))
	}
	for name, who := range whoMayCall {
		method, path, _ := strings.Cut(name, " ")
		for caller, header := range callers {
			want := who == "everybody" || slices.Contains(strings.Fields(who), strings.Replace(caller, "person", "reader", 1))
			got := r.request(method, path, "", header)
			if refused := got.status == 401 || got.status == 403; refused == want || got.status == 0 || got.status >= 500 {
				t.Errorf("%s by %s: %d %.200s, want allowed %t", name, caller, got.status, got.body, want)
			}
		}
	}
}

func TestWorkloadsSignInByTheFileAsItIsNow(t *testing.T) {
	t.Parallel()
	r := startWithSignIn(t)
	publisher, agent, static := r.issuer.Token(claims{"sub": "publisher"}), r.issuer.Token(claims{"sub": "agent"}), bearer(r.token("old", api.RoleReader))
	get := func(path string) func() string {
		return func() string { return r.request(http.MethodGet, path, "", static).body }
	}
	r.upload(publisher, "one", "stable", 1)
	r.awaitText("the audit trail", "oidc:the-publisher (publisher)", get("/api/v1/audit"))
	r.awaitText("the fleet", `"unheard":["the-agent"]`, get(api.FleetPath))
	if err := r.api(agent).Do(t.Context(), http.MethodPost, api.ReportsPath, api.AgentReport{Cluster: "another"}, nil); api.Status(err) != http.StatusForbidden {
		t.Errorf("a report for another cluster: %v", err)
	}

	r.edit("role: agent", "role: agnet")
	r.awaitText("the metrics", "remit_sign_in_file_invalid 1", get("/metrics"))
	if got := r.serving("stable", bearer(agent)); got != "one" {
		t.Errorf("with a fault in the file, the agent gets %s", got)
	}
	r.edit("role: agnet, claims: {sub: agent}", "role: agent, claims: {sub: successor}")
	r.awaitText("the bundle", "401", func() string { return r.serving("stable", bearer(agent)) })
	r.awaitText("the metrics", "remit_sign_in_file_invalid 0", get("/metrics"))
	r.awaitLog("row the-agent: its claim sub is")
	if got := r.serving("stable", bearer(agent)); strings.Contains(got, "the-agent") || strings.Contains(got+r.logs.String(), agent) {
		t.Errorf("a refusal shows a row or the token: %s", got)
	}

	// A server starts without its issuer, and then can tell neither way.
	r.issuer.Down.Store(true)
	r.rig = r.restart()
	if got := r.serving("stable", bearer(publisher)); !strings.HasPrefix(got, "503") {
		t.Errorf("without the issuer: %s", got)
	}
	r.awaitText("the metrics", "remit_sign_in_failing_issuers 1", get("/metrics"))
	r.signIn("/").expect(http.StatusServiceUnavailable, "no usable answer from the issuer")
}

func TestEachSignInMetricHasAnAlert(t *testing.T) {
	t.Parallel()
	r := startWithSignIn(t)
	names := func(text string) []string {
		found := regexp.MustCompile(`remit_sign_in_[a-z_]+`).FindAllString(text, -1)
		slices.Sort(found)
		return slices.Compact(found)
	}
	given := names(r.request(http.MethodGet, "/metrics", "", bearer(r.token("scraper", api.RoleReader))).body)
	watched := names(harness.ReadFile(t, harness.Path(t, "deploy/monitoring/alerts.yaml")))
	if len(given) == 0 || !slices.Equal(given, watched) {
		t.Errorf("the server gives %v, and the alerts use %v", given, watched)
	}
}

func TestALongPollEndsWhenItsSignInExpires(t *testing.T) {
	t.Parallel()
	r := startWithSignIn(t)
	publisher := r.issuer.Token(claims{"sub": "publisher"})
	r.upload(publisher, "one", "stable", 1)
	const bundle = "/bundles/stable/cluster.tar.gz"
	etag := r.request(http.MethodGet, bundle, "", bearer(publisher)).header.Get("Etag")
	expiring := r.issuer.Token(claims{"sub": "agent", "exp": time.Now().Unix() + 2})
	got := r.request(http.MethodGet, bundle, "", bearer(expiring), "If-None-Match: "+etag, "Prefer: wait=60")
	if got.status != http.StatusUnauthorized || !strings.Contains(got.body, "the token expired") {
		t.Errorf("got %d %.200q", got.status, got.body)
	}
}

func TestALinkLeadsToItsPageAfterSignIn(t *testing.T) {
	t.Parallel()
	r := startWithSignIn(t)
	const page = "/denials?search=shop%2Fapi&team=a+b"
	v := newVisitor(t).visit(http.MethodGet, r.URL()+page)
	v.expect(http.StatusUnauthorized, "Sign in to Remit")
	if challenges := v.header.Values("Www-Authenticate"); len(challenges) != 1 {
		t.Errorf("the browser would ask for a password: %q", challenges)
	}
	v.follow("Sign in with").expect(http.StatusOK, "&lt;i&gt;ada")
	if v.at.RequestURI() != page {
		t.Errorf("the sign-in ended on %s", v.at)
	}

	r.rig = r.restart()
	v.visit(http.MethodGet, r.URL()+"/fleet").expect(http.StatusOK, "Sign out")
	v.visit(http.MethodPost, r.URL()+"/auth/sign-out").expect(http.StatusUnauthorized, "Sign in to Remit")

	// A token still works as the password, and leads to the page too.
	v.visit(http.MethodGet, r.URL()+page).follow("use a token")
	if !slices.Contains(v.header.Values("Www-Authenticate"), `Basic realm="remit"`) {
		t.Errorf("the browser would not ask for a password: %v", v.header)
	}
	v.at.User = url.UserPassword("me", r.token("me", api.RoleReader))
	if v.visit(http.MethodGet, v.at.String()); v.status != http.StatusOK || v.at.RequestURI() != page {
		t.Errorf("with a token: %d at %s", v.status, v.at.RequestURI())
	}

	v = r.signIn("/")
	r.edit("groups: acme", "groups: acme, sub: job")
	r.awaitText("a session from before the change", "Sign in to Remit", func() string { return v.visit(http.MethodGet, r.URL()).body })
}

func TestWhoIsNotSignedIn(t *testing.T) {
	t.Parallel()
	r := startWithSignIn(t)
	for _, tc := range []struct {
		idToken, userInfo claims
		status            int
		says              string
	}{
		{claims{"email": "eve@example.com", "groups": "other"}, claims{"groups": "acme"}, 403, "the account eve@example.com may not read"},
		{claims{"groups": "acme", "aud": "another"}, nil, 403, "for another client"},
		{claims{"groups": "acme", "nonce": "another"}, nil, 403, "for another sign-in"},
		{claims{"groups": "acme", "iss": "https://another.example.com"}, nil, 403, "not valid"},
		{claims{"groups": "acme", "exp": 1}, nil, 403, "expired"},
		{nil, claims{"groups": "acme", "sub": "another"}, 503, "no usable answer"},
		{nil, claims{"groups": "acme"}, 200, "Sign out"},
	} {
		r.issuer.SignsIn(tc.idToken, tc.userInfo)
		v := r.signIn("/rules")
		v.expect(tc.status, tc.says)
		if v.visit(http.MethodGet, r.URL()+"/rules"); (v.status == http.StatusOK) != (tc.status == http.StatusOK) {
			t.Errorf("after %q, a page answers %d", tc.says, v.status)
		}
	}

	// An answer of the provider counts only in the browser that asked for it.
	first := newVisitor(t)
	first.client.CheckRedirect = func(req *http.Request, _ []*http.Request) error {
		if req.URL.Path == "/auth/callback" {
			return http.ErrUseLastResponse
		}
		return nil
	}
	callback := first.visit(http.MethodGet, r.URL()+"/auth/sign-in?next=/trends").header.Get("Location")
	second := newVisitor(t).visit(http.MethodGet, callback)
	second.expect(http.StatusForbidden, "begun in another browser")
	second.follow("Try again").expect(http.StatusOK, "<h1>Trends")
	first.visit(http.MethodGet, callback+"&error=access_denied").expect(http.StatusForbidden, "cancelled or denied")
	first.visit(http.MethodGet, strings.Replace(callback, "state=", "state=AAAA", 1)).expect(http.StatusForbidden, "not begun here")
	first.visit(http.MethodGet, strings.Replace(callback, "code=", "code=A", 1)).expect(http.StatusForbidden, "invalid_grant")
}
