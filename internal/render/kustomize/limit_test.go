package kustomize

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/remit/remit/internal/render/tree"
)

func TestOneLongListNeverReachesKustomize(t *testing.T) {
	dir := t.TempDir()
	err := os.CopyFS(dir, fstest.MapFS{
		"kustomization.yaml": {Data: []byte("resources: [pod.yaml]\n")},
		"pod.yaml":           {Data: []byte("apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nargs: [" + strings.Repeat("a,", 1<<20) + "]\n")},
	})
	if err != nil {
		t.Fatal(err)
	}
	disk, err := tree.OpenDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer disk.Close()
	_, err = Builder{}.Build(t.Context(), disk, ".", Edit{})
	if err == nil || !strings.Contains(err.Error(), "pod.yaml:1: the document is too large to read") {
		t.Errorf("got %v", err)
	}
}
