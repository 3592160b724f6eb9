package routing

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/github"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/yamldoc"
)

// Gate has the server judge a repository's pull requests, and sign what lands.
type Gate struct {
	// Sweep is how often the forge is looked at, whether or not a webhook came.
	Sweep Duration `json:"sweep"`
	// Channel names the policy to judge by.
	Channel string `json:"channel"`
	// WebhookSecret is shared with the forge. Without it no webhook is taken.
	WebhookSecret Secret `json:"webhookSecret"`
	// Branches get statements, beside the default branch and the tag's.
	Branches []string `json:"branches"`
	// Key signs the statements. Without it, the server's own key does.
	Key Secret `json:"key"`
	Tag *Tag   `json:"tag"`
}

// Period is Sweep, or its default.
func (g *Gate) Period() time.Duration { return cmp.Or(time.Duration(g.Sweep), time.Minute) }

// TagBranch returns the branch that the tag follows, or "" if there is no tag.
func (g *Gate) TagBranch(defaultBranch string) string {
	if g == nil || g.Tag == nil {
		return ""
	}
	return cmp.Or(g.Tag.Branch, defaultBranch)
}

// AllBranches lists, sorted, the branches that get statements.
func (g *Gate) AllBranches(defaultBranch string) []string {
	names := append([]string{defaultBranch, g.TagBranch(defaultBranch)}, g.Branches...)
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" })
}

// Tag is a signed tag that follows a branch for as long as the forge rules pass.
type Tag struct {
	Name string `json:"name"`
	Key  Secret `json:"key"`
	// Branch is the default branch if it is empty.
	Branch string `json:"branch"`
	// Accept is the forge's team whose approval can accept a refused change.
	Accept string `json:"accept"`
}

// Team is Accept, or its default.
func (t *Tag) Team() string { return cmp.Or(t.Accept, "platform") }

// App is a GitHub App, which a forge may have in place of a token.
type App struct {
	ID  int64  `json:"id"`
	Key Secret `json:"key"`
}

// CheckCredentials reads a forge's secrets, and makes no request.
func (c *Config) CheckCredentials(f Forge) error {
	if _, err := c.Read(f.TeamsToken); err != nil {
		return err
	}
	if f.App == nil {
		_, err := c.Read(f.Token)
		return err
	}
	text, err := c.Read(f.App.Key)
	if err == nil {
		_, err = github.ParseAppKey(text)
	}
	return err
}

// SignIn adds to a repository's place the tokens that are good now.
func (c *Config) SignIn(ctx context.Context, f Forge, place forge.Config) (_ forge.Config, err error) {
	if place.TeamsToken, err = c.Read(f.TeamsToken); err != nil {
		return place, err
	}
	if f.App == nil {
		place.Token, err = c.Read(f.Token)
		return place, err
	}
	text, err := c.Read(f.App.Key)
	if err != nil {
		return place, err
	}
	key, err := github.ParseAppKey(text)
	if err != nil {
		return place, err
	}
	app, _ := c.apps.LoadOrStore(place.CloneURL(), &github.App{ID: f.App.ID})
	return app.(*github.App).SignIn(ctx, place, key)
}

// AppOf returns the GitHub App that has signed in to a repository, or nil.
func (c *Config) AppOf(place forge.Config) *github.App {
	held, _ := c.apps.Load(place.CloneURL())
	app, _ := held.(*github.App)
	return app
}

func (c *checker) credentials(f Forge, at string) {
	c.secret(f.Token, "forges", at, "token")
	c.secret(f.TeamsToken, "forges", at, "teamsToken")
	switch {
	case f.App == nil && !f.Token.IsSet():
		c.fault("the forge has no token", "add token: {env: NAME} or token: {file: PATH}", "forges", at)
	case f.App == nil:
	case !strings.EqualFold(string(f.Kind), string(forge.GitHub)):
		c.fault("only GitHub has Apps", "give this forge a token", "forges", at, "app")
	case f.Token.IsSet():
		c.fault("the forge has both a token and an App", "keep one", "forges", at, "app")
	case f.App.ID <= 0 || !f.App.Key.IsSet():
		c.fault("the App needs its id and its key", "write app: {id: NUMBER, key: {file: PATH}}", "forges", at, "app")
	default:
		c.secret(f.App.Key, "forges", at, "app", "key")
	}
}

// badRefName matches what git refuses in the name of a branch or tag, and a name that is written in full.
var badRefName = regexp.MustCompile(`^$|^refs/|^[-/.]|[/.]$|\.lock($|/)|\.\.|//|/\.|@\{|[\x00-\x20\x7f~^:?*\[\\]`)

func (c *checker) gate(g *Gate, path ...string) {
	at := func(keys ...string) []string { return slices.Concat(path, keys) }
	if g.Sweep != 0 && g.Period() < 100*time.Millisecond {
		c.fault("sweep is under 100ms", "try 1m, and add a webhook for a quicker answer", at("sweep")...)
	}
	if err := bundles.CheckChannel(cmp.Or(g.Channel, bundles.DefaultChannel)); err != nil {
		c.fault(err.Error(), "name a channel of this server, such as stable", at("channel")...)
	}
	c.secret(g.WebhookSecret, at("webhookSecret")...)
	c.secret(g.Key, at("key")...)
	refName := func(name, example string, keys ...string) {
		if badRefName.MatchString(name) {
			c.fault(fmt.Sprintf("%q cannot be the name of a branch or tag", name), "give one short name, such as "+example, at(keys...)...)
		}
	}
	for i, branch := range g.Branches {
		refName(branch, "release-1.4", "branches", strconv.Itoa(i))
	}
	if g.Tag == nil {
		return
	}
	refName(g.Tag.Name, "remit/main", "tag", "name")
	refName(cmp.Or(g.Tag.Branch, "main"), "main", "tag", "branch")
	c.secret(g.Tag.Key, at("tag", "key")...)
	if !g.Tag.Key.IsSet() {
		c.fault("the tag has no key to sign with", "run remit keygen --kind tag --out DIR, and add key: {file: DIR/tag.key}", at("tag")...)
	}
}

// emptyGates finds a "gate:" or a "tag:" with nothing after it, which YAML reads as if it were not there.
func emptyGates(file any) (faults []yamldoc.Fault) {
	for i, host := range nested.List(file, "forges") {
		for j, repository := range nested.List(host, "repositories") {
			at := []string{"forges", strconv.Itoa(i), "repositories", strconv.Itoa(j), "gate"}
			if value, written := nested.Map(repository)["gate"]; written && value == nil {
				faults = append(faults, yamldoc.Fault{Path: at, Message: "gate has no value", Hint: "write gate: {} to switch it on, or remove the line"})
			}
			if value, written := nested.Map(repository, "gate")["tag"]; written && value == nil {
				faults = append(faults, yamldoc.Fault{Path: append(at, "tag"), Message: "tag has no value", Hint: "give it a name and a key, or remove the line"})
			}
		}
	}
	return faults
}
