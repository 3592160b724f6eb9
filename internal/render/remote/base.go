package remote

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/render/tree"
)

// Every spelling that kustomize would fetch or clone.
var remoteForm = regexp.MustCompile(`(?i)^(git::|gh:|https?:|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@|github\.com[:/])`)

// IsURL reports whether kustomize could take an entry for something to fetch.
func IsURL(entry string) bool { return remoteForm.MatchString(entry) }

// File gives a file that a kustomization names by URL.
func (f *Fetcher) File(ctx context.Context, address string) ([]byte, error) {
	if !Listed(f.Bases, address) {
		return nil, &UnlistedError{Display(address), basesSetting}
	}
	return once(f, "file "+address, func() ([]byte, error) {
		return get(ctx, only(f.Bases, basesSetting), address, maxDownloadBytes)
	})
}

// IsFile reports whether an entry of resources names a file to download, not a repository.
func IsFile(entry string) bool {
	u, ok := parse(entry)
	if !ok || !strings.HasPrefix(u.Scheme, "http") || strings.Contains(u.Path, "//") || u.Query().Has("ref") {
		return false
	}
	extension := path.Ext(u.Path)
	return extension == ".yaml" || extension == ".yml" || extension == ".json"
}

// Base gives the git repository that a kustomization names by URL, and the path in it.
// The tree is valid until the fetcher is closed.
func (f *Fetcher) Base(ctx context.Context, entry string) (fsys tree.FS, dir string, err error) {
	repo, dir, ref := splitBase(entry)
	if !Listed(f.Bases, repo) {
		return nil, "", &UnlistedError{Display(repo), basesSetting}
	}
	commit, err := once(f, "base "+repo+" "+ref, func() (*tree.Commit, error) { return f.clone(ctx, repo, ref) })
	if err != nil {
		return nil, "", fmt.Errorf("fetch %s: %w", Display(repo), err)
	}
	return commit, dir, nil
}

// splitBase takes an entry apart as kustomize does: the repository ends after
// "_git/NAME", at "//", at ".git", or else after two segments.
func splitBase(entry string) (repo, dir, ref string) {
	entry, rawQuery, _ := strings.Cut(strings.TrimPrefix(entry, "git::"), "?")
	query, _ := url.ParseQuery(rawQuery)
	ref = cmp.Or(query.Get("ref"), query.Get("version"), "HEAD")
	if strings.HasPrefix(strings.ToLower(entry), "github.com") {
		entry = "https://github.com/" + strings.TrimLeft(entry[len("github.com"):], ":/")
	}
	u, ok := parse(entry)
	if !ok {
		return entry, "", ref
	}
	for _, form := range baseForms {
		if parts := form.FindStringSubmatch(u.Path); parts != nil {
			u.Path, u.RawPath, dir = parts[1], "", parts[2]
			break
		}
	}
	return u.String(), dir, ref
}

var baseForms = []*regexp.Regexp{
	regexp.MustCompile(`^(.*?/_git/[^/]+)/*(.*)$`),
	regexp.MustCompile(`^(.+?)//(.*)$`),
	regexp.MustCompile(`^(.+?\.git)/*(.*)$`),
	regexp.MustCompile(`^(/[^/]+/[^/]+)/(.*)$`),
}

func (f *Fetcher) clone(ctx context.Context, repo, ref string) (*tree.Commit, error) {
	dir, err := os.MkdirTemp("", "remit-base-")
	if err != nil {
		return nil, err
	}
	f.onClose(func() error { return os.RemoveAll(dir) })
	mirror, err := gitrepo.Mirror(ctx, dir, gitrepo.Remote{URL: repo})
	if err != nil {
		return nil, err
	}
	if _, err := mirror.Run(ctx, "-c", "http.followRedirects=false", "fetch", "--quiet", "--depth=1", "--no-tags", "--end-of-options", repo, ref); err != nil {
		return nil, err
	}
	commit, err := tree.OpenCommit(ctx, dir, "FETCH_HEAD")
	if err == nil {
		f.onClose(commit.Close)
	}
	return commit, err
}
