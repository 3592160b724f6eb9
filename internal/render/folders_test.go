package render_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/test/harness"
)

func TestFoldersOnDiskAreNamedAsTheUserWroteThem(t *testing.T) {
	repo := harness.NewRepo(t)
	repo.Git(t, "remote", "set-url", "origin", "git@git.example.com:acme/fleet.git")
	repo.Write(t, "base/map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}")
	repo.Write(t, "argo/draft.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: draft}}")
	repo.Write(t, "argo/app.yaml", `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: web},
		spec: {source: {repoURL: "https://git.example.com/acme/fleet", path: base}}}`)
	t.Chdir(repo.Dir + "/argo")
	exclude := func(names ...string) bool { return slices.Contains(names, "draft.yaml") }

	results, err := render.OnDisk(t.Context(), []string{"."}, "", exclude, render.Options{})
	if err != nil || len(results) != 1 {
		t.Fatal(results, err)
	}
	var files []string
	for _, o := range results[0].Clusters[0].Objects {
		files = append(files, results[0].Path(o.Locate().File))
	}
	if diff := cmp.Diff([]string{"app.yaml", "../base/map.yaml"}, files); diff != "" {
		t.Error(diff)
	}
	if assumed := results[0].Assumed; assumed != "" {
		t.Errorf("%s was guessed, though it is the remote", assumed)
	}

	_, err = render.OnDisk(t.Context(), []string{"."}, "../base", exclude, render.Options{})
	if err == nil || !strings.Contains(err.Error(), "is not inside ../base") {
		t.Errorf("with a top that does not hold the folder: %v", err)
	}
}
