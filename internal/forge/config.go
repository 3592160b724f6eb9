package forge

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/diag"
)

// Kind is a make of forge. Its values are also those of codeowners.Dialect.
type Kind string

// Forgejo is spoken to as Gitea is.
const (
	GitHub  Kind = "github"
	GitLab  Kind = "gitlab"
	Gitea   Kind = "gitea"
	Forgejo Kind = "forgejo"
)

// Config says where a repository is and how to sign in.
type Config struct {
	Kind Kind
	// URL is the forge's address in a browser. GitHub and GitLab default to their public sites.
	URL string
	// Repo is the repository's path: "acme/gitops".
	Repo  string
	Token string
	// TeamsToken, if set, is used to read teams and for nothing else.
	TeamsToken string
	// Self is the token's account, where the token may not ask for it. It may be zero.
	Self User
	// Transport makes the requests. Nil means [http.DefaultTransport].
	Transport http.RoundTripper
}

var (
	kinds       = []string{string(GitHub), string(GitLab), string(Gitea), string(Forgejo)}
	publicSites = map[Kind]string{GitHub: "https://github.com", GitLab: "https://gitlab.com"}
	apiSuffix   = regexp.MustCompile(`(/api/v[134])?/*$`)
	repoPath    = regexp.MustCompile(`^[\w.-]+(/[\w.-]+)+$`)
	tokenText   = regexp.MustCompile(`^[!-~]*$`)
)

// Normalize checks the configuration and fills in its defaults.
func (c Config) Normalize() (Config, error) {
	c.Kind = Kind(strings.ToLower(string(c.Kind)))
	if !slices.Contains(kinds, string(c.Kind)) {
		return c, diag.WithHint(fmt.Errorf("unknown forge %q", c.Kind), diag.Choices(string(c.Kind), kinds))
	}
	c.URL = apiSuffix.ReplaceAllString(c.URL, "")
	if c.URL == "" || c.URL == "https://api.github.com" {
		c.URL = publicSites[c.Kind]
	}
	// The address is not quoted, as it may hold a password.
	if u, err := url.Parse(c.URL); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" || u.User != nil || u.RawQuery != "" {
		return c, diag.WithHint(fmt.Errorf("the address of the %s forge is missing or is not a plain http(s) URL", c.Kind),
			"give it as a browser shows it, with no user name or password: https://git.example.com")
	}
	c.Repo = strings.TrimSuffix(strings.Trim(c.Repo, "/"), ".git")
	if !repoPath.MatchString(c.Repo) || path.Clean("/"+c.Repo) != "/"+c.Repo || c.Kind != GitLab && strings.Count(c.Repo, "/") > 1 {
		return c, diag.WithHint(fmt.Errorf("%q is not a repository's path", c.Repo), "write it as OWNER/NAME")
	}
	c.Token, c.TeamsToken = strings.TrimSpace(c.Token), strings.TrimSpace(c.TeamsToken)
	if !tokenText.MatchString(c.Token + c.TeamsToken) {
		return c, diag.WithHint(fmt.Errorf("the token for %s holds white space or characters that no token has", c.URL), "copy it from the forge again")
	}
	return c, nil
}

// Org returns the organisation, or top-level group, that the repository is in.
func (c Config) Org() string {
	org, _, _ := strings.Cut(c.Repo, "/")
	return org
}

var teamName = regexp.MustCompile(`^/?\w[\w.-]*(/\w[\w.-]*)*$`)

// TeamPath gives a team's full path, "acme/platform", from a name that [Client.Members] takes.
func (c Config) TeamPath(team string) (string, error) {
	switch {
	case strings.Index(team, "@") > 0:
		return "", diag.WithHint(fmt.Errorf("the forge does not say who has the address %s", team), "name owners as @user or @org/team")
	case !teamName.MatchString(team), c.Kind != GitLab && (team[0] == '/' || strings.Count(team, "/") > 1):
		return "", diag.WithHint(fmt.Errorf("%q is not a team's name", team), "write it as it appears in the team's URL")
	case strings.Contains(team, "/"):
		return strings.TrimPrefix(team, "/"), nil
	}
	return c.Org() + "/" + team, nil
}

// CloneURL returns the address that git fetches from.
func (c Config) CloneURL() string { return c.URL + "/" + c.Repo + ".git" }

// PullRef returns the ref under which the repository keeps a pull request's head, also for a fork.
func (c Config) PullRef(number int) string {
	if c.Kind == GitLab {
		return fmt.Sprintf("refs/merge-requests/%d/head", number)
	}
	return fmt.Sprintf("refs/pull/%d/head", number)
}

// FileURL returns the page that shows a file at a commit. Line may be 0. The
// result is safe as the target of a Markdown link.
func (c Config) FileURL(commit, file string, line int) string {
	route := "/src/commit/"
	switch c.Kind {
	case GitHub:
		route = "/blob/"
	case GitLab:
		route = "/-/blob/"
	case Gitea, Forgejo:
	}
	link := c.URL + "/" + c.Repo + route + commit + "/" + EscapePath(file)
	if line > 0 {
		link += fmt.Sprintf("#L%d", line)
	}
	return link
}

// CommitURL returns the page of a commit.
func (c Config) CommitURL(commit string) string {
	if c.Kind == GitLab {
		return c.URL + "/" + c.Repo + "/-/commit/" + commit
	}
	return c.URL + "/" + c.Repo + "/commit/" + commit
}

// PullURL returns the page of a pull request.
func (c Config) PullURL(number int) string {
	route := "pulls"
	switch c.Kind {
	case GitHub:
		route = "pull"
	case GitLab:
		route = "-/merge_requests"
	case Gitea, Forgejo:
	}
	return fmt.Sprintf("%s/%s/%s/%d", c.URL, c.Repo, route, number)
}

// EscapePath escapes each segment of a slash-separated path for use in a URL.
func EscapePath(p string) string {
	return strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(p))
}
