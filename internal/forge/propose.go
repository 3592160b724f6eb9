package forge

import "context"

// Proposer is the part of a [Client] that opens and closes pull requests.
type Proposer interface {
	// Propose opens a pull request from a branch of the repository itself.
	Propose(ctx context.Context, proposal Proposal) (Pull, error)
	// ClosePull closes an open pull request without merging it.
	ClosePull(ctx context.Context, number int) error
}

// Proposal is a pull request that is yet to be opened. Clients shorten Title to [MaxTitle].
type Proposal struct{ Source, Target, Title, Body string }

// MaxTitle is the length of the longest title that every forge takes.
const MaxTitle = 255
