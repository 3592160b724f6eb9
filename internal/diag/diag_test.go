package diag

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheOutermostHintIsGiven(t *testing.T) {
	inner := WithHint(fs.ErrNotExist, "inner")
	for _, tc := range []struct {
		name string
		err  error
		want string
	}{
		{"no error has no hint", WithHint(nil, "unused"), ""},
		{"a plain error has none", fs.ErrNotExist, ""},
		{"a hint survives wrapping", fmt.Errorf("read: %w", inner), "inner"},
		{"a later hint replaces an earlier one", WithHint(fmt.Errorf("read: %w", inner), "outer"), "outer"},
		{"a fault keeps the hint of its cause", At(Position{File: "a.yaml"}, inner), "inner"},
		{"a fault may have a hint and no cause", fmt.Errorf("read: %w", Fault{Hint: "own"}), "own"},
		{"a hint on a fault replaces the fault's", WithHint(Fault{Hint: "own"}, "outer"), "outer"},
	} {
		if got := Hint(tc.err); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestAHintLeavesTheErrorAsItWas(t *testing.T) {
	if err := WithHint(nil, "unused"); err != nil {
		t.Errorf("a hint turned success into %v", err)
	}
	if err := WithHint(fs.ErrNotExist, "create it"); !errors.Is(err, fs.ErrNotExist) || err.Error() != fs.ErrNotExist.Error() {
		t.Errorf("got %q, want %q", err, fs.ErrNotExist)
	}
}

func TestAFaultNamesAsMuchOfItsPositionAsIsKnown(t *testing.T) {
	cause := errors.New("broken")
	for _, tc := range []struct {
		err  error
		want string
	}{
		{cause, "broken"},
		{At(Position{File: "a.yaml"}, cause), "a.yaml: broken"},
		{At(Position{File: "a.yaml", Column: 7}, cause), "a.yaml: broken"},
		{At(Position{File: "a.yaml", Line: 3}, cause), "a.yaml:3: broken"},
		{fmt.Errorf("render: %w", At(Position{File: "a.yaml", Line: 3, Column: 7}, cause)), "a.yaml:3:7: broken"},
	} {
		if fault := AsFault(tc.err); fault.Error() != tc.want || !errors.Is(fault, cause) {
			t.Errorf("got %q with the cause %v, want %q", fault, fault.Cause, tc.want)
		}
	}
}

func TestSortOrdersByPositionAndDropsOnlyRepeats(t *testing.T) {
	at := func(file string, line, column int, rule, message string) Problem {
		return Problem{Position: Position{File: file, Line: line, Column: column}, Rule: rule, Message: message}
	}
	want := []Problem{
		at("a.rego", 9, 2, "z", "m"), at("a.rego", 9, 10, "a", "m"), at("a.rego", 10, 1, "a", "m"),
		at("b.rego", 1, 1, "a", "m"), at("b.rego", 1, 1, "a", "n"), at("b.rego", 1, 1, "b", "m"),
	}
	got := Sort([]Problem{want[5], want[2], want[4], want[1], want[3], want[2], want[0]})
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOnlyAnErrorStopsABuild(t *testing.T) {
	for level, want := range map[Level]bool{Error: true, Warning: false, Notice: false} {
		if got := HasError([]Problem{{Level: Notice}, {Level: level}}); got != want {
			t.Errorf("%s: got %t, want %t", level, got, want)
		}
	}
}

func TestChoicesOffersTheClosestWordOrElseAll(t *testing.T) {
	for _, tc := range []struct {
		name, word string
		known      []string
		want       string
	}{
		{"two swapped letters are close", "wran", []string{"deny", "warn"}, "did you mean warn?"},
		{"case makes no difference", "DENY", []string{"deny", "warn"}, "did you mean deny?"},
		{"the closest word wins", "prod-2", []string{"prod", "prod-22"}, "did you mean prod-22?"},
		{"a tie goes to the first in the alphabet", "prod-3", []string{"prod-2", "prod-1"}, "did you mean prod-1?"},
		{"a long word may be further off", "excludeNamespc", []string{"excludedNamespaces"}, "did you mean excludedNamespaces?"},
		{"a short word may not", "dump", []string{"warn", "deny"}, "use one of: deny, warn"},
		{"there may be nothing to offer", "prod", nil, "none is defined"},
	} {
		if got := Choices(tc.word, tc.known); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}
