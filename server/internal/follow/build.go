package follow

import (
	"context"
	"fmt"
	"io/fs"
	"strings"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/policytest"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/signedpair"
)

// The most that is kept of a failed build.
const (
	maxProblems     = 100
	maxProblemBytes = 2000
)

// build lints and tests one state, and notes its commit and problems in the record.
func (f *Follower) build(ctx context.Context, present state, record *api.Build) (*signedpair.Pair, error) {
	files, commit, err := present.read(ctx)
	if record.Commit = commit; err != nil {
		return nil, err
	}
	if !holdsPolicy(files) {
		// An unmounted volume or a wrong --subdir would otherwise publish a policy that allows everything.
		return nil, fmt.Errorf("%s has no cluster/, forge/ or remit.yaml; check --policy and --subdir", f.Source)
	}
	outcome := policytest.Run(ctx, files, policytest.Options{Budget: f.TestBudget})
	if err := outcome.Err(); err != nil {
		record.Problems = problemsOf(outcome)
		return nil, err
	}
	pair := signedpair.Of(outcome.Policy)
	return &pair, nil
}

func holdsPolicy(files fs.FS) bool {
	for _, name := range []string{"cluster", "forge", "remit.yaml"} {
		if _, err := fs.Stat(files, name); err == nil {
			return true
		}
	}
	return false
}

func problemsOf(outcome policytest.Outcome) []diag.Problem {
	var problems []diag.Problem
	for _, p := range outcome.Report.Problems {
		if p.Level == diag.Error {
			problems = append(problems, p)
		}
	}
	for _, test := range outcome.Tests {
		if !test.Bad() {
			continue
		}
		said := []string{test.Name + " failed"}
		for _, reason := range test.Reasons {
			said = append(said, reason.Error())
		}
		problems = append(problems, diag.Problem{Position: test.Position, Check: "test", Level: diag.Error, Message: strings.Join(said, "; ")})
	}
	problems = problems[:min(len(problems), maxProblems)]
	for i := range problems {
		problems[i].Message = report.Clip(problems[i].Message, maxProblemBytes)
	}
	return problems
}
