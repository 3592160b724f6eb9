package rollout

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/releasetest"
)

func stable(sequence uint64) api.ReleaseID {
	return api.ReleaseID{Channel: "stable", Sequence: sequence}
}

// says reports whether err has the text, or is nil for no text.
func says(err error, text string) bool {
	return (err == nil) == (text == "") && (err == nil || strings.Contains(err.Error(), text))
}

// offering returns the client of a server that answers every request with those archives.
func offering(t *testing.T, archives api.Archives) *api.Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if err := json.NewEncoder(w).Encode(archives); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(server.Close)
	return api.NewClient(server.URL, "", server.Client())
}

func TestEachRollbackGoesAStepFurtherBack(t *testing.T) {
	release := func(sequence uint64, content string, from api.ReleaseID) api.Release {
		return api.Release{ReleaseID: stable(sequence), Revisions: api.Revisions{Cluster: content}, From: from}
	}
	built, canary := api.ReleaseID{}, api.ReleaseID{Channel: "canary", Sequence: 1}
	a, b, c := release(1, "a", built), release(2, "b", built), release(3, "c", built)
	for _, tc := range []struct {
		name    string
		history []api.Release
		want    uint64
	}{
		{"the first goes to the release before", []api.Release{c, b, a}, 2},
		{"the second passes over what the first left", []api.Release{release(4, "b", stable(2)), c, b, a}, 1},
		{"a new key between the two changes nothing", []api.Release{release(5, "b", stable(4)), release(4, "b", stable(2)), c, b, a}, 1},
		{"a promotion's sequence is of another channel", []api.Release{release(3, "c", canary), b, a}, 2},
		{"there is none beyond the first content", []api.Release{release(3, "a", stable(1)), b, a}, 0},
	} {
		if got, found := stepBack(tc.history); got.Sequence != tc.want || found != (tc.want != 0) {
			t.Errorf("%s: got sequence %d, %t, want %d", tc.name, got.Sequence, found, tc.want)
		}
	}
}

func TestAPipelineSignsOnlyWhatItHasVerified(t *testing.T) {
	key, old, now := releasetest.NewKey(t), releasetest.NewKey(t), time.UnixMilli(1000)
	for _, tc := range []struct {
		name     string
		offered  api.Archives
		replaces uint64
		want     string
	}{
		{"a trusted key's release is signed", old.Release(t, "a", "stable", 5), 2000, ""},
		{"a stranger's release is refused", releasetest.NewKey(t).Release(t, "a", "stable", 5), 0, "not trusted"},
		{"another release than was asked for is refused", key.Release(t, "a", "stable", 4), 0, "signed with sequence 4"},
		{"a sequence far ahead of the clock is refused", key.Release(t, "a", "stable", 5), 1 << 60, "ahead of this clock"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			ask := api.Reissue{From: stable(5), Channel: "production", Replaces: tc.replaces}
			signed, err := Signer{Key: key.SigningKey, Trust: old.Trust()}.Sign(t.Context(), offering(t, tc.offered), ask, now)
			if !says(err, tc.want) || (signed == nil) != (err != nil) {
				t.Fatalf("got %v, want %q", err, tc.want)
			}
			if signed != nil {
				_, err = bundles.Open(signed.Cluster, bundles.Expect{Trust: key.Trust(), Channel: "production", MinSequence: tc.replaces + 1})
				releasetest.Check(t, err)
			}
		})
	}
}

func TestADestinationIsMendedAndNeverGoesBack(t *testing.T) {
	key, stranger := releasetest.NewKey(t), releasetest.NewKey(t)
	older, offered, newer := key.Release(t, "a", "stable", 4), key.Release(t, "b", "stable", 5), key.Release(t, "c", "stable", 6)
	for _, tc := range []struct {
		name    string
		present api.Archives
		copied  bool
		want    error
	}{
		{"an older release is replaced", older, true, nil},
		{"a repeat is harmless", offered, false, nil},
		{"a write that was cut short is finished", api.Archives{Cluster: offered.Cluster, Forge: older.Forge}, true, nil},
		{"an untrusted release is replaced, whatever its sequence", stranger.Release(t, "c", "stable", 6), true, nil},
		{"a newer release stays", newer, false, bundles.ErrOlder},
		{"half of a newer release stays", api.Archives{Cluster: older.Cluster, Forge: newer.Forge}, false, bundles.ErrOlder},
	} {
		t.Run(tc.name, func(t *testing.T) {
			mirror, published, want := Folder(t.TempDir()), Folder(t.TempDir()), offered
			for _, to := range []Folder{mirror, published} {
				releasetest.Check(t, to.Write(t.Context(), bundles.Info{Channel: "stable"}, tc.present))
			}
			if copied, err := Mirror(t.Context(), offering(t, offered), key.Trust(), stable(5), mirror); copied != tc.copied || !errors.Is(err, tc.want) {
				t.Errorf("Mirror = %t, %v, want %t, %v", copied, err, tc.copied, tc.want)
			}
			_, err := Publish(t.Context(), offered, key.Trust(), published, time.UnixMilli(1000))
			if _, refused := errors.AsType[*Refusal](err); !errors.Is(err, tc.want) || refused != (tc.want != nil) {
				t.Errorf("Publish = %#v, want %v", err, tc.want)
			}
			if tc.want != nil {
				want = tc.present
			}
			for name, to := range map[string]Folder{"Mirror": mirror, "Publish": published} {
				if got, err := to.Read(t.Context(), "stable"); err != nil || !reflect.DeepEqual(got, want) {
					t.Errorf("%s left other archives than expected: %v", name, err)
				}
			}
		})
	}
}
