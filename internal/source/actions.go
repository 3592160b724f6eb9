package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/remit/remit/internal/diag"
)

const (
	// actionsTokenUse is how long one token is used. GitHub's last five minutes.
	actionsTokenUse     = time.Minute
	actionsTokenTimeout = 30 * time.Second
)

// ActionsTokens asks the runner of a GitHub Actions job for the job's OIDC tokens.
type ActionsTokens struct {
	address, secret string

	mu       sync.Mutex
	token    string
	obtained time.Time
}

// NewActionsTokens returns the source of a job's tokens for an audience. It makes no request.
func NewActionsTokens(getenv func(string) string, audience string) (*ActionsTokens, error) {
	address, err := url.Parse(getenv("ACTIONS_ID_TOKEN_REQUEST_URL"))
	secret := getenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN")
	if err == nil && address.Host != "" && secret != "" {
		query := address.Query()
		query.Set("audience", audience)
		address.RawQuery = query.Encode()
		return &ActionsTokens{address: address.String(), secret: secret}, nil
	}
	hint := "--oidc is for a GitHub Actions job; elsewhere, give a token in REMIT_TOKEN or --token-file"
	switch {
	case getenv("GITLAB_CI") != "":
		hint = "give the job id_tokens: {REMIT_TOKEN: {aud: $REMIT_SERVER}}"
	case getenv("GITEA_ACTIONS") != "":
		hint = "set REMIT_TOKEN to a token from remit token create"
	case getenv("GITHUB_ACTIONS") != "":
		hint = "give the job permissions: {id-token: write}; a pull_request run from a fork never has it"
	}
	return nil, diag.WithHint(errors.New("no runner offers an OIDC token here: ACTIONS_ID_TOKEN_REQUEST_URL and ACTIONS_ID_TOKEN_REQUEST_TOKEN are not both set"), hint)
}

// Token returns a token that has most of its life ahead of it.
func (a *ActionsTokens) Token(ctx context.Context) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.obtained) < actionsTokenUse {
		return a.token, nil
	}
	token, err := a.request(ctx)
	if err != nil {
		return "", diag.WithHint(fmt.Errorf("ask the runner for an OIDC token: %w", err), "run the job again")
	}
	a.token, a.obtained = token, time.Now()
	return token, nil
}

func (a *ActionsTokens) request(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, actionsTokenTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, a.address, nil)
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+a.secret)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("it answered %s", resp.Status)
	}
	var answer struct {
		Value string `json:"value"`
	}
	if json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&answer) != nil || answer.Value == "" {
		return "", errors.New("its answer holds no token")
	}
	return answer.Value, nil
}
