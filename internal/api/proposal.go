package api

import "slices"

// Proposal is the pull request that the server opened to end a denial, or the reason why it opened none.
type Proposal struct {
	State ProposalState `json:"state"`
	// Explanation says why there is no pull request, or why it is a revert and not a fix.
	Explanation string `json:"explanation,omitempty"`

	// The rest is set once there is a pull request.

	// Revert says that it undoes the guilty commit. Otherwise it applies the rules' patches.
	Revert bool   `json:"revert,omitempty"`
	Number int    `json:"number,omitempty"`
	URL    string `json:"url,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Commit is the one that the server pushed.
	Commit string `json:"commit,omitempty"`
}

// ProposalState is how far a [Proposal] has come.
type ProposalState string

// The server goes on working only on a proposal that is retrying or open.
const (
	ProposalRetrying  ProposalState = "retrying" // The forge or git failed.
	ProposalNone      ProposalState = "none"     // Neither a fix nor a revert could be proven.
	ProposalOpen      ProposalState = "open"
	ProposalMerged    ProposalState = "merged"
	ProposalClosed    ProposalState = "closed"
	ProposalTakenOver ProposalState = "taken-over" // Somebody else pushed to its branch.
)

// TimelineProposal marks a step in the life of a denial's [Proposal].
const TimelineProposal TimelineKind = "proposal"

// AwaitsProposal reports whether a pull request could end the denial, and none has been considered yet.
func (d Denial) AwaitsProposal() bool {
	inGit := d.Attribution.Repository != "" && !slices.Contains([]Cause{CausePending, CauseBypass}, d.Attribution.Cause)
	return inGit && d.State == DenialOpen && d.Severity == SeverityRefused && (d.Proposal == nil || d.Proposal.State == ProposalRetrying)
}
