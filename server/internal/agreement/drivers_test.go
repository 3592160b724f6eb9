package agreement

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/bundle"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/agent/admission"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/check"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge/connect"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/impact"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/pr"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/server/internal/attribute"
	"github.com/remit/remit/server/internal/release"
	"github.com/remit/remit/server/internal/store"
	"github.com/remit/remit/test/harness"
)

func (w *world) asJSON(value any) string {
	text, err := json.Marshal(value)
	must(w.t, err)
	return string(text)
}

func refusing(result *report.Result) string {
	var rules []string
	for suffix, findings := range map[string][]report.Finding{"": result.Findings, "?": result.Unchecked} {
		for _, f := range findings {
			if f.Level == diag.Error {
				rules = append(rules, f.Rule+suffix)
			}
		}
	}
	return list(rules)
}

func (w *world) check() (string, string) {
	result, err := check.Files(w.t.Context(), w.pair.Cluster, []string{w.repo.Dir}, check.Options{Now: time.Now(), Strict: true, Root: w.repo.Dir})
	must(w.t, err)
	return refusing(result), w.asJSON(result)
}

// facts gathers what the pull request's gate would. With a narrow token the forge gives no team's members.
func (w *world) facts(narrow bool) *pr.Facts {
	config := w.forge.Config()
	if narrow {
		config.Token = w.forge.NarrowToken()
	}
	client, err := connect.Open(config)
	must(w.t, err)
	gate := &pr.Gate{Client: client, Repo: gitrepo.Open(w.repo.Dir), Policy: pr.Policy{Cluster: w.pair.Cluster, Forge: w.pair.Forge}}
	facts, err := gate.Pull(w.t.Context(), w.number)
	must(w.t, err)
	return facts
}

func (w *world) decidePull(facts *pr.Facts) (string, string) {
	outcome, err := pr.Decide(w.t.Context(), pr.Policy{Cluster: w.pair.Cluster, Forge: w.pair.Forge}, facts, time.Now())
	must(w.t, err)
	saved, err := facts.Save(w.pair.Cluster)
	must(w.t, err)
	var text strings.Builder
	must(w.t, outcome.Write(&text, report.Text))
	return refusing(&outcome.Result), text.String() + outcome.Markdown(w.forge.Config()) + w.asJSON(outcome) + string(saved)
}

func (w *world) impact() (string, string) {
	none := compile(rule("unused", "kinds: [Node]", `violation contains {"msg": "never"} if input.review.object.never`))
	comparison := impact.Comparison{
		Current: none.Cluster, Candidate: w.pair.Cluster, Now: time.Now(),
		Teams: func(impact.Change) []string { return nil }, Progress: func(int, int) {},
	}
	result, err := comparison.Run(w.t.Context(), []impact.Subjects{{Cluster: &rendered.Cluster{Objects: w.after}}})
	must(w.t, err)
	var rules []string
	for _, change := range result.Changes {
		if change.Effect == impact.Denied {
			rules = append(rules, change.Rule)
		}
	}
	for _, line := range result.Unchecked {
		_, rest, _ := strings.Cut(line, ", rule ")
		rules = append(rules, strings.Split(rest, ":")[0]+"?")
	}
	return list(rules), result.Text() + w.asJSON(result)
}

// agent gives the judge of a cluster that holds the later objects, and the way to look them up.
func (w *world) agent() (*decide.Judge, func(context.Context, schema.GroupVersionResource, string, string) (bundles.Object, error)) {
	stored, inventory, since := w.stored(), bundles.NewInventory(), map[string]time.Time{}
	for _, o := range stored {
		inventory.Put(o.Value)
	}
	for _, id := range decide.SparesOlderNamespaces(w.pair.Cluster, "prod") {
		since[id] = ruleBegan
	}
	get := func(_ context.Context, resource schema.GroupVersionResource, _, name string) (bundles.Object, error) {
		if o := find(stored, strings.TrimSuffix(resource.Resource, "s"), name); o != nil || resource.Resource != "namespaces" {
			return o, nil
		}
		// A namespace that the repository does not define was made long ago.
		return bundles.Object{"metadata": map[string]any{"name": name, "creationTimestamp": "2020-01-01T00:00:00Z"}}, nil
	}
	return decide.New(w.pair.Cluster, decide.Options{Inventory: inventory, Cluster: "prod", HoldsSecrets: true, DenyingSince: since, RuleBudget: time.Minute}), get
}

