package follow

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"testing/fstest"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/signedpair"
	"github.com/remit/remit/server/internal/isolate"
)

// build lints and tests one state, and notes its commit and problems in the record.
func (f *Follower) build(ctx context.Context, present state, record *api.Build) (*signedpair.Pair, error) {
	files, commit, err := present.read(ctx)
	if record.Commit = commit; err != nil {
		return nil, err
	}
	if !holdsPolicy(files) {
		// An unmounted volume or a wrong --subdir would otherwise publish a policy that allows everything.
		return nil, fmt.Errorf("%s has no cluster/, forge/ or remit.yaml; check --policy and --subdir", f.Source)
	}
	request := isolate.BuildRequest{Files: map[string][]byte{}, TestBudget: f.TestBudget}
	for name, file := range files {
		request.Files[name] = file.Data
	}
	built, err := isolate.Build(ctx, request, f.MemoryMiB)
	switch {
	case errors.Is(err, isolate.ErrNoChild):
		// A program that embeds the server may not be able to run as the child, and must still get its builds.
		f.Log.Warn("building inside the server, with no limit on memory", "error", err)
		built = isolate.BuildHere(ctx, request)
	case err != nil:
		return nil, err
	}
	if record.Problems = built.Problems; built.Pair == nil {
		return nil, errors.New(built.Failure)
	}
	return built.Pair, nil
}

func holdsPolicy(files fstest.MapFS) bool {
	for _, name := range []string{"cluster", "forge", "remit.yaml"} {
		if _, err := fs.Stat(files, name); err == nil {
			return true
		}
	}
	return false
}

// describe words a failure for the record of a build, which has no place for a hint.
func describe(err error) string {
	if hint := diag.Hint(err); hint != "" {
		return err.Error() + "; " + hint
	}
	return err.Error()
}
