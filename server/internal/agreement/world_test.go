package agreement

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/forgetest"
	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/signedpair"
	"github.com/remit/remit/test/harness"
)

var must = releasetest.Check

func compile(archive string) signedpair.Pair {
	source := fstest.MapFS{}
	for _, file := range txtar.Parse([]byte(archive)).Files {
		source[file.Name] = &fstest.MapFile{Data: file.Data}
	}
	policy, report := bundles.Compile(source)
	if policy == nil {
		panic(fmt.Sprintf("%+v", report.Problems))
	}
	return signedpair.Of(policy)
}

var policy = sync.OnceValue(func() signedpair.Pair { return compile(policyFiles) })

// world is one change: a pull request in a real repository behind a fake forge, and the objects on either side of it.
type world struct {
	t        *testing.T
	pair     signedpair.Pair
	key      releasetest.Key
	archives api.Archives

	repo          *harness.Repo
	forge         *forgetest.Fake
	base, head    string
	number        int
	before, after []*rendered.Object
	// events holds what admission reported.
	events []*api.AdmissionEvent
}

// ruleBegan lies after the creation of every object that was there before the change.
var ruleBegan = time.Now().Add(-time.Hour)

func newWorld(t *testing.T, before, after string) *world {
	w := &world{t: t, pair: policy(), key: releasetest.NewKey(t), repo: harness.NewRepo(t), forge: forgetest.NewFake(t, forge.GitHub)}
	var err error
	w.archives, err = w.pair.Sign(w.key.SigningKey, bundles.Release{Channel: "stable", Sequence: 1})
	must(t, err)
	w.forge.ServeGit(filepath.Join(w.repo.Dir, ".git"))
	w.forge.AddTeam("security", "sam")
	commit := func(branch, text string) (string, []*rendered.Object) {
		text += object("ServiceAccount", "app", "secrets: []")
		w.repo.Write(t, "apps/all.yaml", text)
		id := w.repo.Commit(t, "Change")
		w.forge.PushCommit("paula", branch, id)
		return id, rendered.Plain(manifests.Parse("all.yaml", []byte(text)).Items)
	}
	w.base, w.before = commit("main", before)
	w.head, w.after = commit("topic", after)
	w.number = w.forge.OpenPull("paula", "topic")
	return w
}

// ask gives the rules that a driver names, and all that it would show or send.
func (w *world) ask(driver string) (rules, output string) {
	return map[string]func() (string, string){
		"check": w.check, "audit": w.audit, "impact": w.impact, "opa": w.clusterEntryPoint,
		"pr": func() (string, string) { return w.decidePull(w.facts(false)) }, "admission": w.admission, "attribution": w.attribution,
	}[driver]()
}

func list(rules []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(rules))), " ")
}

func find(objects []*rendered.Object, kind, name string) bundles.Object {
	for _, o := range objects {
		if ref := o.Value.Ref(); strings.EqualFold(ref.Kind, kind) && ref.Name == name {
			return o.Value
		}
	}
	return nil
}

// stored gives the later objects as an API server would hold them, each workload followed by its Pod.
func (w *world) stored() (objects []*rendered.Object) {
	for _, o := range w.after {
		ref, created := o.Value.Ref(), time.Now().Add(-time.Minute)
		if find(w.before, ref.Kind, ref.Name) != nil {
			created = ruleBegan.Add(-time.Hour)
		}
		live := withMetadata(o.Value, map[string]any{"uid": ref.Name, "creationTimestamp": created.Format(time.RFC3339)})
		objects = append(objects, &rendered.Object{Value: live, Unknown: o.Unknown})
		if pod, _, ok := bundles.PodTemplate(live); ok {
			owner := map[string]any{"apiVersion": ref.APIVersion, "kind": ref.Kind, "name": ref.Name, "uid": ref.Name, "controller": true}
			objects = append(objects, &rendered.Object{Value: withMetadata(pod, map[string]any{"name": ref.Name + "-0", "ownerReferences": []any{owner}})})
		}
	}
	return objects
}

func withMetadata(o bundles.Object, metadata map[string]any) bundles.Object {
	return nested.Merge(o, map[string]any{"metadata": metadata})
}
