package gate

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/forgetest"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/internal/signedpair"
	"github.com/remit/remit/internal/signedtag"
	"github.com/remit/remit/rego"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/release"
	"github.com/remit/remit/server/internal/store"
	"github.com/remit/remit/server/internal/store/storetest"
	"github.com/remit/remit/test/harness"
)

var check = releasetest.Check

func compile(policy fs.FS) signedpair.Pair {
	compiled, lint := bundles.Compile(policy)
	if compiled == nil {
		panic(report.Problems("", lint.Problems))
	}
	return signedpair.Of(compiled)
}

var shipped = sync.OnceValue(func() signedpair.Pair { return compile(rego.Policy) })

// oneRule is a policy of one forge rule, which refuses a change if the condition holds.
func oneRule(condition string) signedpair.Pair {
	return compile(fstest.MapFS{"forge/r/r.rego": {Data: []byte(`# METADATA
# title: A rule
# custom: {id: rule, fix: Wait.}
package remit.forge.r

violation contains {"msg": "it holds"} if ` + condition + "\n")}})
}

// files holds texts by path. An empty text deletes the file.
type files map[string]string

func quota(memory string) string {
	return "apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: quota, namespace: shop}\nspec:\n  hard:\n    limits.memory: " + memory + "\n"
}

var raise = files{"quota.yaml": quota("64Gi")}

const (
	webhookSecret = "only-for-tests"
	withTag       = "tag: {name: remit/main, key: {file: tag.key}}"
)

// world is a gate, on a stand-in forge that serves a real git repository. Pete and Pia are in platform, and Paula is not.
type world struct {
	*forgetest.Fake
	t       testing.TB
	git     *harness.Repo
	dir     string
	key     releasetest.Key
	db      *store.Store
	service *Service
	url     string
	topics  int
}

func newWorld(t testing.TB, kind forge.Kind, gate ...string) *world {
	w := prepare(t, kind)
	w.start("token: {file: token}", gate...)
	return w
}

// prepare makes all but the gate.
func prepare(t testing.TB, kind forge.Kind) *world {
	w := &world{Fake: forgetest.NewFake(t, kind), t: t, git: harness.NewRepo(t), dir: t.TempDir(), key: releasetest.NewKey(t), db: storetest.Open(t)}
	w.ServeGit(w.origin())
	w.AddTeam("platform", "pete", "pia")
	w.push("pete", "main", files{"quota.yaml": quota("8Gi"), "README": "one\n"})
	w.publish(shipped())
	private, public, err := signedtag.GenerateKey()
	check(t, err)
	for name, text := range (files{"token": w.Config().Token, "secret": webhookSecret, "tag.key": string(private), "tag.pub": string(public)}) {
		harness.WriteFile(t, filepath.Join(w.dir, name), text)
	}
	return w
}

func (w *world) origin() string { return strings.TrimPrefix(w.git.URL, "file://") }

func (w *world) open(credentials string, gate ...string) (*Service, error) {
	file := filepath.Join(w.dir, "routing.yaml")
	harness.WriteFile(w.t, file, fmt.Sprintf(`url: https://remit.example.com
settle: 0s
forges:
  - {kind: %s, url: %q, %s, repositories: [{name: %s, gate: {%s}}]}
`, w.Config().Kind, w.Config().URL, credentials, forgetest.Repo, strings.Join(append(gate, "sweep: 1h", "webhookSecret: {file: secret}"), ", ")))
	config, err := routing.Load(file)
	check(w.t, err)
	keys, err := release.LoadKeys(w.key.PrivateFile, nil)
	check(w.t, err)
	return New(w.t.Context(), Options{
		DB: w.db, Routing: config, Releases: release.NewArchive(w.db, keys), KeyFile: w.key.PrivateFile, Dir: w.t.TempDir(),
		Log: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry(),
	})
}

// start makes the gate anew, as a server would that has the same database and no files.
func (w *world) start(credentials string, gate ...string) {
	var err error
	w.service, err = w.open(credentials, gate...)
	check(w.t, err)
	server := httptest.NewServer(httpapi.NewHandler(w.service.Routes(), httpapi.Options{AnonymousRead: true, Log: w.service.Log, Metrics: w.service.Metrics}))
	w.t.Cleanup(server.Close)
	w.url = server.URL
}

func (w *world) repository() *repository { return w.service.repositories[0] }

