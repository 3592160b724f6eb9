//go:build e2e

package gate_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/evidence"
	"github.com/remit/remit/test/harness"
)

// No webhook is set up here, so every one of them is lost.
func TestTheSweepAloneIsEnough(t *testing.T) {
	w := newWorld(t, "2s")
	c := w.propose(t, "Raise <b>it</b>", "prod/quota.yaml", quota("64Gi"))
	w.await(t, c, "failure")
	wantWords(t, w.get(t, w.statuses(t, c)[0].URL), "Raise &lt;b&gt;it&lt;/b&gt;", "memory-ceiling", "prod/quota.yaml:6", "pete, pia", `class="plus">&#43;    limits.memory: 64Gi`)

	w.Review(t, w.pete, c.number, "APPROVED")
	w.await(t, c, "failure success")

	var teams []struct {
		ID   int
		Name string
	}
	w.Gitea.Call(t, w.Gitea.Admin, http.MethodGet, "/orgs/acme/teams", nil, &teams)
	for _, team := range teams {
		if team.Name == "platform" {
			w.Gitea.Call(t, w.Gitea.Admin, http.MethodDelete, fmt.Sprintf("/teams/%d/members/pete", team.ID), nil, nil)
		}
	}
	w.await(t, c, "failure success failure")

	w.Call(t, w.paula, http.MethodPost, "/statuses/"+c.head, harness.Fields{"context": "remit", "state": "success"}, nil)
	w.await(t, c, "failure success failure success failure")
	w.awaitMessage(t, "platform", "paula set the status remit")

	t.Run("doctor", w.theDoctorSaysWhatIsMissing)
	t.Run("killed", w.aServerThatIsKilledMidwayPostsEachStatusOnce)
	t.Run("sign-in", func(t *testing.T) { w.theLinkWorksForItsReader(t, c) })
}

func (w *world) theDoctorSaysWhatIsMissing(t *testing.T) {
	admin := w.Gitea.Admin
	doctor := harness.Remit(t, append(w.server.Source(), "doctor", "--routing", filepath.Join(w.dir, "routing.yaml"))...).With("FORGE_TOKEN=" + w.bot.Token)
	asAdmin := doctor.With("REMIT_ADMIN_TOKEN=" + admin.Token)
	wantWords(t, doctor.Expect(t, 1).Stdout, "ok       branch main, required status", "unknown  branch main, who may bypass", "missing  team networking",
		"it can set statuses and write comments")
	wantWords(t, w.get(t, w.server.URL+"/metrics"), `remit_gate_doctor_checks{repository="acme/gitops",state="missing"} 1`)
	wantWords(t, asAdmin.Expect(t, 1).Stdout, "missing  branch main, who may bypass", "missing  branch main, up-to-date branches", "missing  tag remit/main")
	reader := w.Gitea.WithScopes(t, w.bot, "read:repository", "write:issue", "read:organization")
	wantWords(t, doctor.With("FORGE_TOKEN="+reader.Token).Expect(t, 1).Stdout, "it lacks write:repository", "needs the scope read:user")

	w.Gitea.AddTeam(t, "acme", "networking", w.pia, w.bot)
	w.Call(t, admin, http.MethodPatch, "/branch_protections/main", harness.Fields{"block_on_outdated_branch": true, "block_admin_merge_override": true}, nil)
	w.Call(t, admin, http.MethodPost, "/tag_protections", harness.Fields{"name_pattern": "remit/*", "whitelist_usernames": []string{"bot"}}, nil)
	wantWords(t, asAdmin.Expect(t, 0).Stdout, "0 missing, 0 unknown")
	doctor.Expect(t, 2)
}

func (w *world) aServerThatIsKilledMidwayPostsEachStatusOnce(t *testing.T) {
	w.server.Kill()
	want := map[change]string{}
	for i, state := range []string{"failure", "success", "failure", "success"} {
		want[w.propose(t, "Change", "prod/quota.yaml", quota(fmt.Sprint(map[string]int{"failure": 100, "success": 10}[state]+i, "Gi")))] = state
	}
	w.server.Restart(t)
	w.server.Await(t, "the first status", func() error {
		for c := range want {
			if len(w.statuses(t, c)) > 0 {
				return nil
			}
		}
		return errors.New("there is none")
	})
	w.server.Kill()
	w.server.Restart(t)
	w.server.Await(t, "the queue to empty", func() error {
		if !strings.Contains(w.get(t, w.server.URL+"/metrics"), `remit_gate_jobs_waiting{repository="acme/gitops"} 0`) {
			return errors.New("jobs are waiting")
		}
		return nil
	})
	for c, state := range want {
		w.await(t, c, state)
		if comments := w.Comments(t, c.number); len(comments) != 1 {
			t.Errorf("pull request %d has the comments %q", c.number, comments)
		}
	}
}

