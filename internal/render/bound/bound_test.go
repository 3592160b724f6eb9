package bound

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"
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
