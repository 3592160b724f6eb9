// Package fix turns the patches that rules offer into edits of a repository's files.
//
// A patch describes a rendered object, and the value may have been set in a
// base, a patch, a variable or a chart's values. [Find] tries the edits that
// could have that effect, and renders and judges the repository after each. It
// keeps one only if the finding is gone, none is new, and nothing else changed.
// [ProveRevert] holds a revert to the same standard. The package writes no file.
package fix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render/rendered"
)

// Repository is the files to be fixed.
type Repository interface {
	// Read gives the file that a position names, and the one name by which it is edited however it was reached.
	Read(ctx context.Context, file string) (name string, content []byte, err error)
	// Render gives the state that the repository would have if some files had another content.
	Render(ctx context.Context, edited map[string][]byte) (*State, error)
}

// State is a repository, rendered and judged.
type State struct {
	// Judged holds the objects that may be fixed.
	Judged []Subject
	// Whole holds every object of the repository, if Judged may be only some of them. They need no verdicts.
	Whole []Subject
	// Problems says, without line numbers, what could not be read, built or followed.
	Problems []string
	// Unproven names the files that something which does not build depends on, and gives that thing.
	// Nobody can tell what an edit would do to it.
	Unproven map[string]string
}

// HasPatches reports whether any finding has a patch.
func (s *State) HasPatches() bool {
	hasPatch := func(f decide.Finding) bool { return len(f.Patch) > 0 }
	return slices.ContainsFunc(s.Judged, func(subject Subject) bool { return slices.ContainsFunc(subject.Verdict.Findings, hasPatch) })
}

// Subject is an object in one cluster.
type Subject struct {
	*rendered.Object
	Cluster string
	Verdict decide.Verdict
}

// Subjects lists a cluster's objects, each with the verdict that judge gives it. A nil judge gives none.
func Subjects(ctx context.Context, cluster *rendered.Cluster, judge func(*rendered.Object) decide.Verdict) ([]Subject, error) {
	return decide.Each(ctx, cluster.Objects, func(o *rendered.Object) Subject {
		s := Subject{Object: o, Cluster: cluster.Name}
		if judge != nil {
			s.Verdict = judge(o)
		}
		return s
	})
}

// Plan is the proven edits, and what became of each finding that has a patch.
type Plan struct {
	Files           []File
	Fixed, Declined []Item
	// State is the repository with the edits made, and Changes names the objects that differ in it.
	State   *State
	Changes []string
}

// File is an edited file.
type File struct {
	Name          string
	Before, After []byte
}

// Item is one finding. Its position is that of the edit, or of the finding if it was declined.
type Item struct {
	diag.Position
	Rule    string
	Object  bundles.ObjectRef
	Cluster string
	// Reason says why it was declined.
	Reason string
}

// target is a finding that has a patch.
type target struct {
	Subject
	finding decide.Finding
	// candidates are the ways of writing the patch, best first.
	candidates [][]edit
	// obstacle says why the place that set the value cannot be edited.
	obstacle error
}

// group is the targets whose best edit is the same, as when overlays share a base. They are fixed together or not at all.
type group []*target

// choice is a group, and which of its candidates is taken.
type choice struct {
	group
	candidate int
}

func (c choice) editsOf(t *target) []edit { return t.candidates[min(c.candidate, len(t.candidates)-1)] }

type search struct {
	files    *files
	before   *State
	accepted []choice
	plan     *Plan
}

