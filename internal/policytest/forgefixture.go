package policytest

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/redact"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/yamldoc"
)

// pullRequest is one document of a forge rule's fixture.
type pullRequest struct {
	bundles.ForgeInput
	Name       string           `json:"name"`
	Now        string           `json:"now"`
	Parameters map[string]any   `json:"parameters"`
	Cluster    string           `json:"cluster"`
	Before     []bundles.Object `json:"before"`
	After      []bundles.Object `json:"after"`
	// Removal and OwnerGroups are given to each object that is deleted, and to each that changes.
	Removal     bundles.Removal      `json:"removal"`
	OwnerGroups []bundles.OwnerGroup `json:"owner_groups"`

	file string
	doc  *yamldoc.Document
	// written says, for each of Objects, where in the document it stands.
	written [][]string
}

// defaultNow is fixed, so that a test does not pass on one day and fail on the next.
const defaultNow = "2030-01-01T12:00:00Z"

func runForgeFixtures(ctx context.Context, fsys fs.FS, policy *bundles.Policy, opts Options) (tests []report.Test) {
	for _, fixture := range policy.ForgeFixtures() {
		name, whole := "fixture of "+fixture.Rule, diag.Position{File: fixture.File}
		docs, wants, faults := readForgeFixture(fsys, fixture.File)
		if len(faults) > 0 {
			tests = append(tests, failedIf(faults).of(name, whole))
			continue
		}
		if len(wants) == 0 && !slices.ContainsFunc(docs, isPullRequest) {
			tests = append(tests, because(report.Skipped, "the file has no before, after, changes or pr").of(name, whole))
			continue
		}
		// A want belongs to the last document that starts at or above its line.
		own := make([][]want, len(docs))
		for _, w := range wants {
			later := slices.IndexFunc(docs, func(doc *yamldoc.Document) bool { line, _ := doc.Position(); return line > w.Line })
			if later < 0 {
				later = len(docs)
			}
			own[max(later-1, 0)] = append(own[max(later-1, 0)], w)
		}
		for i, doc := range docs {
			p := &pullRequest{file: fixture.File, doc: doc}
			result := failedIf(p.run(ctx, policy, fixture.Rule, own[i], opts))
			tests = append(tests, result.of(strings.TrimSuffix(name+": "+p.Name, ": "), p.at()))
		}
	}
	return tests
}

func readForgeFixture(fsys fs.FS, file string) ([]*yamldoc.Document, []want, []diag.Fault) {
	raw, err := readFile(fsys, file)
	if err != nil {
		return nil, nil, []diag.Fault{fileFault(file, err)}
	}
	docs, err := yamldoc.Parse(raw)
	if err != nil {
		return nil, nil, []diag.Fault{fileFault(file, err)}
	}
	text, _ := yamldoc.Text(raw) // Parse has reported any error.
	wants, faults := parseWants(file, text)
	if len(docs) == 0 {
		faults = append(faults, compare(wants, nil)...)
	}
	return docs, wants, faults
}

// isPullRequest tells a fixture from other YAML that lies beside a rule.
func isPullRequest(doc *yamldoc.Document) bool {
	return slices.ContainsFunc([]string{"before", "after", "objects", "changes", "pr", "claimed", "unknown_sources"}, func(key string) bool {
		return nested.Get(doc.Value, key) != nil
	})
}

func (p *pullRequest) at(path ...string) diag.Position {
	line, column := p.doc.Position(path...)
	return diag.Position{File: p.file, Line: line, Column: column}
}

func (p *pullRequest) run(ctx context.Context, policy *bundles.Policy, rule string, wants []want, opts Options) (faults []diag.Fault) {
	for _, f := range yamldoc.Decode(p.doc.Value, p) {
		faults = append(faults, diag.Fault{Position: p.at(f.Path...), Message: f.Message, Hint: f.Hint})
	}
	now, err := time.Parse(time.RFC3339, cmp.Or(p.Now, defaultNow))
	if err != nil {
		faults = append(faults, diag.Fault{Position: p.at("now"), Message: fmt.Sprintf("%q is not a time", p.Now), Hint: "write it like " + defaultNow})
	}
	bundle, err := policy.Isolate(rule, p.Parameters)
	if err != nil {
		faults = append(faults, diag.Fault{Position: p.at("parameters"), Message: err.Error()})
	}
	if faults = append(faults, p.pairObjects()...); len(faults) > 0 {
		return faults
	}
	if bundle, err = opts.debugged(bundle, p.at()); err != nil {
		return []diag.Fault{{Message: err.Error()}}
	}
	p.fillInPeople()
	verdict := bundle.Decide(ctx, p.ForgeInput, now)
	var findings []report.Finding
	for _, f := range verdict.Findings {
		if f.Rule == rule {
			found := report.From(f)
			found.Position = p.locate(f)
			findings = append(findings, found)
		}
	}
	faults = compare(wants, findings)
	for _, f := range verdict.Unchecked {
		if f.Rule == rule {
			faults = append(faults, diag.Fault{Position: p.at("unknown"), Message: fmt.Sprintf("not checked: the rule needs %v", f.Needs)})
		}
	}
	slices.SortStableFunc(faults, func(a, b diag.Fault) int { return a.Line - b.Line })
	return faults
}

