//go:build e2e

package install

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/stage"
)

// The scenarios share one cluster, and each leaves it without a webhook.
func TestInstall(t *testing.T) {
	cluster := harness.StartCluster(t)
	cluster.Kubectl(t, "apply", "--kustomize", harness.Path(t, "deploy/namespace")).Expect(t, 0)
	t.Run("Helm", func(t *testing.T) { withHelm(t, cluster) })
	t.Run("ThePage", func(t *testing.T) { followThePage(t, cluster) })
}

// reader is somebody who has what docs/install.md asks for, and types its commands.
type reader struct {
	*harness.Cluster
	t        *testing.T
	page     string
	settings []string

	user   harness.GiteaUser
	gitops *harness.GiteaRepo
	work   *harness.Repo
	flux   *harness.Flux
	chat   *stage.Chat
}

// newReader sets up a forge, and a cluster whose Flux applies clusters/prod, as after `flux bootstrap`.
func newReader(t *testing.T, cluster *harness.Cluster) *reader {
	r := &reader{Cluster: cluster, t: t, page: harness.ReadFile(t, harness.Path(t, "docs/install.md")), chat: stage.NewChat(t)}
	gitea := harness.StartGitea(t)
	r.user = gitea.AddUser(t, "carol")
	bot := gitea.WithScopes(t, gitea.AddUser(t, "remit"), "write:repository", "write:issue", "read:organization", "read:user")
	gitea.AddOrg(t, "acme")
	gitea.AddTeam(t, "acme", "platform", r.user, bot)
	gitea.Call(t, gitea.Admin, http.MethodPost, "/orgs/acme/repos", harness.Fields{"name": "policy", "private": true}, nil)
	r.gitops = gitea.AddRepo(t, "acme", "gitops")

	r.work = &harness.Repo{Dir: filepath.Join(t.TempDir(), "gitops")}
	harness.Program(t, "git", "clone", r.gitops.CloneURL(r.user), r.work.Dir).With(harness.GitEnv...).Expect(t, 0)
	r.work.Write(t, "clusters/prod/flux-system/sync.yaml", harness.KustomizationManifest("flux-system", "flux-system", "./clusters/prod"))
	r.work.Write(t, "clusters/prod/flux-system/controller.yaml", stage.Deployment("flux-system", "a-controller"))
	r.work.Push(t, "Bootstrap")
	r.flux = cluster.StartFlux(t)
	r.flux.AddSource(t, "flux-system", r.gitops.CloneURL(r.user))
	r.flux.AddKustomization(t, "flux-system", "flux-system", "./clusters/prod")

	r.settings = []string{
		"SOURCE=" + harness.Path(t, "."), "FORGE=gitea", "FORGE_URL=" + gitea.URL, "FORGE_TOKEN=" + bot.Token, "SLACK_URL=" + r.chat.URL + "/platform",
	}
	return r
}

// blocks returns the shell blocks under a heading.
func (r *reader) blocks(heading string) []string {
	r.t.Helper()
	_, section, _ := strings.Cut(r.page, "\n"+heading)
	section, _, _ = strings.Cut(section, "\n## ")
	return blocks(r.t, section, "sh")
}

// shell runs commands in the checkout, after the page's first block and the settings that replace its examples.
func (r *reader) shell(commands string) string {
	t := r.t
	t.Helper()
	script := blocks(t, r.page, "sh")[0] + "export '" + strings.Join(r.settings, "' '") + "'\n" + commands
	login := base64.StdEncoding.EncodeToString([]byte(r.user.Login + ":" + r.user.Token))
	return harness.Program(t, "sh", "-ec", script).In(r.work.Dir).With(harness.GitEnv...).With(r.Kubectl(t).Env...).
		With(pathWithRemit(t), "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http."+r.gitops.Gitea.URL+"/acme/policy.git.extraHeader", "GIT_CONFIG_VALUE_0=Authorization: Basic "+login).
		Expect(t, 0).Stdout
}

func (r *reader) sync(kustomization string, wantReady bool) string {
	r.t.Helper()
	status := r.flux.Sync(r.t, kustomization)
	if status.Ready != wantReady {
		r.t.Fatalf("want Kustomization %s to have Ready=%t: %+v", kustomization, wantReady, status)
	}
	return status.Message
}

// awaitNews waits until a comment on the pull request and a message in the channel both hold the text, and returns them.
func (r *reader) awaitNews(pull int, text string) (comment, message string) {
	r.t.Helper()
	harness.Eventually(r.t, fmt.Sprintf("a comment and a message with %q", text), func() error {
		comments, messages := r.gitops.Comments(r.t, pull), r.chat.Messages("platform", text)
		i := slices.IndexFunc(comments, func(comment string) bool { return strings.Contains(comment, text) })
		if i < 0 || len(messages) == 0 {
			return fmt.Errorf("the comments are %q, and the messages %+v", comments, r.chat.Messages("platform", ""))
		}
		comment, message = comments[i], messages[0].Text
		return nil
	})
	return comment, message
}

