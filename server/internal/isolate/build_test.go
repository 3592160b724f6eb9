package isolate

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/remit/remit/internal/releasetest"
)

func markerPolicy() BuildRequest {
	return BuildRequest{Files: map[string][]byte{releasetest.RuleFile: []byte(releasetest.Rule("built")), "remit.yaml": nil}}
}

// startThrough has children start by way of a shell script, which stands for
// the packages that an embedding program initialises before this one.
func startThrough(t *testing.T, script string) {
	t.Helper()
	self, err := os.Executable()
	releasetest.Check(t, err)
	file := filepath.Join(t.TempDir(), "program")
	releasetest.Check(t, os.WriteFile(file, []byte("#!/bin/sh\n"+script+"\nexec '"+self+"'\n"), 0o700))
	usual := program
	program = func() (string, error) { return file, nil }
	t.Cleanup(func() { program = usual })
}

func TestAChildBuildsWhatThisProcessWouldWhateverItsProgramPrints(t *testing.T) {
	startThrough(t, "echo 'Starting the platform portal'")
	t.Setenv("TMPDIR", "/absent")
	built, err := Build(t.Context(), markerPolicy(), 0)
	if err != nil || built.Pair == nil {
		t.Fatalf("got %+v, %v", built, err)
	}
	if want := BuildHere(t.Context(), markerPolicy()).Pair.Revisions(); built.Pair.Revisions() != want {
		t.Errorf("the child built %v, and this process %v", built.Pair.Revisions(), want)
	}
}

func TestAProgramThatCannotRunAsAChildIsToldFromAFailedBuild(t *testing.T) {
	startThrough(t, "echo 'PORTAL_DATABASE is not set' >&2; exit 1")
	if _, err := Build(t.Context(), markerPolicy(), 0); !errors.Is(err, ErrNoChild) {
		t.Errorf("got %v", err)
	}
}

func TestABuildLeavesTheServerHalfOfItsContainer(t *testing.T) {
	for limit, want := range map[string]int{"": 1024, "max\n": 1024, "4294967296\n": 1024, "1073741824\n": 512, "268435456\n": 256} {
		if got := defaultMemoryMiB(limit); got != want {
			t.Errorf("under %q a build gets %d MiB, want %d", limit, got, want)
		}
	}
}