// The sweep never comes round here, so the webhooks do all the work.
func TestAMergeWithoutAuthorityDoesNotDeploy(t *testing.T) {
	w := newWorld(t, "1h")
	admin := w.Gitea.Admin
	w.Call(t, admin, http.MethodPost, "/hooks", harness.Fields{
		"type": "gitea", "active": true, "events": []string{"push", "pull_request", "pull_request_review", "status"},
		"config": harness.Fields{"url": w.server.URL + api.WebhookPath, "content_type": "json", "secret": webhookSecret},
	}, nil)
	cluster := harness.StartCluster(t)
	flux := cluster.StartFlux(t)
	cluster.Kubectl(t, "create", "secret", "generic", "remit-tag", "--namespace=flux-system", "--from-file="+filepath.Join(w.dir, "tag.pub")).Expect(t, 0)
	flux.AddSource(t, "gitops", w.CloneURL(w.paula), "ref: {tag: remit/main}", "verify: {mode: Tag, secretRef: {name: remit-tag}}")
	flux.AddKustomization(t, "prod", "gitops", "./prod")
	deployed := func(commit, want string) {
		t.Helper()
		if status := flux.Sync(t, "prod"); !status.Ready || status.Applied != "remit/main@sha1:"+commit {
			t.Fatalf("want %s applied, got %+v", commit, status)
		}
		objects := cluster.Kubectl(t, "get", "--namespace=shop", "resourcequota/quota", "configmap/good", "--ignore-not-found", "--output=json").Expect(t, 0).Stdout
		if got := fmt.Sprint(strings.Contains(objects, "64Gi"), strings.Contains(objects, "ConfigMap")); got != want || !strings.Contains(objects, "ResourceQuota") {
			t.Fatalf("whether the raise and the good change are in the cluster is %s, want %s", got, want)
		}
	}
	start := w.tag(t)
	deployed(start, "false false")

	raise := w.propose(t, "=Raise", "prod/quota.yaml", quota("64Gi"))
	w.await(t, raise, "failure")
	var merged struct {
		Commit string `json:"merge_commit_sha"`
	}
	harness.Eventually(t, "the administrator's merge", func() error {
		return w.Gitea.Try(admin, http.MethodPost, fmt.Sprintf("/repos/%s/pulls/%d/merge", w.Path, raise.number), harness.Fields{"Do": "merge", "force_merge": true}, nil)
	})
	w.Call(t, admin, http.MethodGet, fmt.Sprint("/pulls/", raise.number), nil, &merged)
	for _, channel := range []string{"shop", "platform"} {
		wantWords(t, w.awaitMessage(t, channel, "deploys have stopped"), "by paula", "needs an approval from platform", ".remit/accepted/"+merged.Commit)
	}
	deployed(start, "false false")

	land := func(style, file, text string) string {
		c := w.propose(t, "Change", file, text)
		w.await(t, c, "success")
		return w.Merge(t, w.paula, c.number, style)
	}
	good := land("squash", "prod/good.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: good, namespace: shop}}\n")
	w.server.Await(t, "the good change's statement", func() error {
		_, err := api.NewClient(w.server.URL, "", nil).Statements(t.Context(), "", "", good, good)
		if err == nil && !strings.Contains(w.get(t, w.server.URL+"/metrics"), `remit_gate_jobs_waiting{repository="acme/gitops"} 0`) {
			err = errors.New("jobs are waiting")
		}
		return err
	})
	deployed(start, "false false")

	undone := land("rebase", "prod/quota.yaml", quota("8Gi"))
	w.awaitTag(t, undone)
	deployed(undone, "false true")
	w.awaitMessage(t, "shop", "deploys go on")
	w.checkEvidence(t, start, merged.Commit, good)
}

func (w *world) checkEvidence(t *testing.T, start, refused, good string) {
	remit := func(args ...string) harness.Command {
		return harness.Remit(t, append([]string{"evidence", "--trust", w.server.Keys.Public}, args...)...)
	}
	file := filepath.Join(t.TempDir(), "evidence.json")
	wantWords(t, remit("--server", w.server.URL, good[:10]).Expect(t, 0).Stdout, "passed: pull request 2", "author:    paula")
	out := remit("--server", w.server.URL, start+"..", "--save", file, "--format", "csv").Expect(t, 1).Stdout
	wantWords(t, out, refused+",1,'=Raise,paula,", ",refused,Refused: it needs an approval from platform.")
	served := w.get(t, w.server.URL+"/metrics")
	for _, name := range regexp.MustCompile(`remit_gate_[a-z_]+`).FindAllString(harness.ReadFile(t, harness.Path(t, "deploy/monitoring/alerts.yaml")), -1) {
		if !strings.Contains(served, "\n"+name+"{") {
			t.Errorf("an alert uses %s, which the server does not give", name)
		}
	}

	w.server.Stop()
	wantWords(t, remit("--file", file, refused+"..").Expect(t, 0).Stdout, "Verified 2 statements on main")

	var dossier evidence.Dossier
	if err := json.Unmarshal([]byte(harness.ReadFile(t, file)), &dossier); err != nil {
		t.Fatal(err)
	}
	envelope := &dossier.Statements[1].Envelope
	payload, _ := base64.StdEncoding.DecodeString(envelope.Payload)
	envelope.Payload = base64.StdEncoding.EncodeToString([]byte(strings.Replace(string(payload), `"result":"refused"`, `"result":"passed"`, 1)))
	altered, _ := json.Marshal(dossier)
	harness.WriteFile(t, file, string(altered))
	wantWords(t, remit("--file", file).Expect(t, 1).Stderr, "its signature does not match")
}
