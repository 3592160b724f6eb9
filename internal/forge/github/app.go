package github

import (
	"context"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	gh "github.com/google/go-github/v93/github"
	"github.com/lestrrat-go/jwx/v3/jwa"
	"github.com/lestrrat-go/jwx/v3/jws"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
)

// renewBefore is how long a token must still be good for when it is handed out. One lasts an hour.
const renewBefore = 20 * time.Minute

// App signs in to one repository as a GitHub App, and renews its token. It is safe for concurrent use.
type App struct {
	ID int64

	mu      sync.Mutex
	token   string
	expires time.Time
	self    forge.User
	granted *gh.InstallationPermissions
}

// Permissions gives those that the gate uses, as the last token had them: "read", "write" or "".
func (a *App) Permissions() map[string]string {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := a.granted
	return map[string]string{"contents": p.GetContents(), "members": p.GetMembers(), "pull_requests": p.GetPullRequests(), "statuses": p.GetStatuses()}
}

// ParseAppKey reads the PEM file that GitHub gives for an App.
func ParseAppKey(text string) (*rsa.PrivateKey, error) {
	if block, _ := pem.Decode([]byte(text)); block != nil {
		if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
			return key, nil
		}
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes) // A failure leaves it nil.
		if key, ok := parsed.(*rsa.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, diag.WithHint(errors.New("the GitHub App's key is not an RSA private key in PEM"), `use the file from "Generate a private key" in the App's settings`)
}

// SignIn returns config with a token of the App's installation, and the account that acts with it.
func (a *App) SignIn(ctx context.Context, config forge.Config, key *rsa.PrivateKey) (forge.Config, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Until(a.expires) < renewBefore {
		if err := a.renew(ctx, config, key); err != nil {
			return config, err
		}
	}
	config.Token, config.Self = a.token, a.self
	return config, nil
}

func (a *App) renew(ctx context.Context, config forge.Config, key *rsa.PrivateKey) error {
	assertion, err := a.assertion(key)
	if err != nil {
		return err
	}
	asApp, err := openAPI(config, assertion)
	if err != nil {
		return err
	}
	const hint = "check the App's id and key, and that it is installed on the repository"
	explain := func(err error) error { return diag.WithHint(forge.Explain(err, "sign in as the GitHub App", ""), hint) }
	owner, repo, _ := strings.Cut(config.Repo, "/")
	installation, _, err := asApp.Apps.GetRepositoryInstallation(ctx, owner, repo)
	if err != nil {
		return explain(err)
	}
	// The token is for the whole installation, so that it can read who pushed to a private fork.
	token, _, err := asApp.Apps.CreateInstallationToken(ctx, installation.GetID(), &gh.InstallationTokenOptions{})
	if err != nil {
		return explain(err)
	}
	if a.self.ID == 0 {
		installed, err := openAPI(config, token.GetToken())
		if err != nil {
			return err
		}
		bot, _, err := installed.Users.Get(ctx, installation.GetAppSlug()+"[bot]")
		if err != nil {
			return explain(err)
		}
		a.self = user(bot)
	}
	a.token, a.expires, a.granted = token.GetToken(), token.GetExpiresAt().Time, token.GetPermissions()
	return nil
}

// assertion is the JWT that proves the key. GitHub takes one for at most ten minutes, and its clock may differ from ours.
func (a *App) assertion(key *rsa.PrivateKey) (string, error) {
	now := time.Now()
	claims, err := json.Marshal(struct {
		Issuer  string `json:"iss"`
		Issued  int64  `json:"iat"`
		Expires int64  `json:"exp"`
	}{strconv.FormatInt(a.ID, 10), now.Add(-time.Minute).Unix(), now.Add(8 * time.Minute).Unix()})
	if err != nil {
		return "", err
	}
	header := jws.NewHeaders()
	if err := header.Set(jws.TypeKey, "JWT"); err != nil {
		return "", err
	}
	signed, err := jws.Sign(claims, jws.WithKey(jwa.RS256(), key, jws.WithProtectedHeaders(header)))
	return string(signed), err
}