// admission sends the webhook each object that the change writes, and then each workload's next Pod.
func (w *world) admission() (string, string) {
	judge, get := w.agent()
	var rules []string
	var output bytes.Buffer
	w.events = nil
	handler := &admission.Handler{Judge: func() *decide.Judge { return judge }, Get: get, OnResult: func(r admission.Result) {
		must(w.t, r.Err)
		if r.Event == nil {
			return
		}
		w.events = append(w.events, r.Event)
		for _, v := range r.Event.Violations {
			if r.Event.Denied {
				rules = append(rules, v.Rule)
			}
		}
	}}
	for _, o := range w.stored() {
		ref := o.Value.Ref()
		request := map[string]any{
			"uid": "1", "operation": "CREATE", "name": ref.Name, "namespace": ref.Namespace, "object": o.Value,
			"kind": map[string]string{"group": ref.Group(), "version": "v1", "kind": ref.Kind},
		}
		if old := find(w.before, ref.Kind, ref.Name); reflect.DeepEqual(old, find(w.after, ref.Kind, ref.Name)) && old != nil {
			continue
		} else if old != nil {
			request["operation"], request["oldObject"] = "UPDATE", withMetadata(old, nested.Map(o.Value["metadata"]))
		}
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(w.asJSON(map[string]any{"request": request}))))
		output.Write(answer.Body.Bytes())
	}
	return list(rules), output.String() + w.asJSON(w.events)
}

func (w *world) audit() (string, string) {
	judge, get := w.agent()
	var rules []string
	var violations []api.Violation
	for _, o := range w.stored() {
		outcome, _, err := judge.Audit(w.t.Context(), get, o.Value, time.Now())
		must(w.t, err)
		violations = append(violations, outcome.Violations(outcome.Findings)...)
	}
	for _, v := range violations {
		rules = append(rules, v.Rule)
	}
	return list(rules), w.asJSON(violations)
}

// attribution merges the pull request, and gives the rules of admission's reports for which it is blamed.
func (w *world) attribution() (string, string) {
	w.admission()
	w.forge.MergeAs(w.number, w.head)
	finder, revision := w.finder(), func(commit string) api.SourceRevision {
		return api.SourceRevision{Name: "main@sha1:" + commit, Commit: commit}
	}
	unit := &api.Unit{Kind: api.KindKustomization, Namespace: "flux-system", Name: "apps", Sources: []api.UnitSource{
		{URL: w.forge.Config().CloneURL(), Path: "apps", Attempted: revision(w.head), Applied: revision(w.base)},
	}}
	enforced := api.ActivePolicy{Revision: w.pair.Revisions().Cluster, Channel: "stable", Sequence: 1}
	var rules []string
	var answers []attribute.Answer
	for _, event := range w.events {
		for _, v := range event.Violations {
			if v.Allowance == api.AllowedOlderNamespace { // The change did bring that Pod, and it was let in.
				continue
			}
			sighting := api.Sighting{Cluster: "prod", Kind: api.SightingApply, Unit: unit, Policy: enforced, FirstSeen: time.Now(), Violations: []api.Violation{v}}
			inquiry := finder.Begin()
			answer, err := inquiry.Cause(w.t.Context(), event.Workload, api.DeniedByRemit, sighting)
			inquiry.End()
			must(w.t, err)
			if answers = append(answers, answer); answer.Cause == api.CausePullRequest {
				rules = append(rules, v.Rule)
			}
		}
	}
	return list(rules), w.asJSON(answers)
}

