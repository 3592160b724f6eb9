package isolate

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/test/harness"
)

func open(t *testing.T, config routing.Render) *Renderer {
	r := New(config)
	t.Cleanup(r.Close)
	return r
}

func commit(t *testing.T, files ...string) string {
	repo := harness.NewRepo(t)
	for i := 0; i < len(files); i += 2 {
		repo.Write(t, files[i], files[i+1])
	}
	repo.Commit(t, "Start")
	return repo.Dir
}

const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}}\n"

func TestTheChildGivesWhatThisProcessWould(t *testing.T) {
	for _, example := range []string{"flux", "argo", "plain"} {
		t.Run(example, func(t *testing.T) {
			repo := harness.NewRepo(t)
			if err := os.CopyFS(repo.Dir, os.DirFS(harness.Path(t, "test/gitops/"+example))); err != nil {
				t.Fatal(err)
			}
			repo.Commit(t, "Start")
			repo.Write(t, "new/broken.yaml", "apiVersion: v1\nkind: [")
			repo.Commit(t, "Break")
			child := open(t, routing.Render{})
			here, there := render.Options{Helm: "absent"}, render.Options{Helm: "absent"}
			for _, revision := range []string{"HEAD^", "HEAD"} {
				want, wantErr := render.Commit(t.Context(), repo.Dir, revision, here)
				got, err := child.Commit(t.Context(), repo.Dir, revision, there)
				if err != nil || wantErr != nil || len(got.Clusters) == 0 {
					t.Fatal(err, wantErr)
				}
				if diff := cmp.Diff(want, got, sameResult...); diff != "" {
					t.Errorf("at %s:\n%s", revision, diff)
				}
				here.Previous, here.Proposed, there.Previous, there.Proposed = want, true, got, true
			}
		})
	}
}

var sameResult = []cmp.Option{
	cmp.Exporter(func(reflect.Type) bool { return true }),
	cmpopts.IgnoreFields(render.Result{}, "builds", "entries", "blobs", "parsed"),
	cmpopts.IgnoreFields(diag.Fault{}, "Cause"),
	cmp.Comparer(func(a, b rendered.Locator) bool {
		return a == nil && b == nil || a("metadata", "name") == b("metadata", "name")
	}),
}

// helmThatRuns gives a chart's repository, and options under which helm is a script.
func helmThatRuns(t *testing.T, script string) (string, render.Options) {
	program := filepath.Join(t.TempDir(), "helm")
	if err := os.WriteFile(program, []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return commit(t, "chart/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}\n", "chart/templates/a.yaml", configMap), render.Options{Helm: program}
}

func TestTheChildGetsNoSecrets(t *testing.T) {
	t.Setenv("FORGE_TOKEN", "hunter2")
	t.Setenv("HTTPS_PROXY", "http://user:hunter2@127.0.0.1:1")
	t.Setenv("NO_PROXY", "example.com")
	env := strings.Join(environment("/home", limits{Memory: 1}), " ")
	if strings.Contains(env, "hunter2") || !strings.Contains(env, "NO_PROXY=example.com") || !strings.Contains(env, "HOME=/home") {
		t.Errorf("its environment is %s", env)
	}
}

func TestARenderThatRunsAwayCostsOnlyItsChild(t *testing.T) {
	dir, opts := helmThatRuns(t, "exec /bin/sleep 600")
	r := open(t, routing.Render{TimeLimit: routing.Duration(time.Second)})
	if _, err := r.Commit(t.Context(), dir, "HEAD", opts); !errors.Is(err, ErrStopped) || !strings.Contains(diag.Hint(err), "render.timeLimit") {
		t.Fatalf("got %v", err)
	}
	r.limits.Time = harness.Patience
	if result, err := r.Commit(t.Context(), commit(t, "a.yaml", configMap), "HEAD", render.Options{}); err != nil || len(result.Clusters[0].Objects) != 1 {
		t.Errorf("the next render gave %+v, %v", result, err)
	}
}

func TestAChangeIsNeverRenderedWithoutTheCommitBeforeIt(t *testing.T) {
	dir, r := commit(t, "a.yaml", configMap), open(t, routing.Render{})
	before, err := r.Commit(t.Context(), dir, "HEAD", render.Options{})
	if err != nil {
		t.Fatal(err)
	}
	r.Close()
	if _, err := r.Commit(t.Context(), dir, "HEAD", render.Options{Previous: before, Proposed: true}); !errors.Is(err, ErrStopped) {
		t.Errorf("got %v", err)
	}
}

func TestAnAnswerThatIsCutOrAlteredIsAnError(t *testing.T) {
	root := &rendered.Root{Path: "a"}
	objects := []*rendered.Object{{Root: root, Value: map[string]any{"n": int64(1), "f": 1.0, "none": nil, "list": []any{true}}}, {Root: root}}
	data, err := new(encoder).encode(&objects)
	if err != nil {
		t.Fatal(err)
	}
	var got []*rendered.Object
	if err := decode(data, &got, nil); err != nil || !reflect.DeepEqual(got, objects) || got[0].Root != got[1].Root {
		t.Fatalf("got %+v, %v", got, err)
	}
	for i := range data {
		if decode(data[:i], &got, nil) == nil {
			t.Errorf("the first %d bytes were taken for the whole", i)
		}
		altered := []byte(string(data))
		altered[i] = 0x7e
		_ = decode(altered, &got, nil) // It may be valid, but must not bring the server down.
	}
	if _, err := new(encoder).encode(&render.Options{Exclude: func(string) bool { return false }}); err == nil || !strings.Contains(err.Error(), "cannot be passed") {
		t.Errorf("a function gave %v", err)
	}
}
