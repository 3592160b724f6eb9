package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
)

const giteaConfig = `WORK_PATH = %[1]s
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]s
ROOT_URL = http://127.0.0.1:%[2]s/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = %[1]s/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[oauth2]
; An RSA key, which is the default, takes seconds to make.
JWT_SIGNING_ALGORITHM = ES256
[webhook]
ALLOWED_HOST_LIST = loopback
[log]
LEVEL = Error
`

// GiteaPassword is the password of every account.
const GiteaPassword = "only-for-tests"

// Gitea is a running Gitea.
type Gitea struct {
	URL string
	// Admin is a site administrator, and the owner of every organisation.
	Admin   GiteaUser
	Process *Process

	tokens atomic.Int64
}

// GiteaUser is an account and a token of it.
type GiteaUser struct {
	ID    int64
	Login string
	Token string
}

// StartGitea starts an empty Gitea.
func StartGitea(t testing.TB) *Gitea {
	t.Helper()
	dir, address := UnprivilegedDir(t), FreeAddr(t)
	_, port, _ := net.SplitHostPort(address)
	config := filepath.Join(dir, "app.ini")
	WriteFile(t, config, fmt.Sprintf(giteaConfig, dir, port))
	if err := os.Chmod(config, 0o666); err != nil { // Gitea writes its secrets there.
		t.Fatal(err)
	}
	gitea := func(args ...string) Command {
		command := Program(t, "gitea", append(args, "--config", config)...).In(dir).With("HOME=" + dir)
		command.Unprivileged = true
		return command
	}
	g := &Gitea{URL: "http://" + address, Process: gitea("web").Start(t)}
	g.Process.Await(t, "Gitea to answer", func() error {
		return g.Try(GiteaUser{}, http.MethodGet, "/version", nil, nil)
	})
	gitea("admin", "user", "create", "--admin", "--username", "root", "--password", GiteaPassword,
		"--email", "root@example.com", "--must-change-password=false").Expect(t, 0)
	g.Admin = g.WithScopes(t, GiteaUser{ID: 1, Login: "root"}, "all")
	return g
}

// Fields is the body of a request.
type Fields map[string]any

// Try calls the API, below /api/v1, and decodes the reply into out unless that is nil.
// A user without a token signs in with the password.
func (g *Gitea) Try(as GiteaUser, method, path string, body Fields, out any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	req, err := http.NewRequest(method, g.URL+"/api/v1"+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	if as.Token != "" {
		req.Header.Set("Authorization", "token "+as.Token)
	} else if as.Login != "" {
		req.SetBasicAuth(as.Login, GiteaPassword)
	}
	resp, err := (&http.Client{Timeout: Patience}).Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if resp.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, reply)
	}
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal(reply, out)
}

// Call is [Gitea.Try], and fails the test on an error.
func (g *Gitea) Call(t testing.TB, as GiteaUser, method, path string, body Fields, out any) {
	t.Helper()
	if err := g.Try(as, method, path, body, out); err != nil {
		t.Fatal(err)
	}
}

// AddUser makes an account, with the address LOGIN@example.com and a token that has every scope.
func (g *Gitea) AddUser(t testing.TB, login string) GiteaUser {
	t.Helper()
	var user GiteaUser
	g.Call(t, g.Admin, http.MethodPost, "/admin/users",
		Fields{"username": login, "email": login + "@example.com", "password": GiteaPassword, "must_change_password": false}, &user)
	return g.WithScopes(t, user, "all")
}

// WithScopes returns the user with a new token.
func (g *Gitea) WithScopes(t testing.TB, user GiteaUser, scopes ...string) GiteaUser {
	t.Helper()
	var token struct{ SHA1 string }
	user.Token = ""
	g.Call(t, user, http.MethodPost, "/users/"+user.Login+"/tokens", Fields{"name": fmt.Sprint("t", g.tokens.Add(1)), "scopes": scopes}, &token)
	user.Token = token.SHA1
	return user
}

// AddOrg makes an organisation.
func (g *Gitea) AddOrg(t testing.TB, org string) {
	t.Helper()
	g.Call(t, g.Admin, http.MethodPost, "/orgs", Fields{"username": org}, nil)
}

// AddTeam makes a team that may write to all of the organisation's repositories.
func (g *Gitea) AddTeam(t testing.TB, org, name string, members ...GiteaUser) {
	t.Helper()
	var team struct{ ID int64 }
	g.Call(t, g.Admin, http.MethodPost, "/orgs/"+org+"/teams", Fields{
		"name": name, "includes_all_repositories": true,
		"units_map": Fields{"repo.code": "write", "repo.pulls": "write", "repo.issues": "write"},
	}, &team)
	for _, member := range members {
		g.Call(t, g.Admin, http.MethodPut, fmt.Sprintf("/teams/%d/members/%s", team.ID, member.Login), nil, nil)
	}
}
