package routing

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

const example = `url: https://remit.example.com/
forges:
  - kind: github
    token: {file: token}
    repositories: [{name: acme/gitops}]
teams:
  shop: {channels: [shop]}
  search: {owners: ["@Acme/Discovery", dana], channels: [search, shop]}
  data:
routes:
  - {team: search, path: apps/search, repository: acme/*}
  - {team: data, namespace: etl-*, cluster: prod}
  - {team: shop, path: "**/cart.yaml"}
channels:
  shop: {slack: {env: SHOP_URL}}
  search: {webhook: "https://hooks.example.com/remit", secret: {env: SEARCH_SECRET}}
  platform: {slack: {file: /run/secrets/platform}}
fallback: [platform]
retention: 30d
`

func load(t *testing.T, text string) (*Config, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "routing.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(file)
}

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	return encoded
}

func TestTeamsAndChannels(t *testing.T) {
	c, err := load(t, utf16(example))
	if err != nil {
		t.Fatal(err)
	}
	if c.URL != "https://remit.example.com" || time.Duration(c.Retention) != 30*day || c.Settle != Default().Settle {
		t.Errorf("read %+v", c)
	}
	for _, tc := range []struct {
		name            string
		subject         Subject
		teams, channels string
	}{
		{"a team is found by its own name", Subject{Owners: []string{"acme/shop"}}, "shop", "shop"},
		{"a person is not the team of that name", Subject{Owners: []string{"shop"}}, "", "platform"},
		{"listed owners replace the name", Subject{Owners: []string{"acme/search"}}, "", "platform"},
		{"every owning team is told, once", Subject{Owners: []string{"acme/discovery", "acme/shop"}}, "search shop", "search shop"},
		{"CODEOWNERS goes before routes", Subject{Owners: []string{"acme/shop"}, Repository: "acme/gitops", File: "apps/search/a.yaml"}, "shop", "shop"},
		{"an unknown owner leaves it to the routes", Subject{Owners: []string{"eve"}, Repository: "Acme/gitops", File: "apps/search/x/cart.yaml"}, "search", "search shop"},
		{"a folder ends at a slash", Subject{Repository: "acme/gitops", File: "apps/search-ui/a.yaml"}, "", "platform"},
		{"every condition must hold", Subject{Namespace: "etl-a", Cluster: "staging"}, "", "platform"},
		{"a team without a channel gets the fallback", Subject{Namespace: "etl-a", Cluster: "prod"}, "data", "platform"},
		{"a glob of files", Subject{File: "base/cart.yaml"}, "shop", "shop"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			teams := c.TeamsOf(tc.subject)
			if channels := c.ChannelsOf(teams); !slices.Equal(teams, strings.Fields(tc.teams)) || !slices.Equal(channels, strings.Fields(tc.channels)) {
				t.Errorf("teams %v and channels %v, want [%s] and [%s]", teams, channels, tc.teams, tc.channels)
			}
		})
	}
}

func TestFaultsAreLocated(t *testing.T) {
	for _, tc := range []struct{ old, new, want string }{
		{"fallback:", "falback:", "routing.yaml:18:1: unknown key \"falback\"\n  hint: did you mean"},
		{"[platform]", "[platfrom]", `:18:12: there is no channel "platfrom"`},
		{"team: data", "team: dta", `:12:6: there is no team "dta"`},
		{"kind: github", "kind: gitea", "the address of the gitea forge is missing"},
		{"name: acme/gitops", "name: gitops", "write it as OWNER/NAME"},
		{"{name: acme/gitops}", "{name: acme/gitops}, {name: Acme/gitops.git}", "is listed twice"},
		{"{file: token}", "hunter2", "its keys are env, file"},
		{"{env: SHOP_URL}", `{env: "https://hooks.example.com/hunter2"}`, "env is not the name of a variable"},
		{"https://hooks.example.com/remit", "https://bot:hunter2@hooks.example.com", "webhook is not a plain http(s) URL"},
		{", secret: {env: SEARCH_SECRET}", "", "has no secret to sign with"},
		{"etl-*", `"etl-["`, "is not a glob"},
		{", namespace: etl-*, cluster: prod", "", "the route has no condition"},
		{"30d", "30", `"30" is not a length of time`},
		{"30d", "0s", "retention is under an hour"},
		{example, "", "holds 0 YAML documents"},
	} {
		_, err := load(t, strings.Replace(example, tc.old, tc.new, 1))
		if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("with %q: %v\nwant %q, and no secret", tc.new, err, tc.want)
		}
	}
}

func TestSecrets(t *testing.T) {
	c, err := load(t, example)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(c.dir, "token"), []byte(utf16("abc\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := c.Read(c.Forges[0].Token); got != "abc" || err != nil {
		t.Errorf("a file beside the configuration gave %q, %v", got, err)
	}
	t.Setenv("SHOP_URL", " ")
	if _, err := c.Read(c.Channels["shop"].Slack); err == nil || !strings.Contains(err.Error(), "SHOP_URL is empty") {
		t.Errorf("an empty variable gave %v", err)
	}
}
