package attribute

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/connect"
	"github.com/remit/remit/internal/forge/forgetest"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/internal/signedpair"
	"github.com/remit/remit/server/internal/release"
	"github.com/remit/remit/server/internal/store"
	"github.com/remit/remit/test/harness"
)

var check = releasetest.Check

// files holds texts by path. An empty text deletes the file.
type files map[string]string

// world is a real git repository behind a fake forge, a channel of signed releases, and a finder that knows both.
// A test names a commit by its subject, and a release by the name that it was published under.
type world struct {
	t      *testing.T
	repo   *harness.Repo
	forge  *forgetest.Fake
	db     *store.Store
	key    releasetest.Key
	finder *Finder

	commits  map[string]string // By subject.
	tip      string
	releases uint64
	// enforced is the last release that was published, which the cluster is taken to enforce.
	enforced api.ActivePolicy
}

const routingFile = `forges: [{kind: github, url: %q, token: {file: token}, repositories: [{name: acme/gitops, aliases: ["ssh://git@mirror.example.com/gitops"]}]}]
teams: {shop: {channels: [all]}, search: {channels: [all]}, platform: {channels: [all]}}
routes: [{team: search, namespace: search}]
channels: {all: {slack: {file: token}}}
fallback: [all]
`

// newWorld starts with the commit "Start", in which the Deployment shop/api is clean, and with no release.
func newWorld(t *testing.T) *world {
	dir := t.TempDir()
	w := &world{t: t, repo: &harness.Repo{Dir: t.TempDir()}, forge: forgetest.NewFake(t, forge.GitHub), key: releasetest.NewKey(t), commits: map[string]string{}}
	w.repo.Git(t, "init", "--quiet", "--initial-branch=main")
	w.forge.ServeGit(filepath.Join(w.repo.Dir, ".git"))
	harness.WriteFile(t, filepath.Join(dir, "token"), w.forge.Config().Token)
	harness.WriteFile(t, filepath.Join(dir, "routing.yaml"), fmt.Sprintf(routingFile, w.forge.Config().URL))
	config, err := routing.Load(filepath.Join(dir, "routing.yaml"))
	check(t, err)
	w.db, err = store.OpenSQLite(t.Context(), dir)
	check(t, err)
	t.Cleanup(func() { w.db.Close() })
	keys, err := release.LoadKeys("", []string{w.key.PublicFile})
	check(t, err)
	w.finder, err = New(config, w.db, release.NewArchive(w.db, keys), dir)
	check(t, err)
	w.forge.PushCommit("carol", "main", "") // The fake starts with a made-up commit there.
	w.push("carol", "Start", files{"CODEOWNERS": "* @acme/platform\nshop/ @acme/shop\n", apiFile: deployment("api")})
	return w
}

func (w *world) git(args ...string) string { return w.repo.Git(w.t, args...) }

func (w *world) url() string { return w.forge.Config().CloneURL() }

func (w *world) commit(subject string, changed files) string {
	for name, text := range changed {
		if text != "" {
			w.repo.Write(w.t, name, text)
		} else {
			check(w.t, os.Remove(filepath.Join(w.repo.Dir, name)))
		}
	}
	w.tip = w.repo.Commit(w.t, subject)
	w.commits[subject] = w.tip
	return w.tip
}

// push commits straight to main.
func (w *world) push(login, subject string, changed files) {
	w.forge.PushCommit(login, "main", w.commit(subject, changed))
}

// merge brings one commit to main by a pull request that Carol approves.
func (w *world) merge(login, subject string, changed files) {
	head := w.commit(subject, changed)
	w.forge.MergeAs(w.propose(login, head), head)
}

// mergeWithCommit is merge with a merge commit, whose subject is "Merge".
func (w *world) mergeWithCommit(login, subject string, changed files) {
	w.git("switch", "--quiet", "--detach")
	head := w.commit(subject, changed)
	w.git("switch", "--quiet", "main")
	w.git("merge", "--quiet", "--no-ff", "--message", "Merge", head)
	w.tip = w.git("rev-parse", "HEAD")
	w.commits["Merge"] = w.tip
	w.forge.MergeAs(w.propose(login, head), w.tip)
}

func (w *world) propose(login, head string) int {
	w.forge.PushCommit(login, head, head)
	number := w.forge.OpenPull(login, head)
	w.forge.Review("carol", number, forgetest.Approve)
	return number
}

// forcePush takes main back to an earlier commit.
func (w *world) forcePush(login, subject string) {
	w.tip = w.commits[subject]
	w.git("reset", "--quiet", "--hard", w.tip)
	w.forge.PushCommit(login, "main", w.tip)
}