func (w *world) finder() *attribute.Finder {
	t, dir := w.t, w.t.TempDir()
	harness.WriteFile(t, filepath.Join(dir, "token"), w.forge.Config().Token)
	harness.WriteFile(t, filepath.Join(dir, "routing.yaml"),
		fmt.Sprintf("forges: [{kind: github, url: %q, token: {file: token}, repositories: [{name: %s}]}]", w.forge.Config().URL, w.forge.Config().Repo))
	config, err := routing.Load(filepath.Join(dir, "routing.yaml"))
	must(t, err)
	db, err := store.OpenSQLite(t.Context(), dir)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	published := api.Release{ReleaseID: api.ReleaseID{Channel: "stable", Sequence: 1}, Revisions: w.pair.Revisions(), Time: ruleBegan}
	must(t, db.Update(t.Context(), func(tx *store.Tx) error { return tx.AddRelease(t.Context(), published, w.archives) }))
	keys, err := release.LoadKeys("", []string{w.key.PublicFile})
	must(t, err)
	finder, err := attribute.New(config, db, release.NewArchive(db, keys), dir)
	must(t, err)
	return finder
}

// stockOPA loads a signed bundle into OPA's own evaluator, and gives a way to query its entry point.
func (w *world) stockOPA(gate string, archive []byte, inventory map[string]any) func(input any) []string {
	loaded, err := bundle.NewReader(bytes.NewReader(archive)).WithSkipBundleVerification(true).Read()
	must(w.t, err)
	options := []func(*rego.Rego){
		rego.Query("data.remit." + gate + "_main.violations"), rego.Store(inmem.NewFromObject(nested.With(loaded.Data, inventory, "inventory"))),
	}
	for _, module := range loaded.Modules {
		options = append(options, rego.ParsedModule(module.Parsed))
	}
	query, err := rego.New(options...).PrepareForEval(w.t.Context())
	must(w.t, err)
	return func(input any) (rules []string) {
		results, err := query.Eval(w.t.Context(), rego.EvalInput(input))
		must(w.t, err)
		for _, finding := range nested.List(results[0].Expressions[0].Value) {
			rule := nested.Text(finding, "rule")
			if nested.Get(finding, "undecided") == true {
				rule += "?"
			}
			rules = append(rules, rule)
		}
		return rules
	}
}

// clusterEntryPoint asks about each object at both stages, and about its Pod as admission would.
func (w *world) clusterEntryPoint() (string, string) {
	inventory := map[string]any{}
	for _, o := range w.after {
		if ref := o.Value.Ref(); ref.Namespace != "" {
			inventory = nested.With(inventory, map[string]any(o.Value), "namespace", ref.Namespace, ref.APIVersion, ref.Kind, ref.Name)
		}
	}
	query := w.stockOPA("cluster", w.archives.Cluster, inventory)
	var rules []string
	for _, o := range w.stored() {
		for _, stage := range []string{"check", "admission"} {
			found := query(map[string]any{"review": map[string]any{"object": o.Value}, "stage": stage, "unresolved": o.Unknown})
			// OPA sees one object, and so neither an owner's exemption nor a namespace's age.
			owned := nested.Get(map[string]any(o.Value), "metadata", "ownerReferences") != nil
			rules = append(rules, slices.DeleteFunc(found, func(rule string) bool {
				return owned && rule == "no-allowance" || stage == "admission" && rule == "has-quota"
			})...)
		}
	}
	return list(rules), ""
}

func (w *world) forgeEntryPoint(narrow bool) string {
	saved, err := w.facts(narrow).Save(w.pair.Cluster)
	must(w.t, err)
	var input map[string]any
	must(w.t, json.Unmarshal(saved, &input))
	return list(w.stockOPA("forge", w.archives.Forge, map[string]any{})(input))
}
