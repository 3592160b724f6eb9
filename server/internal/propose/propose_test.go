package propose

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/forgetest"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/internal/signedpair"
	"github.com/remit/remit/rego"
	"github.com/remit/remit/server/internal/attribute"
	"github.com/remit/remit/server/internal/release"
	"github.com/remit/remit/server/internal/store"
	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/stage"
)

var must = releasetest.Check

var shipped = sync.OnceValue(func() signedpair.Pair {
	policy, _ := bundles.Compile(rego.Policy)
	return signedpair.Of(policy)
})

// world is a real repository behind a fake forge, and a server's database with the shipped policy in it.
type world struct {
	t        *testing.T
	repo     *harness.Repo
	forge    *forgetest.Fake
	db       *store.Store
	proposer *Proposer
	tip      string
}

func newWorld(t *testing.T, kind forge.Kind) *world {
	t.Parallel()
	dir, key := t.TempDir(), releasetest.NewKey(t)
	w := &world{t: t, repo: harness.NewRepo(t), forge: forgetest.NewFake(t, kind)}
	w.repo.Git(t, "config", "http.receivepack", "true")
	w.forge.ServeGit(filepath.Join(w.repo.Dir, ".git"))
	// The fake does not watch git, so it is told of the server's branches before it opens a pull request.
	w.forge.BeforeRequest(func(r *http.Request) {
		if r.Method == http.MethodPost && (strings.HasSuffix(r.URL.Path, "/pulls") || strings.HasSuffix(r.URL.Path, "/merge_requests")) {
			for _, branch := range w.branches() {
				w.forge.PushCommit(forgetest.Bot, branch, w.repo.Git(t, "rev-parse", branch))
			}
		}
	})
	harness.WriteFile(t, filepath.Join(dir, "token"), w.forge.Config().Token)
	harness.WriteFile(t, filepath.Join(dir, "routing.yaml"),
		fmt.Sprintf("forges: [{kind: %s, url: %q, token: {file: token}, repositories: [{name: acme/gitops, proposeFixes: true}]}]", kind, w.forge.Config().URL))
	config, err := routing.Load(filepath.Join(dir, "routing.yaml"))
	must(t, err)
	w.db, err = store.OpenSQLite(t.Context(), dir)
	must(t, err)
	t.Cleanup(func() { w.db.Close() })
	archives, err := shipped().Sign(key.SigningKey, bundles.Release{Channel: "stable", Sequence: 1})
	must(t, err)
	published := api.Release{ReleaseID: api.ReleaseID{Channel: "stable", Sequence: 1}, Revisions: shipped().Revisions(), Time: time.Now()}
	must(t, w.db.Update(t.Context(), func(tx *store.Tx) error { return tx.AddRelease(t.Context(), published, archives) }))
	keys, err := release.LoadKeys("", []string{key.PublicFile})
	must(t, err)
	finder, err := attribute.New(config, w.db, release.NewArchive(w.db, keys), dir)
	must(t, err)
	w.proposer = New(w.db, config, finder, slog.New(slog.DiscardHandler))
	w.commit(stage.Files{"apps/namespace.yaml": stage.Namespace("shop"), apiFile: clean("api"), webFile: clean("web")})
	return w
}

const apiFile, webFile = "apps/api.yaml", "apps/web.yaml"

func clean(name string) string  { return stage.Deployment("shop", name) }
func onHost(name string) string { return stage.Deployment("shop", name, "hostNetwork: true") }
func unlimited(name string) string {
	return strings.Replace(clean(name), "            limits: {cpu: 500m, memory: 128Mi}\n", "", 1)
}

func (w *world) branches() []string {
	return strings.Fields(w.repo.Git(w.t, "for-each-ref", "--format=%(refname:short)", "refs/heads/remit"))
}

func (w *world) commit(files stage.Files) string {
	for name, text := range files {
		w.repo.Write(w.t, name, text)
	}
	w.tip = w.repo.Commit(w.t, "Change")
	w.forge.PushCommit("alice", "main", w.tip)
	return w.tip
}

