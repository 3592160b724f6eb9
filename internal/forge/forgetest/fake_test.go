package forgetest

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/forge"
)

func eachFake(t *testing.T, test func(*testing.T, forge.Kind)) {
	for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab} {
		t.Run(string(kind), func(t *testing.T) { test(t, kind) })
	}
}

func TestContract(t *testing.T) {
	eachFake(t, func(t *testing.T, kind forge.Kind) {
		Contract(t, func(t *testing.T) World { return NewFake(t, kind) })
	})
}

func TestARateLimitIsWaitedOut(t *testing.T) {
	eachFake(t, func(t *testing.T, kind forge.Kind) {
		fake := NewFake(t, kind)
		client := open(t, fake.Config())
		commit := fake.Push("alice", "topic")
		fake.Throttle(2)
		if err := client.SetStatus(t.Context(), commit, forge.Status{Name: "remit", State: forge.Success}); err != nil || fake.Statuses(commit)["remit"] != "success" {
			t.Errorf("a throttled write gave %v and the statuses %v", err, fake.Statuses(commit))
		}
		fake.Throttle(100)
		if _, err := client.DefaultBranch(t.Context()); err == nil || forge.IsRefusal(err) || !strings.Contains(err.Error(), "rate limited") {
			t.Errorf("a lasting rate limit gave %v, want it told apart from a missing permission", err)
		}
	})
}

func TestADeletedPusherIsUnknown(t *testing.T) {
	eachFake(t, func(t *testing.T, kind forge.Kind) {
		fake := NewFake(t, kind)
		client := open(t, fake.Config())
		fake.Push("leaver", "topic")
		number := fake.OpenPull("leaver", "topic")
		fake.DeleteUser("leaver")
		pull, err := client.Pull(t.Context(), number)
		if err != nil || pull.Author != (forge.User{}) {
			t.Fatalf("author = %v, %v", pull.Author, err)
		}
		_, err = forge.Pushers(pull, client.Pushes(t.Context(), pull.Source), func(string) bool { return false })
		if err == nil || !strings.Contains(err.Error(), "does not say who pushed") {
			t.Errorf("err = %v", err)
		}
	})
}