func followThePage(t *testing.T, cluster *harness.Cluster) {
	r := newReader(t, cluster)
	node := &kubelet{Cluster: cluster, t: t, serverAddress: harness.FreeAddr(t)}

	// No image can be built here, so this only shows that the commands name what exists.
	built := r.shell("docker() { echo \"$*\"; }\n" + r.blocks("## 1.")[0])
	holds(t, "what docker is asked", built, "-f "+harness.Path(t, "deploy/Dockerfile"), "push registry.example.com/remit:v1")
	holds(t, "the output of step 2", r.shell(r.blocks("## 2.")[0]), "prod")
	shorterWaits := strings.NewReplacer("gate: {}", "gate: {sweep: 1s}", "  routing:\n", "  routing:\n    settle: 2s\n")
	r.shell(shorterWaits.Replace(r.blocks("## 3.")[0]))
	r.shell(r.blocks("## 4.")[0])

	server, agent := node.run("remit-server"), node.run("remit-agent")
	outside, inside, _ := strings.Cut(r.blocks("## 5.")[0], "kubectl -n remit-system exec deploy/remit-server -- ")
	holds(t, "the output of step 5", r.shell(outside), "successfully rolled out")
	holds(t, "the routing test", server.exec(t, inside), "channel platform: it took a test message")

	r.shell(r.blocks("## 6.")[0])
	seeADenial(r)
	if tokens := server.exec(t, "remit token list"); strings.Count(tokens, "\n") != 1 {
		t.Errorf("want the agent to have reported with no static token, got:\n%s", tokens)
	}

	t.Log("while no agent answers, Flux can still repair the agent and itself")
	agent.Kill()
	harness.Eventually(t, "the outage", func() error {
		if result := cluster.Apply(t, stage.Deployment("default", "good"), "--dry-run=server").Run(t); !strings.Contains(result.Stderr, "failed calling webhook") {
			return errors.New(result.String())
		}
		return nil
	})
	again := regexp.MustCompile(`(?m)^helm template .*$`).FindString(r.blocks("## 3.")[0])
	r.shell(again + " --set image.tag=v2\ngit commit -am 'Repair the agent' && git push")
	r.sync("remit-agent", true)
	r.sync("flux-system", true)
	holds(t, "the agent's Deployment", node.kubectl("get", "deployment", "remit-agent", "--output", "yaml").Expect(t, 0).Stdout, "remit:v2")
	r.shell(r.blocks("## Uninstall")[0])

	t.Log("the Applications for Argo CD meet its CRD, and name folders that hold manifests")
	cluster.InstallArgoCRDs(t)
	cluster.AsArgo(t)
	r.shell(r.blocks("## 4.")[1])
	paths := r.shell("kubectl apply --validate=strict -f clusters/prod/remit-agent.yaml -f clusters/prod/remit-server.yaml -o 'jsonpath={..source.path}'")
	if len(strings.Fields(paths)) != 2 {
		t.Fatalf("want two paths, got %q", paths)
	}
	for path := range strings.FieldsSeq(paths) {
		holds(t, path, harness.ReadFile(t, filepath.Join(r.work.Dir, path, "deployment.yaml")), "kind: Deployment")
	}
}

// seeADenial does what the last step of the page says in words.
func seeADenial(r *reader) {
	t := r.t
	head := r.work.Git(t, "rev-parse", "HEAD")
	pull := r.gitops.OpenPull(t, r.user, "try-remit", "main", "Try Remit")
	harness.Eventually(t, "the gate to fail the pull request", func() error {
		if statuses := r.gitops.Statuses(t, head); statuses["remit"] != "failure" {
			return fmt.Errorf("its statuses are %v", statuses)
		}
		return nil
	})
	merged := r.gitops.Merge(t, r.user, pull, "squash")
	holds(t, "Flux's status", r.sync("flux-system", false), "no-host-network")
	comment, message := r.awaitNews(pull, "The merge stands")
	t.Logf("the comment:\n%s\nthe message:\n%s", comment, message)
	for _, news := range []string{comment, message} {
		holds(t, "the news", news, "Pod default/try-remit", "no-host-network", "clusters/prod/try-remit.yaml:", "Remove hostNetwork")
	}

	r.shell("git switch main && git pull && git revert --no-edit " + merged + " && git push")
	r.sync("flux-system", true)
	r.awaitNews(pull, "Resolved: fixed by")
}
