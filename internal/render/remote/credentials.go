package remote

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"go.yaml.in/yaml/v3"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/redact"
	"github.com/remit/remit/internal/yamldoc"
)

const (
	credentialsVariable     = "REMIT_CREDENTIALS"      //nolint:gosec // It is the name of a variable.
	credentialsFileVariable = "REMIT_CREDENTIALS_FILE" //nolint:gosec // It is the name of a variable.
	// tokenUser is the user that goes with a bare token. GitHub, GitLab and Gitea accept it.
	tokenUser = "x-access-token"
)

// given gives the credentials that the environment names for a host. They go
// over plain HTTP only to loopback, or if their line starts with http://.
func (f *Fetcher) given(u *url.URL) (auth.Credential, error) {
	byOrigin, err := once(f, "credentials", f.readGiven)
	host := strings.ToLower(u.Host)
	found, ok := byOrigin[u.Scheme+"://"+host]
	if !ok && isLoopback(u) {
		found = byOrigin["https://"+host]
	}
	return f.handOut(found), err
}

func (f *Fetcher) readGiven() (map[string]auth.Credential, error) {
	byOrigin := map[string]auth.Credential{}
	if file := os.Getenv(credentialsFileVariable); file != "" {
		text, err := f.readTrusted(file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", credentialsFileVariable, err)
		}
		if err := parseCredentials(file, string(text), byOrigin); err != nil {
			return nil, err
		}
	}
	return byOrigin, parseCredentials(credentialsVariable, os.Getenv(credentialsVariable), byOrigin)
}

// parseCredentials reads lines of HOST=USER:PASSWORD or HOST=TOKEN. Its error quotes no part of one.
func parseCredentials(source, text string, into map[string]auth.Credential) error {
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		host, secret, hasValue := strings.Cut(line, "=")
		host, secret = strings.ToLower(strings.TrimSpace(host)), strings.TrimSpace(secret)
		if host = strings.TrimPrefix(host, "oci://"); !strings.Contains(host, "://") {
			host = "https://" + host
		}
		u, ok := parse(host)
		if !hasValue || !ok || u.User != nil || strings.Trim(u.Path, "/") != "" {
			err := fmt.Errorf("line %d of %s does not start with a host and =", i+1, source)
			return diag.WithHint(err, "write each line as HOST=USER:PASSWORD or HOST=TOKEN, with no path after the host")
		}
		user, password, hasUser := strings.Cut(secret, ":")
		if !hasUser {
			user, password = tokenUser, secret
		}
		// CI leaves a secret empty in a job that may not have it.
		if password != "" {
			into[u.Scheme+"://"+u.Host] = auth.Credential{Username: user, Password: password}
		}
	}
	return nil
}

// repositoryCredential gives the credentials for a chart repository: the given ones, or those of "helm repo add".
func (f *Fetcher) repositoryCredential(u *url.URL) (auth.Credential, error) {
	if found, err := f.given(u); found != auth.EmptyCredential || err != nil {
		return found, err
	}
	type repository struct{ URL, Username, Password string }
	repositories, err := once(f, "helm repositories", func() ([]repository, error) {
		var config struct{ Repositories []repository }
		file := cmp.Or(os.Getenv("HELM_REPOSITORY_CONFIG"), helmConfig("repositories.yaml"))
		text, err := f.readTrusted(file)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errUntrusted) {
			return nil, nil
		}
		if err == nil && yaml.Unmarshal(text, &config) != nil {
			err = fmt.Errorf("%s is not a list of Helm repositories", file)
		}
		return config.Repositories, err
	})
	var best repository
	for _, r := range repositories {
		if r.Password != "" && len(r.URL) > len(best.URL) && Listed([]string{r.URL}, u.String()) {
			best = r
		}
	}
	return f.handOut(auth.Credential{Username: best.Username, Password: best.Password}), err
}

// registryCredential gives the credentials for a registry: the given ones, or those of "helm registry
// login" or "docker login". A store that cannot be used is passed over, since a public chart needs
// none, and passedOver says why.
func (f *Fetcher) registryCredential(ctx context.Context, u *url.URL) (found auth.Credential, passedOver, err error) {
	if found, err := f.given(u); found != auth.EmptyCredential || err != nil || u.Scheme == "http" && !isLoopback(u) {
		return found, nil, err
	}
	home, _ := os.UserHomeDir() // Without one the paths are relative, and are refused.
	for _, file := range []string{
		cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmConfig("registry", "config.json")),
		filepath.Join(cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker")), "config.json"),
	} {
		found, err := once(f, "login "+file+" "+u.Host, func() (auth.Credential, error) { return f.login(ctx, file, u.Host) })
		if found != auth.EmptyCredential {
			return f.handOut(found), nil, nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			passedOver = cmp.Or(passedOver, err)
		}
	}
	return auth.EmptyCredential, passedOver, nil
}

// login asks a file in Docker's format, and the credential helper that it may name.
func (f *Fetcher) login(ctx context.Context, file, host string) (found auth.Credential, err error) {
	if err := f.checkTrusted(file); err != nil {
		return found, err
	}
	store, err := credentials.NewStore(file, credentials.StoreOptions{})
	if err == nil {
		found, err = store.Get(ctx, credentials.ServerAddressFromRegistry(host))
	}
	if err != nil {
		// The library's error may quote what it failed to decode.
		return auth.EmptyCredential, fmt.Errorf("%s, or the credential helper that it names, could not be used", file)
	}
	return found, nil
}

func helmConfig(name ...string) string {
	home, _ := os.UserHomeDir() // Without one the path is relative, and is refused.
	usual := filepath.Join(home, ".config")
	if runtime.GOOS == "darwin" {
		usual = filepath.Join(home, "Library", "Preferences")
	}
	dir := cmp.Or(os.Getenv("HELM_CONFIG_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), usual), "helm"))
	return filepath.Join(dir, filepath.Join(name...))
}

var errUntrusted = errors.New("lies in the repository being rendered, so it is not read")

// checkTrusted refuses a file that the repository could have written, or could have linked elsewhere.
func (f *Fetcher) checkTrusted(file string) error {
	if _, err := os.Stat(file); err != nil || f.Untrusted == "" {
		return redact.FileError(err)
	}
	repository, err := os.Stat(f.Untrusted)
	if err != nil {
		return err
	}
	written, err := filepath.Abs(file)
	if err != nil {
		return err
	}
	resolved, err := filepath.EvalSymlinks(written)
	for _, name := range []string{written, resolved} {
		for ; name != filepath.Dir(name); name = filepath.Dir(name) {
			if info, err := os.Stat(name); err == nil && os.SameFile(info, repository) {
				return diag.WithHint(fmt.Errorf("%s %w", file, errUntrusted), "keep credentials outside the checkout")
			}
		}
	}
	return err
}

func (f *Fetcher) readTrusted(file string) ([]byte, error) {
	if err := f.checkTrusted(file); err != nil {
		return nil, err
	}
	raw, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return yamldoc.Text(raw)
}

// handOut remembers the forms in which a credential could turn up in an error.
func (f *Fetcher) handOut(c auth.Credential) auth.Credential {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, secret := range []string{c.Password, c.RefreshToken, c.AccessToken} {
		if secret != "" {
			f.secrets = append(f.secrets, secret, url.QueryEscape(secret), base64.StdEncoding.EncodeToString([]byte(c.Username+":"+secret)))
		}
	}
	return c
}
