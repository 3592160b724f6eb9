// Package pr judges a pull request by both bundles: may these people make this
// change, and will the cluster take it?
//
// [Gate.Pull] and [Gate.Commit] gather [Facts] from git and the forge, and
// [Decide] turns facts into an [Outcome] without any I/O, so a saved decision
// can be replayed. The pull request's own tree is only ever data.
package pr

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/redact"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/yamldoc"
)

// Facts is all that a decision rests on. Its JSON is also the forge bundle's input.
type Facts struct {
	bundles.ForgeInput
	Subject Subject `json:"subject,omitzero"`
	// At is when the facts were gathered, and decides which exemptions hold.
	At time.Time `json:"at,omitzero"`
	// Accounts gives the id of each person whom PR names.
	Accounts []forge.User `json:"accounts,omitempty"`
	// Reviews says what became of each approval.
	Reviews []forge.Approval `json:"reviews,omitempty"`
	// Refusals says why the forge did not give a fact.
	Refusals map[bundles.Fact]diag.Fault `json:"refusals,omitempty"`
	// Shared has the findings that come from no rule, such as one for each other pull request that the same status stands for and that is refused.
	Shared []report.Finding `json:"shared,omitempty"`
	// Entries are what cluster rules judge. They begin with one for each of Objects.
	Entries []*Entry `json:"entries,omitempty"`
	// Unsaved counts the objects that were judged, and that [Facts.Save] left out.
	Unsaved int `json:"unsaved,omitempty"`

	// Coverage is that of the repository after the change.
	Coverage report.Coverage `json:"coverage,omitzero"`
	// Incomplete says, by cluster, where objects may be missing from Entries.
	Incomplete map[string]incomplete `json:"incomplete,omitempty"`
	// Gaps is found only in facts that the first release saved. Later ones have UnknownSources.
	Gaps []report.Finding `json:"gaps,omitempty"`
	// Faults has what the change leaves unreadable or unbuildable, and Notes has remarks that decide nothing.
	Faults []diag.Fault `json:"faults,omitempty"`
	Notes  []string     `json:"notes,omitempty"`
}

// Subject is what was judged.
type Subject struct {
	// Number is 0 for a commit that no pull request brought.
	Number int    `json:"number,omitempty"`
	URL    string `json:"url,omitempty"`
	Base   string `json:"base,omitempty"`
	Head   string `json:"head,omitempty"`
	// Landed says that Head is on the default branch already.
	Landed bool `json:"landed,omitempty"`
	// Queued says that Head is the commit that a merge queue built for the pull request.
	Queued bool `json:"queued,omitempty"`
	// Target is the branch that the change is for, and DefaultTarget says that it is the default branch.
	Target        string `json:"target,omitempty"`
	DefaultTarget bool   `json:"defaultTarget,omitempty"`
	Pipeline      int64  `json:"pipeline,omitempty"`
}

// Entry is one object of one cluster, before and after the change.
type Entry struct {
	Cluster string `json:"cluster"`
	// Before is left out if Same.
	Before bundles.Object `json:"before,omitempty"`
	After  bundles.Object `json:"after,omitempty"`
	Same   bool           `json:"same,omitempty"`
	// Context marks an object that is in this cluster's inventory, and is judged under another.
	Context bool `json:"context,omitempty"`
	// Unknown lists the paths in After whose value is not in the repository. UnknownBefore is for Before.
	Unknown       [][]string `json:"unknown,omitempty"`
	UnknownBefore [][]string `json:"unknown_before,omitempty"`
	// Unresolved lists those of Unknown whose value the change may have altered.
	Unresolved [][]string      `json:"unresolved,omitempty"`
	Removal    bundles.Removal `json:"removal,omitempty"`
	// Immutable names the changed fields that the API server does not let an update change.
	Immutable []string `json:"immutable,omitempty"`
	// Places holds the positions that were asked for, by field. That of "" is the object's.
	Places map[string]diag.Position `json:"places,omitempty"`

	// The rest is not set in a replay. Source is the rendered After, or else Before, and old the rendered Before.
	source, old *render.Object
	hiddenBy    *render.Unknown
}

func (e *Entry) before() bundles.Object {
	if e.Same {
		return e.After
	}
	return e.Before
}

func (e *Entry) locate(path []string) diag.Position {
	field := bundles.FieldName(path)
	if at, ok := e.Places[field]; ok {
		return at
	} else if e.source == nil {
		return e.Places[""]
	}
	if e.Places == nil {
		e.Places = map[string]diag.Position{}
	}
	at := e.source.Locate(path...)
	e.Places[field] = diag.Position{File: at.File, Line: at.Line, Column: at.Column}
	return e.Places[field]
}

// Save gives the facts as JSON. It leaves out the values of Secrets, and each
// unchanged object that can play no part in a finding of the cluster bundle.
func (f *Facts) Save(cluster *bundles.Bundle) ([]byte, error) {
	saved, rules := *f, cluster.Rules()
	saved.Entries = nil
	for i, e := range f.Entries {
		if i >= len(f.Objects) && e.Same && !slices.ContainsFunc(rules, func(r bundles.Rule) bool { return connects(r, e.After) }) {
			if !e.Context {
				saved.Unsaved++
			}
			continue
		}
		entry := *e
		entry.Before, entry.After = redact.Object(e.Before), redact.Change(e.Before, e.After)
		saved.Entries = append(saved.Entries, &entry)
	}
	var out bytes.Buffer
	err := report.WriteJSON(&out, saved)
	return out.Bytes(), err
}

// connects reports whether a rule ties objects of a kind to other objects.
func connects(rule bundles.Rule, object bundles.Object) bool {
	ref := object.Ref()
	kinds, open := rule.InventoryKinds()
	if rule.NeedsNamespaceObject() {
		kinds = append(kinds, bundles.ObjectRef{Kind: "Namespace"})
	}
	return open || slices.ContainsFunc(kinds, func(k bundles.ObjectRef) bool { return k.Kind == ref.Kind }) ||
		len(kinds) > 0 && decide.Concerns(rule, object)
}

// ReadFacts reads what [Facts.Save] wrote, or a forge input that was written by hand.
func ReadFacts(raw []byte) (*Facts, error) {
	text, err := yamldoc.Text(raw)
	if err != nil {
		return nil, err
	}
	var f Facts
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&f)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
	} else if shape, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be a JSON %s", strings.TrimPrefix(shape.Field, "ForgeInput."), shape.Value)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is not the JSON of a pull request's facts: %w", err)
	case decoder.More():
		return nil, errors.New("it holds more than one JSON value")
	case f.PR.Author == "" && !slices.Contains(f.Unknown, bundles.FactAuthor):
		return nil, errors.New("it has no pr.author")
	case f.Entries != nil && len(f.Entries) < len(f.Objects) || slices.Contains(f.Entries, nil):
		return nil, errors.New("its entries do not cover its objects; remove them, and they are made anew")
	}
	for i := len(f.Entries); i < len(f.Objects); i++ {
		o := f.Objects[i]
		places := map[string]diag.Position{"": {File: o.File, Line: o.Line}}
		f.Entries = append(f.Entries, &Entry{Cluster: o.Cluster, Before: o.Before, After: o.After, Unknown: o.Unresolved, Places: places})
	}
	return &f, nil
}