// fillInPeople gives the facts the form that they have from a forge, where a team lists only the people who took part.
func (p *pullRequest) fillInPeople() {
	people := &p.PR
	people.Author, people.Target = cmp.Or(people.Author, "author"), cmp.Or(people.Target, "main")
	if people.Pushers == nil {
		people.Pushers = []string{people.Author}
	}
	involved := slices.Concat([]string{people.Author}, people.Pushers, people.Approvals)
	for team, members := range people.Teams {
		people.Teams[team] = slices.DeleteFunc(members, func(login string) bool { return !slices.Contains(involved, login) })
	}
}

// pairObjects makes the changed objects of before and after. One that is the same in both only surrounds them.
func (p *pullRequest) pairObjects() (faults []diag.Fault) {
	for i, change := range p.Objects {
		side := "after"
		if change.After == nil {
			side = "before"
		}
		p.written = append(p.written, []string{"objects", strconv.Itoa(i), side})
	}
	removals := []bundles.Removal{bundles.RemovalPruned, bundles.RemovalLeftBehind, bundles.RemovalUnmanaged, bundles.RemovalUnknown}
	if p.Removal = cmp.Or(p.Removal, bundles.RemovalPruned); !slices.Contains(removals, p.Removal) {
		faults = append(faults, diag.Fault{Position: p.at("removal"), Message: fmt.Sprintf("%q is not a removal", p.Removal), Hint: fmt.Sprint("use one of ", removals)})
	}
	before, beforeFaults := p.index("before", p.Before)
	after, afterFaults := p.index("after", p.After)
	var all []decide.Transition
	for i, o := range p.After {
		t := decide.Transition{After: o}
		if j, existed := before[identity(o)]; existed {
			t.Before = p.Before[j]
		}
		all = append(all, t)
		p.addChange(t, "after", i)
	}
	for i, o := range p.Before {
		if _, remains := after[identity(o)]; !remains {
			all = append(all, decide.Transition{Before: o, Deleted: decide.Deletes(p.Removal)})
			p.addChange(all[len(all)-1], "before", i)
		}
	}
	if p.Namespaces == nil {
		decide.AddSurroundings(&p.ForgeInput, p.Cluster, all)
	}
	return slices.Concat(faults, beforeFaults, afterFaults)
}

// identity names an object whatever its version.
func identity(o bundles.Object) bundles.ObjectRef {
	ref := o.Ref()
	ref.APIVersion = ref.Group()
	return ref
}

func (p *pullRequest) index(side string, objects []bundles.Object) (positions map[bundles.ObjectRef]int, faults []diag.Fault) {
	positions = map[bundles.ObjectRef]int{}
	for i, o := range objects {
		_, twice := positions[identity(o)]
		if ref := o.Ref(); ref.APIVersion == "" || ref.Kind == "" || ref.Name == "" {
			faults = append(faults, diag.Fault{Position: p.at(side, strconv.Itoa(i)), Message: "an object needs apiVersion, kind and metadata.name"})
		} else if twice {
			faults = append(faults, diag.Fault{Position: p.at(side, strconv.Itoa(i)), Message: fmt.Sprintf("%s is listed twice under %s", ref, side)})
		}
		positions[identity(o)] = i
	}
	return positions, faults
}

func (p *pullRequest) addChange(t decide.Transition, side string, position int) {
	if reflect.DeepEqual(t.Before, t.After) {
		return
	}
	path := []string{side, strconv.Itoa(position)}
	change := bundles.ObjectChange{
		Before: redact.Object(t.Before), After: redact.Change(t.Before, t.After),
		Cluster: p.Cluster, File: p.file, Line: p.at(path...).Line, OwnerGroups: p.OwnerGroups,
	}
	if t.After == nil {
		change.Removal = p.Removal
	}
	p.Objects, p.written = append(p.Objects, change), append(p.written, path)
}

// locate puts a finding at the field of its object, or else at the entry of its file, or else at the start of the document.
func (p *pullRequest) locate(f bundles.Finding) diag.Position {
	for i := range p.Objects {
		if f.Change == &p.Objects[i] {
			return p.at(slices.Concat(p.written[i], f.Path)...)
		}
	}
	if i := slices.IndexFunc(p.Changes, func(c bundles.Change) bool { return f.File != "" && (c.Path == f.File || c.OldPath == f.File) }); i >= 0 {
		return p.at("changes", strconv.Itoa(i))
	}
	return p.at()
}
