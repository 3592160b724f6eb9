// Package routing reads the file that says which repositories the server may
// look into, which team owns what, and where each team is told.
//
// [Load] checks the whole file and reads no secret, so a program that only
// wants [Config.TeamsOf] needs none. The file is the only source of addresses:
// nothing that an agent reports is ever contacted.
package routing

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/yamldoc"
)

// Config is the routing file.
type Config struct {
	// URL is the server's address in a browser, for links.
	URL      string             `json:"url"`
	Forges   []Forge            `json:"forges"`
	Teams    map[string]Team    `json:"teams"`
	Routes   []Route            `json:"routes"`
	Channels map[string]Channel `json:"channels"`
	// Fallback names the channels for what no team owns.
	Fallback []string `json:"fallback"`
	Render   Render   `json:"render"`

	// Settle is how long a reconciler's status, or a forge's record of a merge, may lag.
	Settle Duration `json:"settle"`
	// Digest is for how long warnings are collected into one message.
	Digest    Duration `json:"digest"`
	Retention Duration `json:"retention"`
	// ExpiryNotice is how long before an exemption expires its teams are told. Zero tells nobody.
	ExpiryNotice Duration `json:"expiryNotice"`

	dir string // Where the names of secret files start from.
	// apps holds a GitHub App for each repository, so that its token is used until it must be renewed.
	apps *sync.Map
}

// Default is the configuration of a server without a routing file: it keeps records and tells nobody.
func Default() *Config {
	return &Config{apps: new(sync.Map), Settle: Duration(15 * time.Second), Digest: Duration(5 * time.Minute), Retention: Duration(90 * day), ExpiryNotice: Duration(14 * day)}
}

// Forge is one forge, and the repositories on it that hold manifests.
type Forge struct {
	Kind  forge.Kind `json:"kind"`
	URL   string     `json:"url"`
	Token Secret     `json:"token"`
	App   *App       `json:"app"`
	// TeamsToken, if set, reads teams and nothing else.
	TeamsToken   Secret       `json:"teamsToken"`
	Repositories []Repository `json:"repositories"`
}

// Repository is a GitOps repository.
type Repository struct {
	Name string `json:"name"` // OWNER/NAME.
	// Aliases are further URLs by which clusters know it. They are recognised and never contacted.
	Aliases []string `json:"aliases"`
	// ProposeFixes has the server open a pull request for each refusal that it can end.
	ProposeFixes bool `json:"proposeFixes"`
	// Gate is nil unless the server judges its pull requests.
	Gate *Gate `json:"gate"`
}

// Locate says where a repository of the forge is. It holds no token.
func (f Forge) Locate(r Repository) (forge.Config, error) {
	return forge.Config{Kind: f.Kind, URL: f.URL, Repo: r.Name}.Normalize()
}

// Team is a group of people who are told together.
type Team struct {
	// Owners are its names in CODEOWNERS. Without any, it is the team of the same name in any organisation.
	Owners   []string `json:"owners"`
	Channels []string `json:"channels"`
}

// Route gives a team what meets all of its conditions. Each is a glob, and an empty one holds.
type Route struct {
	Team       string `json:"team"`
	Repository string `json:"repository"`
	Path       string `json:"path"` // A folder stands for all that is in it.
	Namespace  string `json:"namespace"`
	Cluster    string `json:"cluster"`
}

// Channel is a Slack-compatible webhook, whose URL is a secret, or else a generic one.
type Channel struct {
	Slack   Secret `json:"slack"`
	Webhook string `json:"webhook"`
	Secret  Secret `json:"secret"` // Signs what is sent to Webhook.
}

// Render lists the URL prefixes from which the server may fetch to render a repository.
type Render struct {
	ChartRepositories []string `json:"chartRepositories"`
	Bases             []string `json:"bases"`
	Sources           []string `json:"sources"`
	// These bound the process that renders. Zero means the default.
	TimeLimit      Duration `json:"timeLimit"`
	MemoryLimitMiB uint32   `json:"memoryLimitMiB"`
}

// Load reads and checks a routing file. Its error lists every fault, by line.
func Load(file string) (*Config, error) {
	raw, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("read the routing file: %w", err)
	}
	docs, err := yamldoc.Parse(raw)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if len(docs) != 1 {
		return nil, diag.WithHint(fmt.Errorf("%s holds %d YAML documents", file, len(docs)), "write the routing file as one mapping; docs/routing.md has an example")
	}
	c := Default()
	c.dir = filepath.Dir(file)
	faults := yamldoc.Decode(docs[0].Value, c)
	if len(faults) == 0 {
		faults = append(c.validate(), emptyGates(docs[0].Value)...)
	}
	if len(faults) > 0 {
		return nil, Unusable("the routing file", file, docs[0], faults)
	}
	c.URL = strings.TrimRight(c.URL, "/")
	return c, nil
}

// Unusable returns the error that lists the faults of one of the server's files, by line.
func Unusable(title, file string, doc *yamldoc.Document, faults []yamldoc.Fault) error {
	problems := make([]diag.Problem, len(faults))
	for i, fault := range faults {
		problems[i] = fault.In(file, doc)
	}
	lines := []string{title + " cannot be used:"}
	for _, p := range diag.Sort(problems) {
		if lines = append(lines, fmt.Sprintf("%s: %s", p.Position, p.Message)); p.Hint != "" {
			lines = append(lines, "  hint: "+p.Hint)
		}
	}
	return errors.New(strings.Join(lines, "\n"))
}
