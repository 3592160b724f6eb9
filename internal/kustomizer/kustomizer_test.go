package kustomizer

import (
	"context"
	"errors"
	"testing"

	"sigs.k8s.io/kustomize/kyaml/filesys"
)

func TestABuildWaitsForItsTurn(t *testing.T) {
	files := filesys.MakeFsInMemory()
	if err := files.WriteFile("/a/kustomization.yaml", []byte("configMapGenerator: [{name: settings}]")); err != nil {
		t.Fatal(err)
	}
	turn <- struct{}{}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if _, err := Run(stopped, files, "/a", false); !errors.Is(err, context.Canceled) {
		t.Errorf("while another build runs, the error is %v", err)
	}
	<-turn
	if built, err := Run(t.Context(), files, "/a", false); err != nil || built.Size() != 1 {
		t.Errorf("built %v, error %v", built, err)
	}
}
