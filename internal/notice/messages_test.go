package notice

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
)

const site Site = "https://remit.example.com"

var (
	noon   = time.Date(2030, 6, 1, 12, 0, 0, 0, time.UTC)
	apps   = api.Unit{Kind: api.KindKustomization, Namespace: "flux-system", Name: "apps"}
	stable = api.ActivePolicy{Channel: "stable", Sequence: 7, Commit: "5e5e5e5e5e5e"}
)

func byPull(number int, author string) api.Attribution {
	id := strings.Repeat(fmt.Sprint(number), 12)
	return api.Attribution{
		Cause: api.CausePullRequest, Repository: "git.example.com/acme/gitops", Branch: "main", Revert: "git revert " + id,
		Explanation: "The violation is in this commit and not in its parent.",
		Commit: &api.Commit{ID: id, Subject: "Use the node's resolver", URL: "https://git.example.com/commit/" + id, Pull: &api.PullRequest{
			Number: number, Title: "Use the node's resolver", Author: author, Approvers: []string{"carol"}, URL: fmt.Sprint("https://git.example.com/pulls/", number),
		}},
	}
}

func refused(team, name string, cause api.Attribution) api.Denial {
	v := api.Violation{Rule: "no-host-network", Field: "spec.template.spec.hostNetwork", Message: "hostNetwork is true", Fix: "Remove hostNetwork."}
	return api.Denial{
		ID: "id-" + name, State: api.DenialOpen, Severity: api.SeverityRefused, DeniedBy: api.DeniedByRemit, Teams: []string{team}, Attribution: cause,
		Object:     bundles.ObjectRef{Kind: "Deployment", Namespace: team, Name: name},
		Violations: []api.LocatedViolation{{Violation: v, Location: &api.Location{File: "apps/" + name + ".yaml", Line: 13, URL: "https://git.example.com/" + name + ".yaml#L13"}}},
		Sightings:  []api.Sighting{{Cluster: "prod", Kind: api.SightingApply, Unit: &apps, Violations: []api.Violation{v}}},
	}
}

func warned(name, rule string, cause api.Attribution) api.Denial {
	d := refused("shop", name, cause)
	d.Severity, d.Sightings[0].Kind = api.SeverityWarning, api.SightingStored
	if rule != "no-host-network" {
		d.Violations[0].Violation = api.Violation{Rule: rule, Message: "container main has no memory limit", Fix: "Set resources.limits.memory."}
	}
	return d
}

// The file holds each kind of message as its reader gets it. UPDATE_SCRIPTS=1 rewrites it.
func TestMessagesAsTheyAreRead(t *testing.T) {
	api1, index := refused("shop", "api", byPull(2, "alice")), refused("search", "index", byPull(3, "bob"))
	waiting := refused("shop", "api", byPull(2, "alice"))
	waiting.Sightings[0].WaitingFor = []api.Blocker{index.Blocker()}
	fixed := refused("shop", "api", byPull(2, "alice"))
	fixed.State, fixed.Sightings[0].Ended = api.DenialResolved, &api.Evidence{}
	fixed.Resolution = &api.Resolution{Outcome: api.OutcomeFixed, Commit: &api.Commit{ID: "444444444444", Subject: "Leave the node's network", Pusher: "alice", ClaimedAuthor: "Alice"}}
	policy := api.Attribution{Cause: api.CausePolicy, Release: &stable}
	digest := []api.Denial{warned("cart", "no-host-network", byPull(5, "alice"))}
	for i := range 40 {
		digest = append(digest, warned(fmt.Sprint("worker-", i), "resources-required", policy))
	}
	tightened := warned("cart", "resources-required", policy)
	tightened.Tightened = []api.Tightening{{Rule: "resources-required", Cluster: "prod", Release: stable}}
	hold := api.Hold{Repository: index.Attribution.Repository, Pull: 6, Cluster: "prod", Unit: apps, UnitState: api.UnitDenied, Blockers: []api.Blocker{index.Blocker()}}
	dependant, applied, stuck := hold, hold, hold
	dependant.Repository, dependant.Unit.Name, dependant.Behind = "git.example.com/acme/tenants", "tenants", []string{apps.String()}
	applied.Blockers, applied.Applied = nil, "777777777777"
	stuck.Blockers, stuck.UnitState = nil, api.UnitFailed
	exemption := api.ExemptionInUse{Rule: "no-host-network", Reason: "It reads the node's counters.", Expires: noon.Add(13*24*time.Hour + time.Hour), Enforcement: bundles.Deny, Fix: "Remove hostNetwork."}

	var got strings.Builder
	for _, message := range [][2]string{
		{"chat: a refusal", site.Message([]api.Denial{api1})},
		{"chat: one pull request, two objects", site.Message([]api.Denial{api1, refused("shop", "cart", byPull(2, "alice"))})},
		{"chat: waiting", site.Message([]api.Denial{waiting})},
		{"chat: fixed", site.Message([]api.Denial{fixed})},
		{"chat: a digest", site.Message(digest)},
		{"chat: from warn to deny", site.Message([]api.Denial{tightened})},
		{"chat: an exemption", site.ExpiryMessage([]api.Expiry{{ExemptionInUse: exemption, Object: api1.Object}}, noon)},
		{"comment: a refusal", site.Comment([]api.Denial{api1})},
		{"comment: waiting", site.Comment([]api.Denial{waiting})},
		{"comment: fixed", site.Comment([]api.Denial{fixed})},
		{"comment: held back", site.HeldComment([]api.Hold{hold})},
		{"comment: held back behind another repository", site.HeldComment([]api.Hold{dependant})},
		{"comment: no longer held, and not applied", site.HeldComment([]api.Hold{stuck})},
		{"comment: applied", site.HeldComment([]api.Hold{applied})},
		{"status: waiting", site.Status("remit/cluster", []api.Denial{waiting}).Description},
	} {
		fmt.Fprintf(&got, "======== %s\n%s\n\n", message[0], strings.TrimSpace(message[1]))
	}
	const file = "testdata/messages.txt"
	if os.Getenv("UPDATE_SCRIPTS") != "" {
		if err := os.WriteFile(file, []byte(got.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(file)
	if diff := cmp.Diff(string(want), got.String()); err != nil || diff != "" {
		t.Errorf("%s differs (%v):\n%s", file, err, diff)
	}
}