// Find works out the edits for the findings that wanted picks, or for all if it is nil. A finding
// that the same edit ends is fixed with them. The error is that of ctx or of the repository.
func Find(ctx context.Context, repository Repository, before *State, wanted func(Subject, decide.Finding) bool) (*Plan, error) {
	s := &search{files: newFiles(repository), before: before, plan: &Plan{State: before}}
	var groups []group
	byEdit := map[string]int{}
	isWanted := func(t *target) bool { return wanted == nil || wanted(t.Subject, t.finding) }
	for _, subject := range before.Judged {
		for _, finding := range subject.Verdict.Findings {
			if len(finding.Patch) == 0 {
				continue
			}
			t := &target{Subject: subject, finding: finding}
			if t.candidates, t.obstacle = s.candidates(ctx, t); len(t.candidates) == 0 {
				if isWanted(t) {
					s.decline(group{t}, t.obstacle)
				}
				continue
			}
			key := fmt.Sprint(t.candidates[0])
			if _, known := byEdit[key]; !known {
				byEdit[key], groups = len(groups), append(groups, nil)
			}
			groups[byEdit[key]] = append(groups[byEdit[key]], t)
		}
	}
	if err := s.try(ctx, slices.DeleteFunc(groups, func(g group) bool { return !slices.ContainsFunc(g, isWanted) })); err != nil {
		return nil, err
	}
	s.plan.Changes = describeChanges(newIndex(before.Judged), newIndex(s.plan.State.Judged))
	for _, c := range s.accepted {
		for _, t := range c.group {
			s.plan.Fixed = append(s.plan.Fixed, t.item(c.editsOf(t)[0].at, ""))
		}
	}
	for _, items := range [][]Item{s.plan.Fixed, s.plan.Declined} {
		slices.SortStableFunc(items, func(a, b Item) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	}
	return s.plan, nil
}

// try takes the best candidates of all the groups at once, since each proof renders
// the repository. If that fails, it halves them until it finds the group at fault.
func (s *search) try(ctx context.Context, groups []group) error {
	if len(groups) == 1 {
		return s.tryEachCandidate(ctx, groups[0])
	}
	choices := make([]choice, len(groups))
	for i, g := range groups {
		choices[i].group = g
	}
	if len(choices) == 0 {
		return nil
	}
	if objection, err := s.attempt(ctx, choices); objection == nil || err != nil {
		return err
	}
	if err := s.try(ctx, groups[:len(groups)/2]); err != nil {
		return err
	}
	return s.try(ctx, groups[len(groups)/2:])
}

func (s *search) tryEachCandidate(ctx context.Context, g group) error {
	reason, count := g[0].obstacle, 0
	for _, t := range g {
		count = max(count, len(t.candidates))
	}
	for i := range count {
		objection, err := s.attempt(ctx, []choice{{g, i}})
		if objection == nil || err != nil {
			return err
		}
		// An edit that missed says less than one that worked and did harm.
		if reason == nil || errors.Is(reason, errNoEffect) {
			reason = objection
		}
	}
	s.decline(g, reason)
	return nil
}

// attempt accepts the choices, unless the proof of them together with those accepted before gives an objection.
func (s *search) attempt(ctx context.Context, choices []choice) (objection, err error) {
	all := slices.Concat(s.accepted, choices)
	var edits []edit
	var targets []*target
	for _, c := range all {
		for _, t := range c.group {
			edits, targets = append(edits, c.editsOf(t)...), append(targets, t)
		}
	}
	files, objection := s.files.apply(edits)
	if objection != nil {
		return objection, nil
	}
	edited := map[string][]byte{}
	for _, file := range files {
		if what, unproven := s.before.Unproven[file.Name]; unproven {
			return fmt.Errorf("%s is also read by %s, which does not build, so the edit cannot be proven", file.Name, what), nil
		}
		edited[file.Name] = file.After
	}
	after, err := s.files.repository.Render(ctx, edited)
	if err != nil {
		return nil, err
	}
	if objection = prove(s.before, after, targets); objection == nil {
		s.accepted, s.plan.Files, s.plan.State = all, files, after
	}
	return objection, nil
}

func (s *search) decline(g group, reason error) {
	for _, t := range g {
		s.plan.Declined = append(s.plan.Declined, t.item(t.Locate(t.finding.Path...), reason.Error()))
	}
}

func (t *target) item(at diag.Position, reason string) Item {
	ref := t.Value.Ref()
	if ref.Name == "" {
		ref.Name = t.Value.Text("metadata", "generateName") + "*"
	}
	return Item{Position: diag.Position{File: at.File, Line: at.Line}, Rule: t.finding.Rule, Object: ref, Cluster: t.Cluster, Reason: reason}
}
