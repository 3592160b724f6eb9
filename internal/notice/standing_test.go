package notice

import (
	"strings"
	"testing"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
)

func TestWhatIsWorseThanARefusalComesFirst(t *testing.T) {
	object := bundles.ObjectRef{Kind: "Deployment", Namespace: "shop", Name: "api"}
	denial := func(s api.Sighting, a api.Attribution) api.Denial {
		s.Cluster, s.Kind = "prod", api.SightingApply
		a.Cause, a.Branch, a.Commit, a.Revert = api.CauseDirectPush, "main", &api.Commit{ID: "abc"}, "git revert abc"
		return api.Denial{
			State: api.DenialOpen, Severity: api.SeverityRefused, DeniedBy: api.DeniedByRemit, Object: object, Attribution: a,
			Violations: []api.LocatedViolation{{Violation: api.Violation{Rule: "host"}}}, Sightings: []api.Sighting{s},
		}
	}
	plain := denial(api.Sighting{}, api.Attribution{})
	for _, tc := range []struct {
		denials             []api.Denial
		title, lead, status string
	}{
		{[]api.Denial{plain, denial(api.Sighting{Gone: []bundles.ObjectRef{object}}, api.Attribution{})},
			"URGENT: deleted from the cluster", "is gone from the cluster", "URGENT: Deployment shop/api is gone from prod"},
		{[]api.Denial{plain, denial(api.Sighting{Unenforced: &api.Unenforced{GateOff: true}}, api.Attribution{})},
			"applied uncorrected, and still open", "while the gate was off", "Still open: prod took Deployment shop/api"},
		{[]api.Denial{denial(api.Sighting{Unenforced: &api.Unenforced{}}, api.Attribution{})},
			"applied uncorrected, and still open", "nothing shows that it was corrected", "Still open"},
		{[]api.Denial{denial(api.Sighting{Deletion: true}, api.Attribution{Removed: true})},
			"refuse", "the cluster refuses to delete it", "prod refuses to delete Deployment shop/api"},
		{[]api.Denial{denial(api.Sighting{}, api.Attribution{Pin: api.Pin{Kind: api.PinRange, Name: "1.x"}})},
			"refuse", "a commit to main alone does not reach it. Tag the corrected commit", "prod refuses Deployment shop/api"},
	} {
		for _, text := range []string{Site("").Comment(tc.denials), Site("").Message(tc.denials)} {
			title, rest, _ := strings.Cut(text, "\n")
			if lead, _, _ := strings.Cut(rest, "breaks rule"); !strings.Contains(title, tc.title) || !strings.Contains(lead, tc.lead) {
				t.Errorf("want %q and then %q:\n%s", tc.title, tc.lead, text)
			}
		}
		if got := Site("").Status("remit/cluster", tc.denials); got.State != forge.Failure || !strings.HasPrefix(got.Description, tc.status) {
			t.Errorf("want %q, got %+v", tc.status, got)
		}
	}
}

func TestAnUrgentNoticeNamesTheFixWithTheNextStep(t *testing.T) {
	const offer = "Remit opened pull request #7, which fixes it."
	for loss, worsen := range map[string]func(*api.Denial){
		"is gone from the cluster": func(d *api.Denial) { d.Sightings[0].Gone = []bundles.ObjectRef{d.Object} },
		"while the gate was off":   func(d *api.Denial) { d.Sightings[0].Unenforced = &api.Unenforced{GateOff: true} },
	} {
		d := refused("shop", "api", byPull(2, "alice"))
		d.Proposal = &api.Proposal{State: api.ProposalOpen, Number: 7}
		worsen(&d)
		for _, text := range []string{Site("").Comment([]api.Denial{d}), Site("").Message([]api.Denial{d}), Text(d)} {
			lead, _, _ := strings.Cut(text, "breaks rule")
			_, afterLoss, _ := strings.Cut(lead, loss)
			if !strings.Contains(afterLoss, offer) || strings.Count(text, offer) != 1 {
				t.Errorf("want %q once, after %q and before the facts:\n%s", offer, loss, text)
			}
		}
	}
}
