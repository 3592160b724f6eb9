package notice

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
)

const hostile = "```\n@everyone <!channel> <https://evil.example|click> [x](https://evil.example)\n/close \x1b[2J\n````"

func saying(text string) api.Denial {
	violation := api.LocatedViolation{Violation: api.Violation{Rule: text, Message: text, Fix: text, Field: text}, Location: &api.Location{File: text}}
	return api.Denial{
		State: api.DenialOpen, Severity: api.SeverityRefused, DeniedBy: text, Object: bundles.ObjectRef{Kind: "Pod", Name: text},
		Violations: []api.LocatedViolation{violation}, Sightings: []api.Sighting{{Cluster: text, Kind: api.SightingApply, Effect: text, Unit: &api.Unit{Name: text}}},
		Attribution: api.Attribution{Cause: api.CausePullRequest, Branch: text, Commit: &api.Commit{ID: "abc", Subject: text, Pull: &api.PullRequest{Number: 1, Title: text}}},
	}
}

// fenced matches a code block of a comment, whose fence is longer than any in the hostile text, or of a chat message.
var fenced = regexp.MustCompile("(?ms)^`````text\n.*?^`````$|^```\n.*?^```$")

func TestTextFromClustersStaysText(t *testing.T) {
	d := saying(hostile)
	d.Teams, d.Attribution.Commit.Pull.Author = []string{hostile}, hostile
	waiting := saying(hostile)
	waiting.Sightings[0].WaitingFor = []api.Blocker{d.Blocker()}
	tightened := saying(hostile)
	tightened.Severity, tightened.Tightened = api.SeverityWarning, []api.Tightening{{Rule: hostile, Cluster: hostile}}
	denials := []api.Denial{d, d, waiting, tightened}
	hold := api.Hold{Pull: 2, Cluster: hostile, Unit: api.Unit{Name: hostile}, Behind: []string{hostile}, Blockers: []api.Blocker{d.Blocker()}}
	for _, comment := range []string{Site("").Comment(denials), Site("").HeldComment([]api.Hold{hold})} {
		if strings.Contains(fenced.ReplaceAllString(comment, ""), "evil") || strings.Contains(comment, "\n/close") || strings.Contains(comment, "\x1b") {
			t.Errorf("the comment lets text out:\n%s", comment)
		}
	}
	expiry := api.Expiry{ExemptionInUse: api.ExemptionInUse{Rule: hostile, Reason: hostile, Fix: hostile}, Object: d.Object}
	for _, message := range []string{Site("").Message(denials[:1]), Site("").Message(denials), Site("").ExpiryMessage([]api.Expiry{expiry}, time.Time{})} {
		if outside := fenced.ReplaceAllString(message, ""); strings.ContainsAny(outside, "@[") || strings.Contains(outside, "```") || strings.ContainsAny(message, "<>\x1b") {
			t.Errorf("the message lets text out:\n%s", message)
		}
	}
	for _, branch := range []string{"@channel", "evil.example", "a_b_c", "*x*"} {
		d := saying("plain")
		d.Attribution.Branch = branch
		if message := Site("").Message([]api.Denial{d}); strings.Contains(fenced.ReplaceAllString(message, ""), branch) {
			t.Errorf("the name of a branch can act as markup:\n%s", message)
		}
	}
}

func TestAnyNewsFitsOneChatMessageWithItsBlocksWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		var denials []api.Denial
		var expiries []api.Expiry
		for range 1 + random.IntN(40) {
			text := strings.Repeat([]string{"<", "`", "é", "word "}[random.IntN(4)], 1<<random.IntN(12))
			d := saying(text)
			denials = append(denials, slices.Repeat([]api.Denial{d}, 1+random.IntN(3))...)
			expiries = append(expiries, api.Expiry{ExemptionInUse: api.ExemptionInUse{Rule: text, Reason: text}, Object: d.Object})
		}
		for _, message := range []string{site.Message(denials), site.ExpiryMessage(expiries, time.Time{})} {
			if fences := strings.Count(message, "```"); len(message) > maxMessageBytes || fences == 0 || fences%2 != 0 || !utf8.ValidString(message) {
				t.Fatalf("the message has %d bytes and %d fences: %.300q", len(message), fences, message)
			}
		}
	}
}

func TestManyLongDenialsSayWhatIsLeftOut(t *testing.T) {
	var denials []api.Denial
	for i := range 300 {
		denials = append(denials, saying(fmt.Sprint(i, strings.Repeat("<", 5000))))
	}
	comment, message := Site("").Comment(denials), Site("").Message(denials)
	if len(comment) > forge.MaxComment || !strings.Contains(comment, "more do not fit") || !strings.Contains(message, "299 more do not fit") {
		t.Errorf("the comment has %d bytes, and the message ends %q", len(comment), message[len(message)-100:])
	}
}
