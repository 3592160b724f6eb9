package gitrepo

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
	"regexp"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/redact"
)

// Remote is a repository to fetch from.
type Remote struct {
	// URL is anything that git accepts over https, http, ssh, git or file.
	URL string
	// Token is sent as the password over http and https, to URL alone. Without
	// it git uses its own credential helpers and ssh keys.
	Token string
}

var (
	scpLike = regexp.MustCompile(`^[\w.-]+@[\w.-]+:`)
	// cutPassword is an address whose password holds a / ? or #, so that git would take its user for the host.
	cutPassword = regexp.MustCompile(`^(?i)https?://[^/?#@\[]*:[^/?#@]*[^/?#@0-9][^/?#@]*[/?#].*@`)
)

// IsURL reports whether location is written as a git URL rather than as a path.
func IsURL(location string) bool {
	return strings.Contains(location, "://") || scpLike.MatchString(location)
}

// String returns the URL without any credentials in it.
func (r Remote) String() string { return redact.URL(r.URL) }

// redact takes credentials out of what git wrote, which may quote the URL whole or in parts.
func (r Remote) redact(text string) string {
	var secrets redact.Values
	if r.Token != "" {
		secrets = append(secrets, r.Token)
	}
	secrets.AddURL(r.URL)
	return secrets.Scrub(redact.URLs(strings.ReplaceAll(text, r.URL, r.String())))
}

// environment passes the address and token as configuration, which keeps both off the command line and the disk.
func (r Remote) environment() []string {
	if r.URL == "" {
		return nil
	}
	if scheme, rest, ok := strings.Cut(r.URL, "://"); ok {
		r.URL = strings.ToLower(scheme) + "://" + rest // Git knows its schemes in lower case only.
	}
	settings := [][2]string{{"remote.origin.url", r.URL}, {"http.lowSpeedLimit", "1"}, {"http.lowSpeedTime", "60"}}
	if u, err := url.Parse(r.URL); err == nil && r.Token != "" && strings.HasPrefix(u.Scheme, "http") {
		basic := base64.StdEncoding.EncodeToString([]byte(cmp.Or(u.User.Username(), "x-access-token") + ":" + r.Token))
		settings = append(settings, [2]string{"http.extraHeader", "Authorization: Basic " + basic}, [2]string{"http.followRedirects", "false"})
	}
	count, _ := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT")) // Unset is 0.
	var env []string
	for _, setting := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, setting[1]))
		count++
	}
	return append(env, fmt.Sprintf("GIT_CONFIG_COUNT=%d", count))
}

// Mirror opens the bare copy of a remote in dir, creating it if need be. It
// fetches nothing. The directory must belong to this process alone.
func Mirror(ctx context.Context, dir string, remote Remote) (*Repo, error) {
	if cutPassword.MatchString(remote.URL) {
		return nil, diag.WithHint(errors.New("the password in the URL holds a / ? or # that is not percent-encoded"),
			"take it out of the URL; the policy's goes in REMIT_GIT_TOKEN or --git-token-file")
	}
	if !IsURL(remote.URL) {
		path, err := filepath.Abs(remote.URL) // Git will run in dir.
		if err != nil {
			return nil, err
		}
		remote.URL = path
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	r := &Repo{dir: dir, remote: remote}
	if err := r.removeLocks(); err != nil {
		return nil, err
	}
	if _, err := r.Run(ctx, "init", "--quiet", "--bare", "--template="); err != nil {
		return nil, err
	}
	return r, nil
}

// removeLocks clears what a git that was killed has left, which would fail every later fetch.
func (r *Repo) removeLocks() error {
	return filepath.WalkDir(r.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(path, ".lock") {
			return os.Remove(path)
		}
		return err
	})
}

// Fetch brings every branch and tag of a mirror up to date, forced pushes and deletions included.
func (r *Repo) Fetch(ctx context.Context) error {
	return r.fetch(ctx, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
}

// FetchRef fetches one branch, tag or full commit id into a mirror, and returns
// its commit. An empty ref is the remote's default branch.
func (r *Repo) FetchRef(ctx context.Context, ref string) (string, error) {
	if strings.ContainsAny(ref, ":*^ ") {
		return "", fmt.Errorf("%q is not a branch, tag or commit", ref)
	}
	const tip = "refs/remit/tip"
	if err := r.fetch(ctx, "+"+cmp.Or(ref, "HEAD")+":"+tip); err != nil {
		return "", err
	}
	return r.Resolve(ctx, tip)
}

func (r *Repo) fetch(ctx context.Context, refspecs ...string) error {
	args := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}
	if strings.Contains(refspecs[0], "*") {
		args = append(args, "--prune")
	}
	if _, err := r.Run(ctx, append(append(args, "--", "origin"), refspecs...)...); err != nil {
		return fmt.Errorf("fetch %s: %w", r.remote, err)
	}
	return nil
}

// OpenOrScratch returns the repository that holds dir or, if there is none, an empty one that remove deletes.
func OpenOrScratch(ctx context.Context, dir string) (repo *Repo, remove func(), err error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, nil, err
	}
	if out, err := Open(dir).Run(ctx, "rev-parse", "--absolute-git-dir"); err == nil {
		// In a sub-folder of the work tree, git would give paths from there.
		return Open(strings.TrimRight(string(out), "\r\n")), func() {}, nil
	}
	scratch, err := os.MkdirTemp("", "remit-git-")
	if err != nil {
		return nil, nil, err
	}
	repo, remove = Open(scratch), func() { os.RemoveAll(scratch) }
	if _, err := repo.Run(ctx, "init", "--quiet", "--bare"); err != nil {
		remove()
		return nil, nil, err
	}
	return repo, remove, nil
}
