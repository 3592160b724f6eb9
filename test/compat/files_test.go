package compat

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/test/harness"
)

// run is a command that a release was given, and how it ended.
type run struct {
	Command string `json:"command"`
	Exit    int    `json:"exit"`
	// Checked and Findings are from its JSON report, if it was asked for one.
	Checked  json.RawMessage `json:"checked,omitempty"`
	Findings json.RawMessage `json:"findings,omitempty"`
}

func runIn(t *testing.T, dir, command string) (run, harness.Result) {
	result := harness.Remit(t, strings.Fields(command)...).In(dir).Run(t)
	var ran run
	if strings.Contains(command, "--format json") && result.Stdout != "" {
		ran = decode[run](t, []byte(result.Stdout))
	}
	ran.Command, ran.Exit = command, result.Code
	return ran, result
}

// workspace copies a release's files out of this repository, and adds the
// folder "configured": the policy of remit init with a user's settings and rules.
func workspace(t *testing.T, release Release) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(string(release))))
	configured := filepath.Join(dir, "configured")
	must(t, os.CopyFS(configured, os.DirFS(release.Path("policy"))))
	must(t, os.Remove(filepath.Join(configured, "remit.yaml")))
	must(t, os.CopyFS(configured, os.DirFS(release.Path("settings"))))
	return dir
}

func TestReleasedPoliciesBundlesAndFactsGiveTheSameResults(t *testing.T) {
	Each(t, func(t *testing.T, release Release) {
		dir := workspace(t, release)
		for _, released := range decode[[]run](t, release.Read(t, "runs.json")) {
			today, output := runIn(t, dir, released.Command)
			if losses := lost("", asValue(t, released), asValue(t, today)); losses != nil {
				t.Errorf("remit %s:\n%s\n%s", released.Command, strings.Join(losses, "\n"), output.Stderr)
			}
		}
	})
}

func asValue(t *testing.T, r run) any {
	text, err := json.Marshal(r)
	must(t, err)
	return decode[any](t, text)
}

func TestAClientStartsFromReleasedState(t *testing.T) {
	Each(t, func(t *testing.T, release Release) {
		state := bundles.DirState(filepath.Join(workspace(t, release), "agent", "data", "bundle"))
		saved, err := state.Load(t.Context())
		must(t, err)
		client, err := bundles.NewClient(bundles.ClientOptions{Server: "http://" + harness.FreeAddr(t), TrustFiles: []string{release.Path("signing.pub")}, State: state})
		must(t, err)
		go client.Run(t.Context())
		harness.Eventually(t, "the saved bundle to be active", func() error {
			if client.Active() == nil {
				return fs.ErrNotExist
			}
			return nil
		})
		if info := client.Active().Info(); saved.Sequence == 0 || info.Sequence != saved.Sequence || info.KeyID != saved.KeyID || info.Channel != saved.Channel {
			t.Errorf("the state is at %s/%d by %s, and the active bundle is %+v", saved.Channel, saved.Sequence, saved.KeyID, info)
		}
	})
}

func TestAReleasedRoutingFileTellsTheSameChannels(t *testing.T) {
	Each(t, func(t *testing.T, release Release) {
		config, err := routing.Load(release.Path("routing.yaml"))
		must(t, err)
		for _, tc := range []struct {
			subject routing.Subject
			want    string
		}{
			{routing.Subject{Owners: []string{"@acme/shop"}, Namespace: "search"}, "shop"},
			{routing.Subject{Owners: []string{"@acme/discovery"}}, "search"},
			{routing.Subject{Namespace: "search-eu", Cluster: "production"}, "search"},
			{routing.Subject{Repository: "acme/gitops", File: "apps/shop/api.yaml"}, "shop"},
			{routing.Subject{Repository: "acme/other", File: "apps/shop/api.yaml"}, "platform"},
		} {
			if got := strings.Join(config.ChannelsOf(config.TeamsOf(tc.subject)), " "); got != tc.want {
				t.Errorf("%+v is told in %q, want %q", tc.subject, got, tc.want)
			}
		}
	})
}

var localPath = regexp.MustCompile(`/(tmp|home|root|Users|work|var/folders)/[\w.-]+/`)

func TestPinnedFilesHoldNoLocalPathOrPrivateKey(t *testing.T) {
	all := Release("testdata")
	must(t, fs.WalkDir(os.DirFS(string(all)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content := string(all.Read(t, name))
		if path := localPath.FindString(content); path != "" || strings.Contains(content, "PRIVATE KEY-----") {
			t.Errorf("%s holds a private key, or the path %q", name, path)
		}
		return nil
	}))
}