func (w *world) publish(pair signedpair.Pair) {
	ctx := w.t.Context()
	check(w.t, w.db.Update(ctx, func(tx *store.Tx) error {
		head, err := tx.LockChannel(ctx, "stable")
		check(w.t, err)
		id := api.ReleaseID{Channel: "stable", Sequence: head.Sequence + 1}
		archives, err := pair.Sign(w.key.SigningKey, bundles.Release{Channel: id.Channel, Sequence: id.Sequence})
		check(w.t, err)
		return tx.AddRelease(ctx, api.Release{ReleaseID: id, Revisions: pair.Revisions(), Origin: api.OriginBuild, Time: time.Now()}, archives)
	}))
}

// push commits to a branch, which starts from main if it is not main.
func (w *world) push(login, branch string, change files) string {
	if w.topics++; w.topics > 1 {
		w.git.Git(w.t, "switch", "--quiet", "--force-create", branch, "main")
	}
	for name, text := range change {
		if text == "" {
			w.git.Git(w.t, "rm", "--quiet", name)
		} else {
			w.git.Write(w.t, name, text)
		}
	}
	commit := w.git.Push(w.t, fmt.Sprint("Change ", w.topics))
	w.PushCommit(login, branch, commit)
	return commit
}

type proposal struct {
	number int
	head   string
}

func (w *world) propose(change files) proposal {
	branch := fmt.Sprint("topic-", w.topics)
	head := w.push("paula", branch, change)
	return proposal{w.OpenPull("paula", branch), head}
}

// merge merges whatever the status says, as an administrator can.
func (w *world) merge(p proposal) string {
	w.git.Git(w.t, "switch", "--quiet", "main")
	w.git.Git(w.t, "merge", "--quiet", "--no-ff", "--no-edit", p.head)
	w.git.Git(w.t, "push", "--quiet", "origin", "main")
	commit := w.git.Git(w.t, "rev-parse", "HEAD")
	w.MergeAs(p.number, commit)
	return commit
}

// land proposes and merges a change, with the approvals given.
func (w *world) land(change files, approvers ...string) string {
	p := w.propose(change)
	for _, login := range approvers {
		w.Review(login, p.number, forgetest.Approve)
	}
	return w.merge(p)
}

// work does what is due, one job at a time, and fails the test if a job fails.
func (w *world) work() {
	w.t.Helper()
	if failure := w.workUntilFailure(); failure != "" {
		w.t.Fatal(failure)
	}
}

// workUntilFailure is work, but returns the first failure.
func (w *world) workUntilFailure() string {
	w.t.Helper()
	ctx := w.t.Context()
	for busy := true; busy; {
		busy = false
		for _, pool := range []store.Pool{store.PoolSweep, store.PoolUrgent, store.PoolBacklog} {
			lanes, err := w.service.due(ctx, pool, time.Now())
			check(w.t, err)
			for _, lane := range lanes {
				check(w.t, w.service.work(ctx, lane))
				busy = true
			}
		}
		standings, err := w.service.Standings(ctx)
		check(w.t, err)
		if failing := standings[0].Failing; len(failing) > 0 {
			return failing[0].Name + " failed: " + failing[0].Error
		}
	}
	return ""
}

func (w *world) sweep() {
	w.t.Helper()
	check(w.t, w.service.add(w.t.Context(), true, w.repository().newJob(store.PoolSweep, jobSweep)))
	w.work()
}

// history wants the states that the status "remit" has had.
func (w *world) history(p proposal, want string) {
	w.t.Helper()
	if got := strings.Join(w.StatusHistory(p.head, "remit"), " "); got != want {
		w.t.Fatalf("the status has been %q, want %q; the comments are %q", got, want, w.Comments(p.number))
	}
}

// reports gives what the gate has put in the audit trail under an action, oldest first.
func (w *world) reports(action string) (details []string) {
	entries, err := w.db.Audit(w.t.Context(), math.MaxInt64, 100)
	check(w.t, err)
	for _, entry := range slices.Backward(entries) {
		if entry.Action == action {
			details = append(details, entry.Detail)
		}
	}
	return details
}

func (w *world) reported(action string, times int, words string) {
	w.t.Helper()
	if got := w.reports(action); len(got) != times || times > 0 && !strings.Contains(got[times-1], words) {
		w.t.Errorf("want %d reports of %s, the last with %q; got %q", times, action, words, got)
	}
}

// hook sends a webhook as GitHub signs one, and returns the status of the answer.
func (w *world) hook(secret, body string) int {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	req, err := http.NewRequestWithContext(w.t.Context(), http.MethodPost, w.url+api.WebhookPath, strings.NewReader(body))
	check(w.t, err)
	req.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	resp, err := http.DefaultClient.Do(req)
	check(w.t, err)
	defer resp.Body.Close()
	return resp.StatusCode
}

func pullHook(repository string, number int) string {
	return fmt.Sprintf(`{"repository": {"full_name": %q}, "pull_request": {"number": %d, "state": "approved"}}`, repository, number)
}
