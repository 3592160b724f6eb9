package attribute

import (
	"fmt"
	"testing"
)

func TestRunLengthFindsEveryBoundaryInFewSteps(t *testing.T) {
	for _, n := range []int{0, 1, 2, 33, 100, maxCommits} {
		for want := 0; want <= n; want++ {
			asked := 0
			got, _ := runLength(n, walkedCommits, func(i int) (bool, error) { asked++; return i < want, nil })
			if got != want || asked > heldRenders {
				t.Fatalf("of %d: got %d after %d questions, want %d", n, got, asked, want)
			}
		}
	}
}

func TestRunLengthStopsAtARecentFix(t *testing.T) {
	if got, _ := runLength(1000, walkedCommits, func(i int) (bool, error) { return i != 20, nil }); got != 20 {
		t.Errorf("got %d, want 20", got)
	}
}

func TestSurroundingLinesStayInTheirDocument(t *testing.T) {
	const file = "\ufeffkind: Secret\r\nstringData: {password: hunter2}\r\n---\r\nkind: Pod\r\nspec: x\r\n---\r\nkind: Secret\r\n"
	if got, want := fmt.Sprint(surrounding([]byte(file), 5)), "[{4 kind: Pod} {5 spec: x}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
