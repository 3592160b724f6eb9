package routing

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/yamldoc"
)

var (
	namePattern     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._/-]{0,99}$`)
	variablePattern = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

type checker struct {
	*Config
	faults []yamldoc.Fault
}

func (c *checker) fault(message, hint string, path ...string) {
	c.faults = append(c.faults, yamldoc.Fault{Path: path, Message: message, Hint: hint})
}

func (c *Config) validate() []yamldoc.Fault {
	check := checker{Config: c}
	if c.URL != "" {
		check.address(c.URL, "url")
	}
	if time.Duration(c.Retention) < time.Hour {
		check.fault("retention is under an hour", "records are needed for as long as a denial may be reported again; try 30d", "retention")
	}
	if limit := c.Render.MemoryLimitMiB; limit != 0 && limit < 256 {
		check.fault("memoryLimitMiB is under 256", "the renderer needs that much to start; try 2048", "render", "memoryLimitMiB")
	}
	check.forges()
	for name, team := range c.Teams {
		check.name(name, "teams")
		check.channelNames(team.Channels, "teams", name, "channels")
	}
	for i, route := range c.Routes {
		check.route(route, strconv.Itoa(i))
	}
	for name, channel := range c.Channels {
		check.channel(name, channel)
	}
	check.channelNames(c.Fallback, "fallback")
	return check.faults
}

func (c *checker) forges() {
	seen := map[string]bool{}
	for i, f := range c.Forges {
		at := strconv.Itoa(i)
		c.credentials(f, at)
		if len(f.Repositories) == 0 {
			c.fault("the forge lists no repositories", "add repositories: [{name: OWNER/NAME}]", "forges", at)
		}
		if _, err := f.Locate(Repository{Name: "any/name"}); err != nil {
			c.fault(err.Error(), diag.Hint(err), "forges", at)
			continue
		}
		for j, r := range f.Repositories {
			place, err := f.Locate(r)
			key := strings.ToLower(place.CloneURL())
			if err != nil {
				c.fault(err.Error(), diag.Hint(err), "forges", at, "repositories", strconv.Itoa(j))
			} else if seen[key] {
				c.fault(place.Repo+" is listed twice", "keep one entry", "forges", at, "repositories", strconv.Itoa(j))
			}
			seen[key] = true
			if r.Gate != nil {
				c.gate(r.Gate, "forges", at, "repositories", strconv.Itoa(j), "gate")
			}
		}
	}
}

func (c *checker) route(r Route, at string) {
	if _, known := c.Teams[r.Team]; !known {
		c.fault(fmt.Sprintf("there is no team %q under teams", r.Team), choices(r.Team, c.Teams), "routes", at, "team")
	}
	if r == (Route{Team: r.Team}) {
		c.fault("the route has no condition", "give it a path, namespace, repository or cluster; fallback is for all the rest", "routes", at)
	}
	for key, glob := range map[string]string{"repository": r.Repository, "path": r.Path, "namespace": r.Namespace, "cluster": r.Cluster} {
		if !doublestar.ValidatePattern(glob) {
			c.fault(fmt.Sprintf("%q is not a glob", glob), "close each [ and {", "routes", at, key)
		}
	}
}

func (c *checker) channel(name string, channel Channel) {
	c.name(name, "channels")
	c.secret(channel.Slack, "channels", name, "slack")
	c.secret(channel.Secret, "channels", name, "secret")
	switch {
	case channel.Slack.IsSet() == (channel.Webhook != ""):
		c.fault("channel "+name+" needs either slack or webhook", "write slack: {env: NAME}, or webhook: URL with a secret", "channels", name)
	case channel.Slack.IsSet() && channel.Secret.IsSet():
		c.fault("a Slack channel takes no secret", "its URL is the secret", "channels", name, "secret")
	case channel.Slack.IsSet():
	case !channel.Secret.IsSet():
		c.fault("channel "+name+" has no secret to sign with", "add secret: {env: NAME} or secret: {file: PATH}", "channels", name)
	default:
		c.address(channel.Webhook, "channels", name, "webhook")
	}
}

func (c *checker) channelNames(names []string, path ...string) {
	for i, name := range names {
		if _, known := c.Channels[name]; !known {
			c.fault(fmt.Sprintf("there is no channel %q under channels", name), choices(name, c.Channels), slices.Concat(path, []string{strconv.Itoa(i)})...)
		}
	}
}

func choices[T any](name string, known map[string]T) string {
	if len(known) == 0 {
		return "define it there"
	}
	return diag.Choices(name, slices.Sorted(maps.Keys(known)))
}

func (c *checker) name(name, under string) {
	if !namePattern.MatchString(name) {
		c.fault(fmt.Sprintf("%q cannot be a name", name), "use letters, digits and . _ - /, and start with a letter or digit", under, name)
	}
}

// Faults returns what is wrong with the way that the secret is named.
func (s Secret) Faults() []yamldoc.Fault {
	var c checker
	c.secret(s)
	return c.faults
}

func (c *checker) secret(s Secret, path ...string) {
	if s.Env != "" && s.File != "" {
		c.fault("the secret has both env and file", "keep one", path...)
	} else if s.Env != "" && !variablePattern.MatchString(s.Env) {
		c.fault("env is not the name of a variable", "give the name alone, without $ and without the secret itself", path...)
	}
}

func (c *checker) address(text string, path ...string) {
	if err := CheckAddress(text); err != nil {
		c.fault(path[len(path)-1]+" "+err.Error(), diag.Hint(err), path...)
	}
}

// CheckAddress refuses what is not a web address. Its error does not quote the text, which may be a secret.
func CheckAddress(text string) error {
	if u, err := url.Parse(text); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" || u.User != nil {
		return diag.WithHint(errors.New("is not a plain http(s) URL"), "write it as https://HOST/PATH, with no user name or password")
	}
	return nil
}
