package notice

import (
	"fmt"
	"strings"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/report"
)

// Proposal says what became of the server's own pull request for a denial.
func Proposal(p api.Proposal) Section {
	does := "fixes it"
	if p.Revert {
		does = "reverts the change"
	}
	headline := map[api.ProposalState]string{
		api.ProposalRetrying:  "Remit could not open a pull request for this yet, and keeps trying.",
		api.ProposalNone:      "Remit has no pull request to offer for this.",
		api.ProposalOpen:      fmt.Sprintf("Remit opened pull request #%d, which %s. Review it and merge it.", p.Number, does),
		api.ProposalMerged:    fmt.Sprintf("Remit's pull request #%d, which %s, was merged.", p.Number, does),
		api.ProposalClosed:    fmt.Sprintf("Remit's pull request #%d was closed without a merge.", p.Number),
		api.ProposalTakenOver: fmt.Sprintf("Somebody pushed to Remit's pull request #%d, so Remit leaves it to them.", p.Number),
	}[p.State]
	if p.Number != 0 {
		return section(headline)
	}
	return section(headline, "because", p.Explanation)
}

// leadsWithProposal reports whether merging the server's pull request is the next step.
func leadsWithProposal(d api.Denial) bool {
	isOpen := d.Proposal != nil && d.Proposal.State == api.ProposalOpen
	return isOpen && (newsOf(d) == newsRefused || isWorseThanRefused(d) && len(d.WaitingFor()) == 0)
}

func isWorseThanRefused(d api.Denial) bool {
	return d.Standing() == api.StandingGone || d.Standing() == api.StandingUnenforced
}

// proposalSections is [Proposal] for a denial's account. One that has ended needs no word of a pull request that never was.
func proposalSections(d api.Denial) []Section {
	if d.Proposal == nil || d.Proposal.Number == 0 && d.State != api.DenialOpen || leadsWithProposal(d) {
		return nil
	}
	return []Section{Proposal(*d.Proposal)}
}

func proposalLinks(d api.Denial) []link {
	if d.Proposal == nil || d.Proposal.URL == "" {
		return nil
	}
	return []link{{fmt.Sprintf("Remit's pull request #%d", d.Proposal.Number), d.Proposal.URL}}
}

// ProposalTitle is the title of the server's pull request, and the subject of its commit.
func ProposalTitle(d api.Denial, revert bool) string {
	switch commit := d.Attribution.Commit; {
	case !revert:
		return report.OneLine(fmt.Sprintf("Fix %s in %s", list(d.Rules()), d.Object))
	case commit.Pull != nil:
		return fmt.Sprintf("Revert commit %s of #%d, which a cluster refuses", forge.Short(commit.ID), commit.Pull.Number)
	default:
		return fmt.Sprintf("Revert commit %s, which a cluster refuses", forge.Short(commit.ID))
	}
}

// ProposalBody describes the server's pull request. The objects are those that it changes, as rendered at tip.
func (s Site) ProposalBody(d api.Denial, p api.Proposal, tip string, objects []string) string {
	var b strings.Builder
	if p.Revert {
		fmt.Fprintf(&b, "A cluster refuses what commit %s brought. This undoes **the whole commit**, since Remit has no smaller fix:\n\n%s\n",
			forge.Short(d.Attribution.Commit.ID), forge.Block(report.Clip(p.Explanation, maxDetailBytes)))
	} else {
		b.WriteString("A cluster refuses this object. This applies the patch that the rule offers, at the place that set the value. " +
			"Remit cannot tell whether the workload still does its job afterwards, so check that before you merge.\n\n")
	}
	for _, v := range d.Violations[:min(len(d.Violations), maxViolations)] {
		found := Violation(d, v)
		b.WriteString(forge.Block(report.Block(found.Headline, found.Details)) + "\n")
	}
	const maxListed = 50
	if len(objects) > maxListed {
		objects = append(objects[:maxListed:maxListed], fmt.Sprintf("and %d more", len(objects)-maxListed))
	}
	fmt.Fprintf(&b, "Remit rendered the repository at %s with and without this change. The violation is gone, no finding is new, and this is all that it does to the objects that Remit can render:\n\n%s\n",
		forge.Short(tip), forge.Block(report.Clean(strings.Join(objects, "\n"))))
	b.WriteString("Remit closes this pull request if the denial ends in another way. Push to its branch, and Remit leaves it to you.\n")
	if page := s.Link(d); page != "" {
		fmt.Fprintf(&b, "\n[Timeline](%s)\n", page)
	}
	return b.String()
}

// ProposalWithdrawn is the comment with which the server closes its own pull request.
func ProposalWithdrawn(d api.Denial) string {
	return "The denial has ended in another way, so Remit closes this pull request.\n\n" + forge.Block(Outcome(*d.Resolution))
}
