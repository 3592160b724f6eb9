package pr

import (
	"context"
	"fmt"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/report"
)

// The rules of the findings in [Facts.Shared].
const (
	ruleSameHead   = "same-head"
	ruleMergeQueue = "merge-queue"
)

// SharesStatus reports whether one commit status stands for both pull requests.
// GitHub ignores the case of a status's name, and so of the target in it.
func SharesStatus(a, b forge.Pull) bool {
	return a.Head == b.Head && strings.EqualFold(a.Target, b.Target)
}

// addSameHead judges the other open pull requests that have this one's head and
// target. A status belongs to the commit, so a pass for one would let them all merge.
func (g *Gate) addSameHead(ctx context.Context, pull forge.Pull, f *Facts) error {
	open, err := g.Client.OpenPulls(ctx)
	if err != nil {
		return err
	}
	for _, other := range open {
		if other.Number == pull.Number || !SharesStatus(pull, other) {
			continue
		}
		theirs, err := g.gatherOpen(ctx, other)
		if err != nil {
			return fmt.Errorf("pull request %d has the same head and target: %w", other.Number, err)
		}
		err = g.share(ctx, f, theirs, report.Finding{
			Rule:    ruleSameHead,
			Message: fmt.Sprintf("pull request %d has the same head and target, so one status stands for both", other.Number),
			Fix:     fmt.Sprintf("Close pull request %d, or get it to pass, and run the check again.", other.Number),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// share makes f answer for another pull request too: unless that passes, f gets the finding, with its verdict added.
func (g *Gate) share(ctx context.Context, f, theirs *Facts, finding report.Finding) error {
	outcome, err := Decide(ctx, g.Policy, theirs, theirs.At)
	if err != nil {
		return err
	}
	finding.Level, finding.Message = diag.Error, finding.Message+". Its verdict is: "+outcome.Verdict()
	switch {
	case outcome.Undecided():
		f.Faults = append(f.Faults, diag.Fault{Message: finding.Message, Hint: finding.Fix})
	case outcome.Refused():
		f.Shared = append(f.Shared, finding)
	}
	return nil
}