// refuse records that a Deployment is refused at the tip. Its denial has its name as id. With no guilty commit, the policy is the cause.
func (w *world) refuse(name, rule, guilty string) {
	violation := api.Violation{Rule: rule}
	d := api.Denial{
		ID: name, State: api.DenialOpen, Severity: api.SeverityRefused, DeniedBy: api.DeniedByRemit, Opened: time.Now(),
		Object: bundles.ObjectRef{Kind: "Deployment", Namespace: "shop", Name: name}, Violations: []api.LocatedViolation{{Violation: violation}},
		Attribution: api.Attribution{Cause: api.CausePolicy, Repository: w.proposer.repositories[0]},
		Sightings: []api.Sighting{{
			Cluster: "prod", Kind: api.SightingApply, Violations: []api.Violation{violation},
			Policy: api.ActivePolicy{Revision: shipped().Revisions().Cluster, Channel: "stable", Sequence: 1},
			Unit: &api.Unit{Kind: api.KindKustomization, Name: "apps", Sources: []api.UnitSource{
				{URL: w.forge.Config().CloneURL(), Path: "apps", Attempted: api.SourceRevision{Name: "main@sha1:" + w.tip, Commit: w.tip}},
			}},
		}},
	}
	if guilty != "" {
		d.Attribution.Cause, d.Attribution.Commit = api.CauseDirectPush, &api.Commit{ID: guilty}
	}
	w.put(store.Record{Denial: d})
}

func (w *world) put(r store.Record) {
	must(w.t, w.db.UpdateDenials(w.t.Context(), func(tx *store.Tx) error { return tx.PutRecord(w.t.Context(), r) }))
}

func (w *world) change(id string, edit func(*store.Record)) {
	r, err := w.db.Record(w.t.Context(), id)
	must(w.t, err)
	edit(&r)
	w.put(r)
}

func (w *world) resolve(id string) {
	w.change(id, func(r *store.Record) {
		r.State, r.Resolution = api.DenialResolved, &api.Resolution{Outcome: api.OutcomeExempted}
	})
}

// expect runs a round as after a restart, and compares the start of "state #number explanation".
func (w *world) expect(id, want string) api.Proposal {
	w.t.Helper()
	w.proposer.waiting = nil
	must(w.t, w.proposer.round(w.t.Context()))
	r, err := w.db.Record(w.t.Context(), id)
	must(w.t, err)
	if r.Proposal == nil {
		w.t.Fatalf("%s has no proposal", id)
	}
	if got := fmt.Sprintf("%s #%d %s", r.Proposal.State, r.Proposal.Number, r.Proposal.Explanation); !strings.HasPrefix(got, want) {
		w.t.Fatalf("%s:\ngot  %s\nwant %s", id, got, want)
	}
	return *r.Proposal
}

func TestAFixIsProposedOnceAndWithdrawnWhenTheDenialEnds(t *testing.T) {
	for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab} {
		t.Run(string(kind), func(t *testing.T) {
			w := newWorld(t, kind)
			w.refuse("api", "no-host-network", w.commit(stage.Files{apiFile: onHost("api"), webFile: onHost("web")}))
			proposal := w.expect("api", "open #1")
			if got := w.repo.Git(t, "diff", "--numstat", "main", proposal.Branch); got != "0\t1\t"+apiFile {
				t.Errorf("the branch changes %q", got)
			}
			// A server that died before it stored the proposal finds its branch and its pull request again.
			w.change("api", func(r *store.Record) { r.Proposal = nil })
			if again := w.expect("api", "open #1"); again != proposal {
				t.Errorf("got %+v, want %+v", again, proposal)
			}
			w.resolve("api")
			w.expect("api", "closed #1")
			if comments := w.forge.Comments(1); len(comments) != 1 || len(w.branches()) != 0 {
				t.Errorf("the comments are %q, and the branches %q", comments, w.branches())
			}
		})
	}
}

