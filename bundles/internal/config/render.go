package config

import (
	"net/url"
	"path"
	"strconv"
	"strings"
)

// render finds the faults in the URLs and paths under render.
func (v *validator) render() {
	lists := map[string][]string{"chartRepositories": v.Render.ChartRepositories, "bases": v.Render.Bases, "sources": v.Render.Sources}
	for key, list := range lists {
		for i, text := range list {
			v.url(text, "render", key, strconv.Itoa(i))
		}
	}
	for i, artifact := range v.Render.Artifacts {
		at := []string{"render", "artifacts", strconv.Itoa(i)}
		v.url(artifact.URL, child(at, "url")...)
		if leavesRepository(artifact.Path) {
			v.add(child(at, "path"), "write it relative to the top of the GitOps repository", "path %q lies outside the repository", artifact.Path)
		}
	}
	for from, to := range v.Render.Mirrors {
		v.url(from, "render", "mirrors", from)
		// Only git can read a mirror on disk.
		if !strings.HasPrefix(to, "file:///") {
			v.url(to, "render", "mirrors", from)
		}
	}
}

func (v *validator) url(text string, at ...string) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme == "" || u.Host == "" {
		v.add(at, "write it with a scheme, such as https:// or oci://", "render.%s holds something that is not a URL", at[1])
	} else if _, has := u.User.Password(); has {
		v.add(at, "remove it: everyone who can pull the bundle can read this", "this URL holds a password")
	}
}

func leavesRepository(name string) bool {
	clean := path.Clean(name)
	return path.IsAbs(clean) || clean == ".." || strings.HasPrefix(clean, "../")
}
