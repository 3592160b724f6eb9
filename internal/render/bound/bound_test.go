package bound

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/remit/remit/internal/kustomizer"
)

func TestRun(t *testing.T) {
	broken := errors.New("broken")
	for _, tc := range []struct {
		name      string
		limits    Limits
		work      func(context.Context) (int, error)
		want      int
		wantError error
		wantText  string
	}{
		{name: "a result is passed on", work: func(context.Context) (int, error) { return 7, nil }, want: 7},
		{name: "an error is passed on", work: func(context.Context) (int, error) { return 0, broken }, wantError: broken},
		{name: "a panic becomes an error", work: func(context.Context) (int, error) { panic("bad index") }, wantText: "broke on its input: bad index"},
		{name: "time runs out", limits: Limits{Time: time.Millisecond}, work: waitForStop, wantError: ErrLimit, wantText: "after 1ms"},
		{name: "memory runs out", limits: Limits{Memory: 1 << 20}, work: holdMemory, wantError: ErrLimit, wantText: "at 1 MiB of memory"},
		{
			name: "work that ignores its context is given up", limits: Limits{Time: time.Millisecond},
			work: func(context.Context) (int, error) { return waitForStop(t.Context()) }, wantError: ErrRunaway,
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			runtime.GC() // The limit starts from the last collection, which an earlier test may have inflated.
			got, err := Run(t.Context(), tc.limits, tc.work)
			if got != tc.want || (tc.wantError != nil || tc.wantText == "") && !errors.Is(err, tc.wantError) {
				t.Errorf("got %d and %v, want %d and %v", got, err, tc.want, tc.wantError)
			}
			if tc.wantText != "" && (err == nil || !strings.Contains(err.Error(), tc.wantText)) {
				t.Errorf("got %v, want an error with %q", err, tc.wantText)
			}
		})
	}
}

// slowFiles takes a while to give the file named slow.txt.
type slowFiles struct {
	filesys.FileSystem
	delay time.Duration
}

func (s slowFiles) ReadFile(name string) ([]byte, error) {
	if strings.HasSuffix(name, "slow.txt") {
		time.Sleep(s.delay) // The clock is synctest's.
	}
	return s.FileSystem.ReadFile(name)
}

func TestOnlyABuildsOwnTimeCountsAgainstItsLimit(t *testing.T) {
	files := filesys.MakeFsInMemory()
	// With sortOptions, the builds take turns.
	kustomization := "{sortOptions: {order: fifo}, configMapGenerator: [{name: a, files: [slow.txt]}]}"
	if err := errors.Join(files.WriteFile("/a/kustomization.yaml", []byte(kustomization)), files.WriteFile("/a/slow.txt", []byte("a"))); err != nil {
		t.Fatal(err)
	}
	for delay, want := range map[time.Duration]error{9 * time.Second: nil, 11 * time.Second: ErrLimit} {
		synctest.Test(t, func(t *testing.T) {
			var builds sync.WaitGroup
			for range 3 {
				builds.Go(func() {
					_, err := Run(t.Context(), Limits{Time: 10 * time.Second}, func(ctx context.Context) (any, error) {
						return kustomizer.Run(ctx, slowFiles{files, delay}, "/a", false)
					})
					if !errors.Is(err, want) {
						t.Errorf("one of three builds of %s each gave %v, want %v", delay, err, want)
					}
				})
			}
			builds.Wait()
		})
	}
}

func waitForStop(ctx context.Context) (int, error) {
	<-ctx.Done()
	return 0, ctx.Err()
}

func holdMemory(ctx context.Context) (int, error) {
	held := make([]byte, 32<<20)
	defer runtime.KeepAlive(held)
	runtime.GC() // The limit is on the live heap, which only a collection measures.
	return waitForStop(ctx)
}
