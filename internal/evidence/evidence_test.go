package evidence

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/sha256"
	"encoding/csv"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/internal/signedpair"
)

// record signs a change for each letter. Each ends in a commit of that letter, and also brings one of the next digit.
func record(t *testing.T, key releasetest.Key, letters string) (d Dossier) {
	previous := ""
	for i, letter := range letters {
		v := Verdict{Repository: "https://git.example.com/acme/gitops", Branch: "main", Previous: previous, Commit: strings.Repeat(string(letter), 40), Result: NotObserved}
		envelope, err := Sign(v, []string{v.Commit, strings.Repeat(string(rune('0'+i)), 40)}, nil, key.SigningKey)
		releasetest.Check(t, err)
		d.Statements, previous = append(d.Statements, api.Statement{Envelope: envelope}), v.Commit
	}
	return d
}

func TestSelection(t *testing.T) {
	key := releasetest.NewKey(t)
	d := record(t, key, "abcd")
	for _, tc := range []struct {
		want   Selection
		result string
	}{
		{Selection{}, "abcd"},
		{Selection{To: "bbbbbbb", Single: true}, "b"},
		{Selection{To: "2222222", Single: true}, "c"},
		{Selection{From: "aaaaaaa", To: "ccccccc", Repository: "Acme/gitops", Branch: "main"}, "bc"},
		{Selection{From: "1111111"}, "bcd"},
		{Selection{From: "ddddddd"}, ""},
		{Selection{From: "ddddddd", To: "bbbbbbb"}, "no statement covers the commit ddddddd"},
		{Selection{To: "eeeeeee", Single: true}, "no statement covers the commit eeeeeee"},
		{Selection{Repository: "me/gitops"}, "is for main of https://git.example.com/acme/gitops"},
		{Selection{Branch: "dev"}, "is for main of"},
	} {
		changes, err := Check(t.Context(), d, tc.want, key.Trust())
		got := ""
		for _, change := range changes {
			got += change.Commit[:1]
		}
		if err == nil && got != tc.result || err != nil && (len(tc.result) < 5 || !strings.Contains(err.Error(), tc.result)) {
			t.Errorf("%+v gave %q, %v; want %q", tc.want, got, err, tc.result)
		}
	}
	if _, err := Check(t.Context(), d, Selection{}, releasetest.NewKey(t).Trust()); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), "not trusted") {
		t.Errorf("another key gave %v", err)
	}
}

func TestAVerdictMustFollowFromItsFacts(t *testing.T) {
	key, id := releasetest.NewKey(t), api.ReleaseID{Channel: "stable", Sequence: 1}
	archives, facts := key.Release(t, "one", id.Channel, id.Sequence), []byte(`{"pr": {"author": "paula"}}`)
	pair, err := signedpair.OpenRelease(archives, key.Trust(), id)
	releasetest.Check(t, err)
	for result, want := range map[Result]string{Passed: "", Refused: "it was signed as refused, and its facts now give passed"} {
		v := Verdict{Commit: strings.Repeat("a", 40), Result: result, Policy: &Policy{id, pair.Revisions()}}
		envelope, err := Sign(v, []string{v.Commit}, facts, key.SigningKey)
		releasetest.Check(t, err)
		d := Dossier{Statements: []api.Statement{{Envelope: envelope, Facts: facts}}, Policies: map[string]api.Archives{id.String(): archives}}
		if _, err := Check(t.Context(), d, Selection{}, key.Trust()); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", result, err)
		}
	}
}

func TestTheReferenceLibraryVerifiesAnEnvelope(t *testing.T) {
	key := releasetest.NewKey(t)
	text, err := json.Marshal(record(t, key, "a").Statements[0].Envelope)
	releasetest.Check(t, err)
	var envelope dsse.Envelope
	releasetest.Check(t, json.Unmarshal(text, &envelope))
	verifier, err := dsse.NewEnvelopeVerifier(es256{key.ID(), key.Signer().Public().(*ecdsa.PublicKey)})
	releasetest.Check(t, err)
	if accepted, err := verifier.Verify(t.Context(), &envelope); err != nil || len(accepted) != 1 {
		t.Errorf("got %v, %v", accepted, err)
	}
}

type es256 struct {
	id  string
	key *ecdsa.PublicKey
}

func (v es256) KeyID() (string, error)   { return v.id, nil }
func (v es256) Public() crypto.PublicKey { return v.key }

func (v es256) Verify(_ context.Context, data, signature []byte) error {
	if digest := sha256.Sum256(data); !ecdsa.VerifyASN1(v.key, digest[:], signature) {
		return errors.New("it does not match")
	}
	return nil
}

func TestCellsStayText(t *testing.T) {
	for title, want := range map[string]string{
		`=HYPERLINK("http://example.com")`: `'=HYPERLINK("http://example.com")`, "\t+1": "'+1", "@all": "'@all", "-2": "'-2",
		"007": "'007", "1/2": "'1/2", "12e45": "'12e45", "Raise, \"a bit\"\n=1": `Raise, "a bit" =1`, "Raise": "Raise",
	} {
		var out strings.Builder
		releasetest.Check(t, Write(&out, CSV, []Change{{Title: title, Approvers: []forge.User{{ID: 2, Login: "pete"}}}}))
		rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
		if err != nil || len(rows) != 2 || rows[1][6] != want || rows[1][10] != "pete" || rows[1][11] != "2" {
			t.Errorf("%q gave %q, %v", title, rows, err)
		}
	}
}