// now is a moment after all that has happened on the forge, whose clock ticks once for each step.
func (w *world) now() time.Time {
	w.forge.Push("clock", "clock")
	client, err := connect.Open(w.forge.Config())
	check(w.t, err)
	for push, err := range client.Pushes(w.t.Context(), forge.Branch{Name: "clock"}) {
		check(w.t, err)
		return push.At
	}
	w.t.Fatal("the forge did not record a push")
	return time.Time{}
}

// publish releases a policy.
func (w *world) publish(name string, policy files) { w.publishWith(w.key, name, policy) }

func (w *world) publishWith(key releasetest.Key, name string, policy files) {
	source := fstest.MapFS{}
	for file, text := range policy {
		source[file] = &fstest.MapFile{Data: []byte(text)}
	}
	compiled, report := bundles.Compile(source)
	if compiled == nil {
		w.t.Fatalf("the policy does not compile: %#v", report.Problems)
	}
	w.releases++
	pair := signedpair.Of(compiled)
	archives, err := pair.Sign(key.SigningKey, bundles.Release{Channel: "stable", Sequence: w.releases, Commit: name})
	check(w.t, err)
	r := api.Release{ReleaseID: api.ReleaseID{Channel: "stable", Sequence: w.releases}, Revisions: pair.Revisions(), Commit: name, Time: w.now()}
	check(w.t, w.db.Update(w.t.Context(), func(tx *store.Tx) error { return tx.AddRelease(w.t.Context(), r, archives) }))
	w.enforced = api.ActivePolicy{Revision: r.Revisions.Cluster, Commit: name, Channel: "stable", Sequence: w.releases}
}

func rule(id, kinds, admission, body string) files {
	name := strings.ReplaceAll(id, "-", "_")
	return files{"cluster/" + name + "/rule.rego": fmt.Sprintf(
		"# METADATA\n# title: The title of %[1]s\n# custom: {id: %[1]s, kinds: [%[2]s], fix: The fix for %[1]s., admission: {%[3]s}}\npackage remit.cluster.%[4]s\n\n%[5]s\n",
		id, kinds, admission, name, body)}
}

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

const hostRule = `violation contains {"msg": "hostNetwork is true", "path": ["spec", "hostNetwork"]} if input.review.object.spec.hostNetwork == true`

// The policies that the tests publish. All but the first have the rule "host".
var (
	lax     = rule("other", "ConfigMap", "", `violation contains {"msg": "it is bad"} if input.review.object.data.bad`)
	denying = rule("host", "Pod", "", hostRule)
	// strict refuses also what the cluster already holds.
	strict  = rule("host", "Pod", "allowExisting: false", hostRule)
	warning = denying.with(files{"remit.yaml": "rules: {host: {enforcement: warn}}"})
)

func exempting(policy files, expires string) files {
	return policy.with(files{"remit.yaml": "exemptions: [{rule: host, objects: [{kind: Deployment, namespace: shop, name: api}], reason: It must, expires: " + expires + "}]"})
}

const (
	apiFile = "apps/shop/api.yaml"
	onHost  = "hostNetwork: true"
)

// deployment is in the namespace shop. The first of the lines for its Pod's spec is line 7.
func deployment(name string, podSpec ...string) string {
	return fmt.Sprintf("apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: %s, namespace: shop}\nspec:\n  template:\n    spec:\n      %s\n",
		name, strings.Join(append(podSpec, "containers: [{name: main, image: web}]"), "\n      "))
}

// apiWith is the change that gives the Deployment shop/api these lines in its Pod's spec.
func apiWith(podSpec ...string) files { return files{apiFile: deployment("api", podSpec...)} }

// unrelated is a change to no manifest.
func unrelated(text string) files { return files{"README.md": text + "\n"} }

// child is the change that has a parent apply the Kustomization "apps". The first of the lines for its spec is line 7.
func child(spec ...string) files {
	return files{"cluster/apps.yaml": "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: apps, namespace: flux-system}\n" +
		"spec:\n  path: ./apps\n  sourceRef: {kind: GitRepository, name: flux-system}\n  " + strings.Join(spec, "\n  ") + "\n"}
}

const hostPatch = `patches: [{target: {kind: Deployment}, patch: '[{"op": "add", "path": "/spec/template/spec/hostNetwork", "value": true}]'}]`

// sighting is what a cluster says of one object.
type sighting struct {
	api.Sighting
	object   bundles.ObjectRef
	deniedBy string
}

// unit is the Kustomization "apps", which has tried the tip of main. It last applied the commit with that subject, if there is one.
func (w *world) unit(applied string) *api.Unit {
	revision := func(commit string) api.SourceRevision {
		if commit == "" {
			return api.SourceRevision{}
		}
		return api.SourceRevision{Name: "main@sha1:" + commit, Commit: commit}
	}
	return &api.Unit{Kind: api.KindKustomization, Namespace: "flux-system", Name: "apps", Sources: []api.UnitSource{
		{URL: w.url(), Path: "apps", Attempted: revision(w.tip), Applied: revision(w.commits[applied])},
	}}
}

