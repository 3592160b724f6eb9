package signedtag

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/test/harness"
)

func newKey(t *testing.T) (key *Key, public string) {
	private, publicText, err := GenerateKey()
	if err != nil {
		t.Fatal(err)
	}
	if key, err = ParseKey(strings.ReplaceAll(string(private), "\n", "\r\n")); err != nil {
		t.Fatal(err)
	}
	return key, string(publicText)
}

func TestOnlyWhatTheKeySignedVerifies(t *testing.T) {
	repo := harness.NewRepo(t)
	repo.Write(t, "a", "a")
	key, _ := newKey(t)
	other, _ := newKey(t)
	tag := Tag{Name: "remit/main", Commit: repo.Commit(t, "Start"), Sequence: 7}
	object, err := key.Sign(tag, "It passes.")
	if got, ok := key.Verify(object); err != nil || !ok || got != tag {
		t.Fatalf("got %+v, %v from:\n%s", got, err, object)
	}
	if _, ok := other.Verify(object); ok {
		t.Error("another key verifies it")
	}
	for _, altered := range []string{strings.Replace(object, "remit/main", "remit/dev", 1), strings.Replace(object, "Sequence: 7", "Sequence: 8", 1), object + "more\n", ""} {
		if _, ok := key.Verify(altered); ok {
			t.Errorf("this verifies:\n%s", altered)
		}
	}

	id, err := gitrepo.Open(repo.Dir).PushTag(t.Context(), gitrepo.Remote{URL: repo.URL}, "refs/tags/remit/main", object, "")
	if err != nil || !HasID(object, id) || repo.Git(t, "rev-parse", id+"^{commit}") != tag.Commit {
		t.Errorf("git knows it as %s, %v", id, err)
	}
	repo.Git(t, "fsck", "--strict")
}

func TestParseKeySaysWhatIsWrong(t *testing.T) {
	_, public := newKey(t)
	for text, want := range map[string]string{public: "it is a public key", "-----BEGIN PRIVATE KEY-----": "not one armoured OpenPGP key", "": "not one armoured"} {
		if _, err := ParseKey(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
