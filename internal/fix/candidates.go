package fix

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/yamledit"
)

// maxGuesses bounds the alternatives of one kind, since each costs a render.
const maxGuesses = 3

var errNotWritten = errors.New("is not written out there")

// candidates lists the ways in which a target's patch might be written. They are guesses, and the proof tells the right one.
func (s *search) candidates(ctx context.Context, t *target) (candidates [][]edit, obstacle error) {
	if t.Request != nil {
		return nil, errors.New("an AdmissionReview is a record of a request, and is not edited")
	}
	if _, _, err := Apply(t.Value, t.finding.Patch); err != nil {
		return nil, fmt.Errorf("the rule's patch is wrong: %w", err)
	}
	var perOperation [][][]edit
	count := 0
	for _, o := range t.finding.Patch {
		ways, err := s.waysOf(ctx, t.Subject, o)
		if obstacle == nil {
			obstacle = err
		}
		if len(ways) == 0 {
			return nil, err
		}
		perOperation, count = append(perOperation, ways), max(count, len(ways))
	}
	candidates = make([][]edit, count)
	for i := range candidates {
		for _, ways := range perOperation {
			candidates[i] = append(candidates[i], ways[min(i, len(ways)-1)]...)
		}
	}
	return candidates, obstacle
}

// waysOf lists the ways of writing one operation. The error says why the place that set the value is not among them.
func (s *search) waysOf(ctx context.Context, subject Subject, o bundles.PatchOperation) ([][]edit, error) {
	ways, err := s.atSource(ctx, subject, o)
	unit, values := s.releaseOf(subject)
	if values == nil || o.Op == opCreate {
		return ways, err
	}
	// A chart's defaults belong to all its releases, so this release overrides them instead.
	var inChart []string
	ways = slices.DeleteFunc(ways, func(way []edit) bool {
		if !s.files.isDefaults(ctx, way[0].at.File) {
			return false
		}
		if inChart == nil {
			inChart = way[0].address[1:]
		}
		return true
	})
	if len(ways) == 0 && (err == nil || errors.Is(err, errNotWritten) || errors.Is(err, errElsewhere)) {
		err = errors.New("no Helm value was found that sets it, and a chart's templates are never edited")
	}
	if o.Op == opRemove {
		o.Value = unset(nested.Get(map[string]any(subject.Value), o.Path...))
	}
	for _, name := range valueNames(o.Path, inChart) {
		override := bundles.PatchOperation{Op: opAdd, Path: slices.Concat(values, name), Value: o.Value}
		if found, _ := s.atSource(ctx, unit, override); len(found) > 0 {
			ways = append(ways, found[0])
		}
	}
	return ways, err
}

// valueNames gives the name of the Helm value that sets a field. If it is not known, most charts name a value as the end of its field.
func valueNames(field, known []string) (names [][]string) {
	if known != nil {
		return [][]string{known}
	}
	for n := 1; n <= min(maxGuesses, len(field)); n++ {
		if _, err := strconv.Atoi(field[len(field)-n]); err == nil || field[len(field)-n] == "spec" {
			break
		}
		names = slices.Insert(names, 0, field[len(field)-n:])
	}
	return names
}

// place is an entry of a file.
type place struct {
	*yamledit.Entry
	file string
}

func (p place) edit(action action, value any, beneath ...string) edit {
	return edit{action: action, at: diag.Position{File: p.file, Line: p.Line()}, address: slices.Concat(p.Address, beneath), value: value}
}

// find gives the entry that set a field of an object, or with no path the object's own entry.
func (s *search) find(ctx context.Context, subject Subject, field []string) (place, error) {
	at := subject.Locate(field...)
	file := s.files.open(ctx, at.File)
	if file.err != nil {
		return place{}, file.err
	}
	want := nested.Get(map[string]any(subject.Value), field...)
	fits := func(e *yamledit.Entry) bool {
		if len(field) == 0 {
			return nested.Text(e.Value, "kind") == subject.Value.Text("kind")
		}
		if nested.IsScalar(want) {
			return nested.IsScalar(e.Value) && fmt.Sprint(e.Value) == fmt.Sprint(want)
		}
		_, isPosition := strconv.Atoi(field[len(field)-1])
		return !nested.IsScalar(e.Value) && (e.Key() == field[len(field)-1] || e.Key() == "value" || isPosition == nil && e.IsItem())
	}
	entries := file.Find(at.Line, at.Column)
	i := slices.IndexFunc(entries, func(e *yamledit.Entry) bool { return fits(e) && (len(field) == 0 || e.Key() == field[len(field)-1]) })
	if i < 0 {
		i = slices.IndexFunc(entries, fits)
	}
	if i < 0 {
		return place{}, fmt.Errorf("the value comes from %s:%d, and %w", at.File, at.Line, errNotWritten)
	}
	if nested.Get(entries[i].Document().Value, "sops", "mac") != nil {
		return place{}, fmt.Errorf("SOPS guards %s against edits", at.File)
	}
	return place{entries[i], file.name}, nil
}

