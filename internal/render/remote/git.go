package remote

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/render/tree"
)

var (
	commitForm = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	// Git tells these apart only in words.
	gitRedirected   = regexp.MustCompile(`returned error: 30\d`)
	gitNotFound     = regexp.MustCompile(`repository '.*' not found`)
	gitUnauthorized = regexp.MustCompile(`could not read (Username|Password)|Authentication failed|returned error: 401`)
)

// listedGit gives the spelling of a repository that the prefixes allow. A repository that
// is named over SSH is fetched over HTTPS if only that is listed, since CI seldom has a key.
func listedGit(prefixes []string, address, setting string) (string, error) {
	u, ok := parse(anonymous(address))
	if !ok {
		return "", &UnlistedError{Display(address), setting}
	}
	if Listed(prefixes, address) && slices.Contains([]string{"https", "http", "ssh"}, u.Scheme) {
		return u.String(), nil
	}
	if u.Scheme == "ssh" && (u.Port() == "" || u.Port() == "22") {
		u = &url.URL{Scheme: "https", Host: u.Hostname(), Path: u.Path}
	}
	if u.Scheme == "https" && Listed(prefixes, u.String()) {
		return u.String(), nil
	}
	return "", &UnlistedError{trimRepository(Display(u.String())), setting}
}

func (f *Fetcher) git(ctx context.Context, source Source, prefixes []string, setting string) (*Files, error) {
	address, err := listedGit(prefixes, source.URL, setting)
	if err != nil {
		return nil, err
	}
	return once(f, "git "+address+" "+source.Ref, func() (*Files, error) {
		from, err := f.gitRemote(address)
		if err != nil {
			return nil, f.explain(address, err)
		}
		files, err := f.clone(ctx, from, source)
		switch {
		case err == nil:
		case gitUnauthorized.MatchString(err.Error()):
			err = statusError(http.StatusUnauthorized)
		case gitNotFound.MatchString(err.Error()):
			err = diag.WithHint(statusError(http.StatusNotFound), "check the URL; a forge says the same of a repository that the credentials may not read")
		}
		return files, f.explain(address, err)
	})
}

// gitRemote gives the place to fetch from. Without given credentials, git uses the user's own helpers and keys.
func (f *Fetcher) gitRemote(address string) (gitrepo.Remote, error) {
	contacted, err := f.mirrored(address)
	u, hasHost := parse(contacted)
	if err != nil || !hasHost {
		return gitrepo.Remote{URL: contacted}, err
	}
	credential, err := f.given(u)
	if credential.Password != "" && strings.HasPrefix(u.Scheme, "http") {
		u.User = url.User(credential.Username)
		return gitrepo.Remote{URL: u.String(), Token: credential.Password}, nil
	}
	return gitrepo.Remote{URL: contacted}, err
}

// Own gives another revision of the repository being rendered, if the policy lists it. With an origin,
// it is fetched from there. Without one, it is taken from the clone in dir if that has it, and otherwise fetched.
func (f *Fetcher) Own(ctx context.Context, source Source, dir string, origin gitrepo.Remote) (*Files, error) {
	if _, err := listedGit(f.Sources, source.URL, SourcesSetting); err != nil {
		return nil, err
	}
	return once(f, "own "+source.Ref, func() (*Files, error) {
		if origin.URL != "" {
			files, err := f.clone(ctx, origin, source)
			return files, f.explain(source.URL, err)
		}
		if files := f.inClone(ctx, dir, source); files != nil {
			return files, nil
		}
		return f.Source(ctx, source)
	})
}

// inClone finds a branch, tag or commit in a clone. It leaves a range to the server, which has all the tags.
func (f *Fetcher) inClone(ctx context.Context, dir string, source Source) *Files {
	if dir == "" {
		return nil
	}
	names := []string{source.Ref}
	if !commitForm.MatchString(source.Ref) {
		names = nil
		for _, name := range source.candidates() {
			// What the origin holds is what a reconciler sees.
			if branch, ok := strings.CutPrefix(name, "refs/heads/"); ok {
				names = append(names, "refs/remotes/origin/"+branch)
			}
			names = append(names, name)
		}
	}
	for _, name := range names {
		if strings.ContainsAny(name, "~^:@ ") {
			return nil // Git would read it as an expression.
		}
		if files, err := f.open(ctx, gitrepo.Open(dir), name, name); err == nil {
			return files
		}
	}
	return nil
}

// candidates gives the full names that the ref may stand for, in git's order.
func (s Source) candidates() []string {
	switch ref := cmp.Or(s.Ref, "HEAD"); {
	case strings.HasPrefix(ref, Semver):
		return nil
	case ref == "HEAD" || strings.HasPrefix(ref, "refs/"):
		return []string{ref}
	}
	return []string{"refs/tags/" + s.Ref, "refs/heads/" + s.Ref}
}

// clone fetches one commit into a scratch repository, so that no setting of the checkout applies.
func (f *Fetcher) clone(ctx context.Context, from gitrepo.Remote, source Source) (*Files, error) {
	dir, err := os.MkdirTemp("", "remit-source-")
	if err != nil {
		return nil, err
	}
	f.onClose(func() error { return os.RemoveAll(dir) })
	repo, err := gitrepo.Mirror(ctx, dir, from)
	if err != nil {
		return nil, err
	}
	// A redirect could lead anywhere, and no digest proves a branch.
	if _, err := repo.Run(ctx, "config", "http.followRedirects", "false"); err != nil {
		return nil, err
	}
	listing, err := repo.Run(ctx, "ls-remote", "origin")
	if err != nil && gitRedirected.MatchString(err.Error()) {
		// GitLab redirects to the spelling with .git.
		if !strings.HasSuffix(from.URL, ".git") {
			from.URL = strings.TrimRight(from.URL, "/") + ".git"
			return f.clone(ctx, from, source)
		}
		err = diag.WithHint(err, "a redirect is not followed; name the repository's new URL as its mirror in render.mirrors")
	}
	if err != nil {
		return nil, err
	}
	name, err := source.choose(string(listing))
	if err != nil {
		return nil, err
	}
	if _, err := repo.Run(ctx, "fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", "origin", name); err != nil {
		return nil, err
	}
	return f.open(ctx, repo, "FETCH_HEAD", name)
}

// choose gives the commit or the full name to fetch, from the output of git ls-remote.
func (s Source) choose(listing string) (string, error) {
	if commitForm.MatchString(s.Ref) {
		return s.Ref, nil
	}
	names := map[string]bool{}
	for line := range strings.Lines(listing) {
		_, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		names[name] = true
	}
	for _, name := range s.candidates() {
		if names[name] {
			return name, nil
		}
	}
	var tags []string
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if tag, ok := strings.CutPrefix(name, "refs/tags/"); ok {
			tags = append(tags, tag)
		}
	}
	if i := choose(tags, strings.TrimPrefix(s.Ref, Semver)); i >= 0 && s.Ref != "" {
		return "refs/tags/" + tags[i], nil
	}
	return "", errors.New("the repository has no such branch or tag")
}

// open gives the files of a revision, which was asked for by the given name.
func (f *Fetcher) open(ctx context.Context, repo *gitrepo.Repo, revision, name string) (*Files, error) {
	id, err := repo.Resolve(ctx, revision)
	if err != nil {
		return nil, err
	}
	commit, err := tree.OpenCommit(ctx, repo.Dir(), id)
	if err != nil {
		return nil, err
	}
	f.onClose(commit.Close)
	return &Files{FS: tree.Record(commit), Revision: id, Pinned: name == id, Tagged: strings.HasPrefix(name, "refs/tags/")}, nil
}