// refused is Remit's refusal of Flux's write of shop/api, by the rule "host".
func (w *world) refused(applied string) sighting {
	path := []string{"spec", "template", "spec", "hostNetwork"}
	return sighting{
		object: bundles.ObjectRef{Kind: "Deployment", Namespace: "shop", Name: "api"}, deniedBy: api.DeniedByRemit,
		Sighting: api.Sighting{
			Cluster: "prod", Kind: api.SightingApply, Unit: w.unit(applied), Policy: w.enforced, FirstSeen: w.now(),
			Violations: []api.Violation{{Rule: "host", Enforcement: bundles.Deny, Message: "hostNetwork is true", Field: bundles.FieldName(path), Path: path}},
		},
	}
}

// seen is the same violation, met in another way than by a refused apply.
func (w *world) seen(kind api.SightingKind) sighting {
	r := w.refused("")
	r.Kind = kind
	return r
}

func (r sighting) of(name string) sighting {
	r.object.Name = name
	return r
}

func (r sighting) by(class api.RequesterClass) sighting {
	r.Requester = api.Requester{Username: "dave", Class: class}
	return r
}

// byOtherGate makes it the refusal of a gate that names no field.
func (r sighting) byOtherGate() sighting {
	r.deniedBy, r.Violations = api.DeniedByGatekeeper, []api.Violation{{Rule: "theirs", Message: "it is not allowed"}}
	return r
}

func (r sighting) withoutUnit() sighting {
	r.Unit = nil
	return r
}

func (w *world) cause(r sighting) Answer {
	w.t.Helper()
	answer, err := w.begin().Cause(w.t.Context(), r.object, r.deniedBy, r.Sighting)
	check(w.t, err)
	return answer
}

// open gives the record of a report, as it is once its cause has been found.
func (w *world) open(r sighting) api.Denial {
	answer := w.cause(r)
	return api.Denial{
		Object: r.object, DeniedBy: r.deniedBy, Attribution: answer.Attribution, Sightings: []api.Sighting{r.Sighting},
		Violations: []api.LocatedViolation{{Violation: r.Violations[0], Location: answer.Location}},
	}
}

// applied ends a denial as a unit does that has applied the tip of main under the last release.
func (w *world) applied(d api.Denial) api.Denial {
	unit := w.unit("")
	unit.Sources[0].Applied = unit.Sources[0].Attempted
	d.Sightings[0].Ended = &api.Evidence{Time: w.now(), Outcome: api.OutcomeCleared, Unit: unit, Policy: w.enforced}
	return d
}

var commitID = regexp.MustCompile(`\b[0-9a-f]{7,40}\b`)

// named puts each commit's subject in place of its id.
func (w *world) named(text string) string {
	return commitID.ReplaceAllStringFunc(text, func(id string) string {
		for subject, commit := range w.commits {
			if strings.HasPrefix(commit, id) {
				return "<" + subject + ">"
			}
		}
		return id
	})
}

func describeCommit(c *api.Commit) string {
	switch {
	case c == nil:
		return ""
	case c.Pull != nil:
		return fmt.Sprintf("%s #%d by %s", c.ID, c.Pull.Number, c.Pull.Author)
	}
	return c.ID + " pushed by " + cmp.Or(c.Pusher, "nobody known")
}

func describeRelease(r *api.ActivePolicy) string {
	if r == nil {
		return ""
	}
	return "release " + r.Commit
}

func (w *world) line(parts ...string) string {
	return w.named(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", "))
}

// describe gives the cause, all whom an answer names, the place and the teams.
func (w *world) describe(a Answer) string {
	parts := []string{string(a.Cause), describeCommit(a.Commit), describeRelease(a.Release), a.Writer}
	for _, suspect := range a.Suspects {
		parts = append(parts, "maybe "+describeCommit(&suspect))
	}
	if a.Location != nil {
		parts = append(parts, fmt.Sprintf("%s:%d", a.Location.File, a.Location.Line))
	}
	return w.line(append(parts, fmt.Sprint("for ", a.Teams))...)
}

// expect compares a result with what is wanted, and its explanation with a part that it must hold.
func (w *world) expect(got, want, explanation, says string) {
	w.t.Helper()
	if explanation = w.named(explanation); got != want || !strings.Contains(explanation, says) {
		w.t.Errorf("\ngot  %s: %s\nwant %s: … %s …", got, explanation, want, says)
	}
}

// begin starts an inquiry that ends with the test.
func (w *world) begin() *Inquiry {
	inquiry := w.finder.Begin()
	w.t.Cleanup(inquiry.End)
	return inquiry
}
