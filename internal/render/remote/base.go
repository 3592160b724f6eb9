package remote

import (
	"cmp"
	"context"
	"net/url"
	"path"
	"regexp"
	"strings"
)

// Every spelling that kustomize would fetch or clone.
var remoteForm = regexp.MustCompile(`(?i)^(git::|gh:|https?:|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@|github\.com[:/])`)

// IsURL reports whether kustomize could take an entry for something to fetch.
func IsURL(entry string) bool { return remoteForm.MatchString(entry) }

// File gives a file that a kustomization names by URL.
func (f *Fetcher) File(ctx context.Context, address string) ([]byte, error) {
	if !Listed(f.Bases, address) {
		return nil, &UnlistedError{Display(address), BasesSetting}
	}
	return once(f, "file "+address, func() ([]byte, error) {
		data, err := download{Fetcher: f, from: Display(address), prefixes: f.Bases, setting: BasesSetting}.get(ctx, address, maxDownloadBytes)
		return data, f.explain(address, err)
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
func (f *Fetcher) Base(ctx context.Context, entry string) (files *Files, source Source, dir string, err error) {
	repo, dir, ref := splitBase(entry)
	source = Source{URL: repo, Ref: ref}
	files, err = f.git(ctx, source, f.Bases, BasesSetting)
	return files, source, dir, err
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