// atSource lists the ways of writing an operation where the value, or its nearest parent, was set.
func (s *search) atSource(ctx context.Context, subject Subject, o bundles.PatchOperation) (ways [][]edit, err error) {
	current, depth := nested.Reach(map[string]any(subject.Value), o.Path)
	if o.Op != opCreate && depth < len(o.Path) {
		return s.additions(ctx, subject, o, depth)
	}
	if o.Op == opCreate {
		o.Path = nil
	}
	p, err := s.find(ctx, subject, o.Path)
	switch {
	case err != nil:
		return nil, err
	case o.Op == opCreate:
		return [][]edit{{{action: appendDocument, at: diag.Position{File: p.file, Line: p.Line()}, value: o.Value}}}, nil
	}
	if ways = changes(p, o, current); s.files.isDefaults(ctx, p.file) {
		ways = ways[len(ways)-1:] // A chart's values.yaml also lists what can be set, so its keys stay.
	}
	// A chart's value is found by its name and value, so it can be mistaken for a twin.
	if twins := twinsOf(p); len(twins) > 0 && p.Key() != "value" {
		all := slices.Clone(ways[0])
		for _, twin := range twins {
			way := changes(twin, o, current)[0]
			ways, all = append(ways, way), append(all, way...)
		}
		ways = append(ways, all)
	}
	return ways, nil
}

// changes lists the ways of replacing or removing the value at a place.
func changes(p place, o bundles.PatchOperation, current any) (ways [][]edit) {
	// A variable is text whatever it turns into.
	_, isText := p.Value.(string)
	_, staysText := current.(string)
	set := func(value any) []edit {
		if isText && !staysText && nested.IsScalar(value) {
			value = fmt.Sprint(value)
		}
		return []edit{p.edit(put, value)}
	}
	if o.Op != opRemove {
		return [][]edit{set(o.Value)}
	}
	if entry := p; !isText || staysText {
		// Without its value, the operation of a JSON patch has to go too.
		if p.Key() == "value" && nested.Get(p.Parent.Value, "op") != nil {
			entry.Entry = p.Parent
		}
		ways = append(ways, []edit{entry.edit(removeAndTidy, nil)}, []edit{entry.edit(remove, nil)})
	}
	// Taking a value out of a patch or of Helm values may uncover the same one beneath.
	return append(ways, set(unset(current)))
}

// unset gives the value that overrides another and means that it is absent.
func unset(current any) any {
	if _, isBool := current.(bool); isBool {
		return false
	}
	return nil
}

// twinsOf lists the other entries of a document that have the same key and value, if it holds a chart's values.
func twinsOf(p place) (twins []place) {
	kind := nested.Text(p.Document().Value, "kind")
	if !slices.Contains([]string{"", "HelmRelease", "Application", "ConfigMap"}, kind) {
		return nil
	}
	var visit func(e *yamledit.Entry)
	visit = func(e *yamledit.Entry) {
		if e != p.Entry && e.Key() == p.Key() && nested.IsScalar(e.Value) && e.Value == p.Value && len(twins) < maxGuesses {
			twins = append(twins, place{e, p.file})
		}
		for _, child := range e.Children {
			visit(child)
		}
	}
	visit(p.Document())
	return twins
}

// additions lists the places for a field that is not there. The first depth keys of its path exist.
func (s *search) additions(ctx context.Context, subject Subject, o bundles.PatchOperation, depth int) (ways [][]edit, err error) {
	parent, seen := o.Path[:depth], map[string]bool{}
	add := func(p place) {
		if key := fmt.Sprint(p.file, p.Address); !seen[key] && len(ways) < maxGuesses {
			seen[key], ways = true, append(ways, []edit{p.edit(put, o.Value, o.Path[depth:]...)})
		}
	}
	p, err := s.find(ctx, subject, parent)
	if err == nil {
		add(p)
	}
	// A parent that patches or a template put together is found through the values in it.
	tried := 0
	nested.Leaves(nested.Get(map[string]any(subject.Value), parent...), func(leaf []string, _ any) {
		if tried++; tried > 4*maxGuesses || len(leaf) == 0 {
			return
		}
		p, err := s.find(ctx, subject, slices.Concat(parent, leaf))
		if err != nil || len(p.Address) <= len(leaf) || !slices.Equal(p.Address[len(p.Address)-len(leaf):], leaf) {
			return
		}
		for range leaf {
			p.Entry = p.Parent
		}
		add(p)
	})
	if len(ways) > 0 {
		return ways, nil
	}
	return nil, err
}

// releaseOf gives the HelmRelease or Application that installs an object's chart, and the path of its values.
func (s *search) releaseOf(subject Subject) (unit Subject, values []string) {
	if subject.Root == nil {
		return unit, nil
	}
	for _, unit := range s.before.Judged {
		if !defines(unit, subject.Root) {
			continue
		}
		source := nested.Map(unit.Value["spec"], "source")
		switch {
		case subject.Root.Unit.Kind == "HelmRelease":
			return unit, []string{"spec", "values"}
		case source["helm"] != nil || source["chart"] != nil || slices.Contains(subject.Root.Inputs, path.Join(subject.Root.Path, "Chart.yaml")):
			return unit, []string{"spec", "source", "helm", "valuesObject"}
		}
	}
	return unit, nil
}
