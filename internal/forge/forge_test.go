package forge

import (
	"errors"
	"fmt"
	"iter"
	"strings"
	"testing"
	"time"
)

var (
	alice, bob, carol = User{1, "alice"}, User{2, "bob"}, User{3, "carol"}
	noon              = time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC)
)

func TestTallySaysWhyAnApprovalWasDropped(t *testing.T) {
	pull := Pull{Author: alice, Head: "head"}
	pushes := []Push{{By: bob, At: noon}}
	approval := func(change func(*Review)) []Review {
		review := Review{By: carol, Approved: true, Commit: "head", At: noon.Add(time.Second)}
		change(&review)
		return []Review{review}
	}
	for want, reviews := range map[string][]Review{
		"":                                    approval(func(r *Review) { r.By.Login = "alice" }), // A login that has passed to another account.
		"they are the author":                 approval(func(r *Review) { r.By = User{1, "renamed"} }),
		"they pushed to this pull request":    approval(func(r *Review) { r.By = bob }),
		"the account no longer exists":        approval(func(r *Review) { r.By = User{} }),
		"it was dismissed":                    approval(func(r *Review) { r.Dismissed = true }),
		"it names no full commit id":          approval(func(r *Review) { r.Commit = "hea" }),
		"the target branch has changed since": approval(func(r *Review) { r.Retargeted = true }),
		"it was given before the last push":   approval(func(r *Review) { r.Movable, r.At = true, noon.Add(-time.Second) }),
		"they have since asked for changes":   append(approval(func(*Review) {}), Review{By: carol}),

		"it was for past, and the head is now head": approval(func(r *Review) { r.Commit = "past" }),
	} {
		if got := Tally(pull, reviews, pushes); len(got) != 1 || got[0].Dropped != want {
			t.Errorf("Tally(%+v) = %+v, want one dropped because %q", reviews, got, want)
		}
	}
	pull.MergeCommit, pull.MergedAt = "merge", noon
	if got := Tally(pull, approval(func(*Review) {}), pushes); got[0].Dropped != "it was given after the merge" {
		t.Errorf("after the merge: %+v", got)
	}
}

func records(pushes ...Push) iter.Seq2[Push, error] {
	return func(yield func(Push, error) bool) {
		for _, push := range pushes {
			if !yield(push, nil) {
				return
			}
		}
	}
}

func TestPushersMustChain(t *testing.T) {
	open, merged := Pull{Head: "c"}, Pull{Head: "c", MergeCommit: "m", MergedAt: noon}
	for _, tc := range []struct {
		name    string
		pull    Pull
		records []Push
		want    string
	}{
		{"back to the creation", open, []Push{{alice, "b", "c", noon}, {bob, "", "b", noon}, {carol, "x", "", noon}}, "[alice bob]"},
		{"back to the target", open, []Push{{alice, "target", "c", noon}, {bob, "", "target", noon}}, "[alice]"},
		{"through a force push and back", open, []Push{{alice, "x", "c", noon}, {bob, "c", "x", noon}, {carol, "", "c", noon}}, "[alice bob carol]"},
		{"a gap", open, []Push{{alice, "b", "c", noon}, {alice, "", "a", noon}}, "no record of who pushed b"},
		{"records that end early", open, []Push{{alice, "b", "c", noon}}, "no record of who pushed b"},
		{"records that lag", open, []Push{{alice, "", "b", noon}}, ErrNotYet.Error()},
		{"a branch made again after the merge", merged, []Push{{bob, "", "c", noon.Add(time.Hour)}, {bob, "c", "", noon}, {alice, "", "c", noon}}, "[alice]"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			pushes, err := Pushers(tc.pull, records(tc.records...), func(commit string) bool { return commit == "target" })
			var by []User
			for _, push := range pushes {
				by = append(by, push.By)
			}
			if got := fmt.Sprint(by, err); !strings.Contains(got, tc.want) {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}

func TestAnEndlessListIsAnError(t *testing.T) {
	endless := func(yield func(int, error) bool) {
		for yield(1, nil) {
		}
	}
	if all, err := Collect(endless, func(n int) (int, bool) { return n, true }); all != nil || !errors.Is(err, ErrTooMany) {
		t.Errorf("got %d items and %v", len(all), err)
	}
}

func TestNormalize(t *testing.T) {
	for _, tc := range []struct {
		config Config
		want   string
	}{
		{Config{Kind: "GitHub", Repo: "acme/gitops.git"}, "https://github.com/acme/gitops.git"},
		{Config{Kind: GitHub, URL: "https://api.github.com/", Repo: "a/b"}, "https://github.com/a/b.git"},
		{Config{Kind: GitLab, URL: "https://example.com/git/api/v4/", Repo: "a/b/c", Token: "t\r\n"}, "https://example.com/git/a/b/c.git"},
		{Config{Kind: "githib", Repo: "a/b"}, "unknown forge"},
		{Config{Kind: Gitea, Repo: "a/b"}, "is missing"},
		{Config{Kind: Gitea, URL: "https://u:secret@example.com", Repo: "a/b"}, "not a plain"},
		{Config{Kind: GitHub, Repo: "a/.."}, "not a repository"},
		{Config{Kind: GitHub, Repo: "a/b/c"}, "not a repository"},
		{Config{Kind: GitHub, Repo: "a/b", Token: "secret\nx"}, "white space"},
	} {
		config, err := tc.config.Normalize()
		got := config.CloneURL()
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, tc.want) || strings.Contains(got, "secret") {
			t.Errorf("%+v gave %q, want %q", tc.config, got, tc.want)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	for _, tc := range [][2]string{
		{Code("@acme/all <b>#1"), "`@acme/all <b>#1`"},
		{Code("a` @all ``\n\n/merge\x1b[2J"), "``` a` @all `` /merge [2J ```"},
		{Code(""), "`  `"},
		{Block("```\r/merge\n/close\n@all\n"), "````text\n ``` /merge\n /close\n@all\n````\n"},
		{Config{Kind: GitHub, URL: "https://h", Repo: "a/b"}.FileURL("c", "x y/(z)@#.yaml", 3), "https://h/a/b/blob/c/x%20y/%28z%29%40%23.yaml#L3"},
	} {
		if tc[0] != tc[1] {
			t.Errorf("got %q, want %q", tc[0], tc[1])
		}
	}
}

func TestALongCommentIsCutOutsideItsMarkup(t *testing.T) {
	body := fit(strings.Repeat("**Error** in "+Code("a` b``")+"\n\n"+Block(strings.Repeat("@all ```\n", 1000)), 20))
	if len(body) > MaxComment || len(body) < MaxComment-100 || !strings.HasSuffix(body, "@all ```\n````\n\nThe rest does not fit in a comment.") {
		t.Errorf("the comment has %d bytes, and ends in %q", len(body), body[len(body)-80:])
	}
}
