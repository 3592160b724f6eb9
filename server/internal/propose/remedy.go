package propose

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/fix"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/notice"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/server/internal/attribute"
)

// search is the search for one denial's remedy. It is the [fix.Repository] of the branch's tip.
type search struct {
	*attribute.Workspace
	denial api.Denial
}

// remedy is a proposal that has yet to be pushed, and the objects that it changes.
type remedy struct {
	api.Proposal
	objects []string
}

func none(reason string) remedy {
	return remedy{Proposal: api.Proposal{State: api.ProposalNone, Explanation: report.Clip(reason, maxReasonBytes)}}
}

func (s *search) Read(ctx context.Context, file string) (name string, content []byte, err error) {
	content, err = s.Git.ReadFile(ctx, s.Tip, file)
	return file, content, err
}

func (s *search) Render(ctx context.Context, edited map[string][]byte) (*fix.State, error) {
	return s.stateAt(ctx, s.Tip, edited)
}

func (s *search) stateAt(ctx context.Context, commit string, edited map[string][]byte) (*fix.State, error) {
	opts := s.Options
	opts.Edited = edited
	result, err := s.Renderer.Commit(ctx, s.Git.Dir(), commit, opts)
	if err != nil {
		return nil, err
	}
	s.Options.Previous = result
	state := &fix.State{Problems: result.Problems(), Unproven: result.BrokenInputs()}
	for _, cluster := range result.Clusters {
		named := *cluster
		if slices.ContainsFunc(cluster.Objects, s.isRefused) {
			named.Declared = s.Cluster
		}
		preview := decide.NewPreview(s.Bundle, &named, time.Now())
		subjects, err := fix.Subjects(ctx, cluster, func(o *render.Object) decide.Verdict { return preview.AtAnyStage(ctx, o) })
		if err != nil {
			return nil, err
		}
		state.Judged = append(state.Judged, subjects...)
	}
	return state, nil
}

// isRefused reports whether an object is the denial's, and not its namesake in another overlay.
func (s *search) isRefused(o *render.Object) bool {
	a, b := o.Root, s.Object.Root
	for a != nil && b != nil && a.Path == b.Path && a.Unit == b.Unit {
		a, b = a.Parent, b.Parent
	}
	return a == nil && b == nil && o.Value.Ref() == s.Object.Value.Ref()
}

// refuses picks the findings that the denial is about.
func (s *search) refuses(subject fix.Subject, f decide.Finding) bool {
	return slices.Contains(s.denial.Rules(), f.Rule) && s.isRefused(subject.Object)
}

// standing lists the denial's findings in a state, and gives the cluster that they are in.
func (s *search) standing(state *fix.State) (findings []decide.Finding, cluster string) {
	for _, subject := range state.Judged {
		for _, f := range slices.Concat(subject.Verdict.Findings, subject.Verdict.Unchecked) {
			if s.refuses(subject, f) {
				findings, cluster = append(findings, f), subject.Cluster
			}
		}
	}
	return findings, cluster
}

// remedy prefers the rules' patches to a revert. A remedy that leaves one of the violations would leave the object refused.
func (s *search) remedy(ctx context.Context) (remedy, error) {
	tip, err := s.Render(ctx, nil)
	if err != nil {
		return remedy{}, err
	}
	findings, cluster := s.standing(tip)
	if len(findings) == 0 {
		return none(fmt.Sprintf("the violation is not in what %s describes now", s.Branch)), nil
	}
	plan, err := fix.Find(ctx, s, tip, func(subject fix.Subject, f decide.Finding) bool {
		// A rule that refuses a Pod for what its namespace lacks has its patch on the Namespace.
		ref := subject.Value.Ref()
		isItsNamespace := ref.Kind == "Namespace" && ref.Name == s.Object.Value.Ref().Namespace && subject.Cluster == cluster
		return s.refuses(subject, f) || isItsNamespace && slices.Contains(s.denial.Rules(), f.Rule)
	})
	if err != nil {
		return remedy{}, err
	}
	left, _ := s.standing(plan.State)
	if len(left) == 0 {
		return s.patch(ctx, plan)
	}
	reason := "rule " + left[0].Rule + " offers no patch for this violation"
	if i := slices.IndexFunc(plan.Declined, func(item fix.Item) bool { return item.Rule == left[0].Rule }); i >= 0 {
		reason = "the patch of rule " + left[0].Rule + " cannot be applied: " + plan.Declined[i].Reason
	}
	if s.denial.Attribution.Commit == nil {
		return none(reason + ", and no commit is at fault"), nil
	}
	return s.revert(ctx, tip, reason)
}

func (s *search) patch(ctx context.Context, plan *fix.Plan) (found remedy, err error) {
	files := map[string][]byte{}
	for _, file := range plan.Files {
		files[file.Name] = file.After
	}
	a := s.denial.Attribution
	cause := s.Bundle.Info().Revision
	if a.Commit != nil {
		cause = a.Commit.ID
	}
	found.State, found.objects = api.ProposalOpen, plan.Changes
	found.Branch = fmt.Sprintf("remit/fix-%.6x", sha256.Sum256([]byte(s.Branch+cause+plan.Diff())))
	found.Commit, err = s.Git.CommitFiles(ctx, s.Tip, files, notice.ProposalTitle(s.denial, false)+"\n\nA cluster refuses the object. This is the patch that the rule offers.")
	return found, err
}

func (s *search) revert(ctx context.Context, tip *fix.State, reason string) (remedy, error) {
	guilty := s.denial.Attribution.Commit.ID
	if !s.Git.Contains(ctx, s.Tip, guilty) {
		return none(reason + ", and the commit at fault is no longer on " + s.Branch), nil
	}
	message := fmt.Sprintf("%s\n\nThis reverts commit %s.", notice.ProposalTitle(s.denial, true), guilty)
	commit, err := s.Git.Revert(ctx, s.Tip, guilty, message)
	if errors.Is(err, gitrepo.ErrConflict) {
		return none(reason + ", and a revert conflicts with later commits"), nil
	}
	if err != nil {
		return remedy{}, err
	}
	parent, err := s.Git.FirstParent(ctx, guilty)
	if err != nil {
		return remedy{}, err
	}
	var states [3]*fix.State
	for i, at := range []string{parent, guilty, commit} {
		if states[i], err = s.stateAt(ctx, at, nil); err != nil {
			return remedy{}, err
		}
	}
	objects, objection := fix.ProveRevert(states[0], states[1], tip, states[2], s.refuses)
	if objection != nil {
		return none(reason + ", and a revert would not do: " + objection.Error()), nil
	}
	explanation := report.Clip(strings.ToUpper(reason[:1])+reason[1:]+".", maxReasonBytes)
	proposal := api.Proposal{State: api.ProposalOpen, Revert: true, Explanation: explanation, Branch: fmt.Sprintf("remit/revert-%.12s", guilty), Commit: commit}
	return remedy{proposal, objects}, nil
}
