package pullcases

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
)

func TestParse(t *testing.T) {
	got, err := parse("x", txtar.Parse([]byte("# exit: 1|2\n-- before/a/b --\n1\n-- after/c --\n2\n")))
	want := Case{Name: "x", Exits: []int{1, 2}, Before: map[string]string{"a/b": "1\n"}, After: map[string]string{"c": "2\n"}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	for _, broken := range []string{"# why: none\n", "# exit: 0\n-- befor/a --\n"} {
		if _, err := parse("x", txtar.Parse([]byte(broken))); err == nil {
			t.Errorf("%q was taken for a case", broken)
		}
	}
}
