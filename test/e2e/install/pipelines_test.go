//go:build e2e

package install

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
)

// No runner can be had here, so these tests run the templates' scripts as a runner would.

// fakeDocker has one private image, whose one file is where deploy/Dockerfile puts the binary.
const fakeDocker = `#!/bin/sh
set -eu
case "$*" in
"login registry.example.com --username puller --password-stdin") [ "$(cat)" = only-for-tests ] && touch "$RUNNER_TEMP/logged-in" ;;
"create registry.example.com/remit:v1") [ -f "$RUNNER_TEMP/logged-in" ] && echo container ;;
"cp container:$BINARY_IN_IMAGE "*) ln -s "$BINARY" "$3" ;;
*) echo "unexpected: docker $*" >&2; exit 1 ;;
esac
`

func readTemplate[Template any](t *testing.T, name string) (template Template) {
	t.Helper()
	must(t, yaml.Unmarshal([]byte(harness.ReadFile(t, harness.Path(t, "deploy/ci/"+name))), &template))
	return template
}

var (
	expression    = regexp.MustCompile(`\$\{\{ (.*?) \}\}`)
	binaryInImage = regexp.MustCompile(`COPY --from=build \S+ (\S+)`)
)

// runGitHubJob runs a job's scripts up to the first action after them, with no remit on PATH at the start.
// It returns the folders that they added to PATH.
func runGitHubJob(t *testing.T, template, job, dir string, context map[string]string) string {
	t.Helper()
	type step struct {
		Run, Uses string
		Env       map[string]string
	}
	steps := readTemplate[struct {
		Jobs map[string]struct{ Steps []step }
	}](t, template).Jobs[job].Steps
	temp, tools := t.TempDir(), t.TempDir()
	added := filepath.Join(temp, "path")
	harness.WriteFile(t, added, "")
	must(t, os.WriteFile(filepath.Join(tools, "docker"), []byte(fakeDocker), 0o755))
	must(t, os.WriteFile(filepath.Join(tools, "remit"), []byte("#!/bin/sh\necho remit is not installed >&2; exit 127\n"), 0o755))
	for _, s := range steps {
		if strings.HasPrefix(s.Uses, "actions/checkout@") {
			continue
		}
		if s.Uses != "" {
			break
		}
		path := append(strings.Fields(harness.ReadFile(t, added)), tools, os.Getenv("PATH"))
		script := harness.Program(t, "bash", "-ec", s.Run).In(dir).With("RUNNER_TEMP="+temp, "GITHUB_PATH="+added, "PATH="+strings.Join(path, ":"),
			"BINARY="+harness.RemitBinary(t), "BINARY_IN_IMAGE="+binaryInImage.FindStringSubmatch(harness.ReadFile(t, harness.Path(t, "deploy/Dockerfile")))[1])
		for name, value := range s.Env {
			script = script.With(name + "=" + expression.ReplaceAllStringFunc(value, func(found string) string { return context[strings.Trim(found, "${ }")] }))
		}
		script.Expect(t, 0)
	}
	return strings.TrimSpace(harness.ReadFile(t, added))
}

func TestThePipelinesGetRemitFromTheImageAndPublish(t *testing.T) {
	keys, data, address := harness.NewKeys(t), t.TempDir(), harness.FreeAddr(t)
	server := &harness.Server{URL: "http://" + address, Data: data, Command: harness.Remit(t, "serve", "--trust", keys.Public, "--data", data, "--listen", address)}
	server.Restart(t)
	token, policy := server.Token(t, "pipeline", "publisher"), harness.NewRepo(t)
	must(t, os.CopyFS(filepath.Join(policy.Dir, "cluster/no-host-network"), os.DirFS(harness.Path(t, "rego/cluster/no_host_network"))))
	must(t, os.CopyFS(filepath.Join(policy.Dir, "lib"), os.DirFS(harness.Path(t, "rego/lib"))))
	expectRelease := func(t *testing.T, commit string) {
		t.Helper()
		releases, err := api.NewClient(server.URL, token, nil).Releases(t.Context(), "stable", 1)
		if err != nil || len(releases) == 0 || releases[0].Commit != commit {
			t.Errorf("want a release of commit %s, got %+v (%v)", commit, releases, err)
		}
	}

	t.Run("GitHub", func(t *testing.T) {
		commit := policy.Commit(t, "Start")
		context := map[string]string{
			"vars.REMIT_IMAGE": "registry.example.com/remit:v1", "vars.REGISTRY_USER": "puller", "secrets.REGISTRY_PASSWORD": "only-for-tests",
			"vars.REMIT_SERVER": server.URL, "secrets.REMIT_TOKEN": token, "secrets.SIGNING_KEY": harness.ReadFile(t, keys.Private),
		}
		runGitHubJob(t, "github-policy.yaml", "test", policy.Dir, context)
		runGitHubJob(t, "github-policy.yaml", "publish", policy.Dir, context)
		expectRelease(t, commit)

		added := runGitHubJob(t, "github-pr.yaml", "gate", t.TempDir(), context)
		harness.Command{Path: filepath.Join(added, "remit"), Args: []string{"version"}}.Expect(t, 0)
	})
	t.Run("GitLab", func(t *testing.T) {
		policy.Write(t, "remit.yaml", "rules: {no-host-network: {enforcement: warn}}\n")
		commit := policy.Commit(t, "Only warn")
		jobs := readTemplate[struct{ Test, Publish struct{ Script []string } }](t, "gitlab-policy.yaml")
		for _, script := range [][]string{jobs.Test.Script, jobs.Publish.Script} {
			// The image's user does not own the checkout, and git has a variable to act as if that were so.
			harness.Program(t, "sh", "-ec", strings.Join(script, "\n")).In(policy.Dir).With(pathWithRemit(t), "GIT_TEST_ASSUME_DIFFERENT_OWNER=1", "HOME="+t.TempDir(),
				"CI_PROJECT_DIR="+policy.Dir, "REMIT_SERVER="+server.URL, "REMIT_KEY="+keys.Private, "OIDC_TOKEN="+token).Expect(t, 0)
		}
		expectRelease(t, commit)
	})
}