func TestAPullRequestThatAPersonTouchedIsLeftAlone(t *testing.T) {
	w := newWorld(t, forge.GitHub)
	guilty := w.commit(stage.Files{apiFile: onHost("api"), webFile: onHost("web")})
	w.refuse("api", "no-host-network", guilty)
	pushedTo := w.expect("api", "open #1")
	w.refuse("web", "no-host-network", guilty)
	w.expect("web", "open #2")
	w.forge.Push("alice", pushedTo.Branch)
	w.forge.Close(2)
	w.resolve("api")
	w.expect("api", "taken-over #1")
	w.expect("web", "closed #2")
	if len(w.forge.Comments(1)) != 0 || len(w.branches()) != 2 || strings.Contains(strings.Join(w.forge.Requests(), "\n"), "PATCH") {
		t.Errorf("the server did more: %q", w.forge.Requests())
	}
}

func TestDenialsOfOneCommitShareItsRevert(t *testing.T) {
	w := newWorld(t, forge.GitHub)
	before := w.tip
	guilty := w.commit(stage.Files{apiFile: unlimited("api"), webFile: unlimited("web")})
	w.refuse("api", "resources-required", guilty)
	w.refuse("web", "resources-required", guilty)
	proposal := w.expect("api", "open #1 Rule resources-required offers no patch")
	w.expect("web", "open #1")
	if diff := w.repo.Git(t, "diff", before, proposal.Branch); diff != "" || !proposal.Revert {
		t.Errorf("%+v leaves\n%s", proposal, diff)
	}
	w.resolve("api")
	w.expect("api", "open #1")
	w.resolve("web")
	w.expect("web", "closed #1")
	w.expect("api", "closed #1")
}

func TestNothingIsProposedThatIsNotProven(t *testing.T) {
	const noPatch = "none #0 rule resources-required offers no patch for this violation, and "
	for name, tc := range map[string]struct {
		before, guilty, later stage.Files
		want                  string
	}{
		"a later commit has fixed it": {later: stage.Files{apiFile: clean("api")}, want: "none #0 the violation is not in what main describes now"},
		"the revert conflicts":        {later: stage.Files{apiFile: strings.Replace(unlimited("api"), "100m", "200m", 1)}, want: noPatch + "a revert conflicts"},
		"the revert brings back another violation": {
			before: stage.Files{webFile: onHost("web")}, guilty: stage.Files{webFile: clean("web")},
			want: noPatch + "a revert would not do: Deployment shop/web of apps would then have a new finding of rule no-host-network",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, forge.GitHub)
			if tc.before != nil {
				w.commit(tc.before)
			}
			w.repo.Write(t, apiFile, unlimited("api"))
			w.refuse("api", "resources-required", w.commit(tc.guilty))
			if tc.later != nil {
				w.commit(tc.later)
			}
			if w.expect("api", tc.want); len(w.branches()) != 0 {
				t.Errorf("it pushed %q", w.branches())
			}
		})
	}
}

func TestANewRuleGetsItsPatchAndNeverARevert(t *testing.T) {
	w := newWorld(t, forge.GitHub)
	w.commit(stage.Files{apiFile: onHost("api"), webFile: unlimited("web")})
	w.refuse("api", "no-host-network", "")
	w.refuse("web", "resources-required", "")
	w.expect("api", "open #1")
	w.expect("web", "none #0 rule resources-required offers no patch for this violation, and no commit is at fault")
}

func TestPodsThatLackANetworkPolicyGetOne(t *testing.T) {
	w := newWorld(t, forge.GitHub)
	w.refuse("api", "namespace-network-policy", w.commit(stage.Files{"apps/namespace.yaml": "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop\n"}))
	if diff := w.repo.Git(t, "diff", "main", w.expect("api", "open #1").Branch); !strings.Contains(diff, "+  name: same-namespace") {
		t.Error(diff)
	}
}

func TestARefusedPushIsShownAndRepeated(t *testing.T) {
	w := newWorld(t, forge.GitHub)
	hook := filepath.Join(w.repo.Dir, ".git", "hooks", "pre-receive")
	harness.WriteFile(t, hook, "#!/bin/sh\necho protected >&2\nexit 1\n")
	must(t, os.Chmod(hook, 0o700))
	w.refuse("api", "no-host-network", w.commit(stage.Files{apiFile: onHost("api")}))
	if why := w.expect("api", "retrying #0 push remit/fix-").Explanation; !strings.Contains(why, "protected") || !strings.Contains(why, "must be allowed to push") {
		t.Error(why)
	}
	must(t, os.Remove(hook))
	w.expect("api", "open #1")
}
