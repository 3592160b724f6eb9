package gate

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/pr"
	"github.com/remit/remit/internal/report"
)

// A refused change is accepted by a pull request that adds a file named for its
// commit, and that the tag's team approves. That puts the reason in git and the
// approver in a statement. A comment would not do: any writer can edit somebody else's.
const acceptedDir = ".remit/accepted/"

var acceptedFile = regexp.MustCompile(`^` + regexp.QuoteMeta(acceptedDir) + `([0-9a-f]{40}|[0-9a-f]{64})$`)

// acceptances returns the commits that a change asks to accept, and the members of the team whose approvals of it count.
func (r *run) acceptances(ctx context.Context, client forge.Client, facts *pr.Facts) (commits []string, by []forge.User, err error) {
	for _, change := range facts.Changes {
		if match := acceptedFile.FindStringSubmatch(change.Path); match != nil && change.Status != "deleted" {
			commits = append(commits, match[1])
		}
	}
	if len(commits) == 0 {
		return nil, nil, nil
	}
	members, err := client.Members(ctx, r.gate.Tag.Team())
	if err != nil && !errors.Is(err, forge.ErrNoTeam) {
		return nil, nil, err
	}
	for _, approval := range facts.Reviews {
		if approval.Dropped == "" && slices.ContainsFunc(members, approval.By.Is) {
			by = append(by, approval.By)
		}
	}
	return commits, by, nil
}

// demandAcceptance refuses a pull request that asks to accept a change, until the team has approved it. Merged sooner, it would do nothing.
func (r *run) demandAcceptance(ctx context.Context, client forge.Client, facts *pr.Facts) error {
	if facts.Subject.Target != r.gate.TagBranch(r.defaultBranch) {
		return nil
	}
	commits, by, err := r.acceptances(ctx, client, facts)
	for i := 0; len(by) == 0 && i < len(commits); i++ {
		facts.Shared = append(facts.Shared, report.Finding{
			Rule: "acceptance", Level: diag.Error, Position: diag.Position{File: acceptedDir + commits[i]}, Approvers: []string{r.gate.Tag.Team()},
			Message: fmt.Sprintf("it lets the tag %s pass the commit %s, which needs the approval of the team %s", r.gate.Tag.Name, forge.Short(commits[i]), r.gate.Tag.Team()),
			Fix:     "Ask a member of " + r.gate.Tag.Team() + " to approve this pull request.",
		})
	}
	return err
}
