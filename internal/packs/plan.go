package packs

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/atomicfile"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/scaffold"
)

// state is how a pack's file compares with the policy's copy.
type state int

const (
	// current is a copy that equals the shipped file.
	current state = iota
	// missing is a file of a pack that the policy does not have yet.
	missing
	// newer is an unedited copy of another version, or a file that the pack has gained since.
	newer
	edited
	editedAndNewer
	// deleted is a file that the user took out of a pack that is otherwise there.
	deleted
	// foreign is a file that differs from the shipped one, and that remit add did not write.
	foreign
	// withdrawn is a copy of a file that no pack has any more.
	withdrawn
)

type file struct {
	name          string
	state         state
	have, shipped []byte
}

// Plan is what adding some packs to a policy directory would do.
type Plan struct {
	dir    string
	update bool
	packs  []*Pack
	// fresh are the packs that the plan adds for the first time.
	fresh  []*Pack
	files  []*file
	record record
}

// NewPlan compares packs with the policy in dir, which need not exist. With
// update, the plan also replaces the unedited copies of other versions.
func NewPlan(dir string, packs []*Pack, update bool) (*Plan, error) {
	record, err := readRecord(dir)
	if err != nil {
		return nil, err
	}
	p := &Plan{dir: dir, update: update, packs: packs, record: record}
	byName := map[string]*file{}
	for _, pack := range packs {
		files, err := p.compare(pack)
		if err != nil {
			return nil, err
		}
		for _, f := range files {
			// A helper that one pack needs now is not held back because it is new to another.
			if byName[f.name] == nil || f.state == missing {
				byName[f.name] = f
			}
		}
	}
	if err := p.findWithdrawn(byName); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		p.files = append(p.files, byName[name])
	}
	return p, nil
}

func (p *Plan) path(name string) string { return filepath.Join(p.dir, filepath.FromSlash(name)) }

func (p *Plan) compare(pack *Pack) (files []*file, err error) {
	absent, installed := map[string]bool{}, false
	for name, shipped := range pack.Files {
		have, err := os.ReadFile(p.path(name))
		if absent[name] = errors.Is(err, fs.ErrNotExist); err != nil && !absent[name] {
			return nil, err
		}
		installed = installed || !absent[name] && !isHelper(name) && p.record[name] != ""
		files = append(files, &file{name: name, have: plainText(have), shipped: shipped})
	}
	gainsRules := !installed && slices.ContainsFunc(files, func(f *file) bool { return absent[f.name] && !isHelper(f.name) })
	if gainsRules {
		p.fresh = append(p.fresh, pack)
	}
	for _, f := range files {
		if absent[f.name] {
			f.state = p.stateOfAbsent(f.name, installed)
		} else {
			f.state = p.stateOfPresent(f)
		}
	}
	return files, nil
}

func (p *Plan) stateOfAbsent(name string, installed bool) state {
	switch {
	case !installed:
		return missing
	case p.record[name] == "":
		return newer
	}
	return deleted
}

func (p *Plan) stateOfPresent(f *file) state {
	switch recorded := p.record[f.name]; {
	case bytes.Equal(f.have, f.shipped):
		return current
	case recorded == "":
		return foreign
	case recorded == digest(f.have):
		return newer
	case recorded == digest(f.shipped):
		return edited
	}
	return editedAndNewer
}

func (p *Plan) findWithdrawn(files map[string]*file) error {
	all, err := All()
	for name := range p.record {
		shipped := slices.ContainsFunc(all, func(pack *Pack) bool { return pack.Files[name] != nil })
		if _, statErr := os.Lstat(p.path(name)); !shipped && statErr == nil {
			files[name] = &file{name: name, state: withdrawn}
		}
	}
	return err
}

func (p *Plan) writes(f *file) bool { return f.state == missing || f.state == newer && p.update }

// Apply writes the files that the plan adds or updates, and the record of them.
func (p *Plan) Apply() error {
	written, added := fstest.MapFS{}, fstest.MapFS{}
	record := maps.Clone(p.record)
	for _, f := range p.files {
		if p.writes(f) {
			written[f.name] = &fstest.MapFile{Data: f.shipped}
		}
		if p.writes(f) && f.have == nil {
			added[f.name] = written[f.name]
		}
		if p.writes(f) || f.state == current {
			record[f.name] = digest(f.shipped)
		}
	}
	if err := p.lintWith(written); err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}
	if _, err := scaffold.Populate(p.dir, added); err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}
	for name, f := range written {
		if added[name] != nil {
			continue
		}
		if err := atomicfile.Write(p.path(name), f.Data, 0o644); err != nil {
			return err
		}
	}
	if maps.Equal(record, p.record) {
		return nil
	}
	return atomicfile.Write(p.path(RecordFile), record.bytes(), 0o644)
}

// lintWith refuses files that would give the policy an error that it does not have now.
func (p *Plan) lintWith(files fstest.MapFS) error {
	if len(files) == 0 {
		return nil
	}
	_, after := bundles.Compile(overlay{upper: files, lower: os.DirFS(p.dir)})
	if !diag.HasError(after.Problems) {
		return nil
	}
	_, before := bundles.Compile(os.DirFS(p.dir))
	gained := slices.DeleteFunc(after.Problems, func(problem diag.Problem) bool {
		return problem.Level != diag.Error || slices.ContainsFunc(before.Problems, func(old diag.Problem) bool {
			return old.File == problem.File && old.Message == problem.Message
		})
	})
	if len(gained) == 0 {
		return nil
	}
	var kept []string
	for _, f := range p.files {
		if f.state != current && !p.writes(f) {
			kept = append(kept, f.name)
		}
	}
	hint := "rename or remove what clashes with the pack, and add it again"
	if len(kept) > 0 {
		hint = "these files differ from the pack's: " + strings.Join(kept, ", ") +
			"; add the pack to an empty folder to compare them, or use --update for those that you have not edited"
	}
	return diag.WithHint(fmt.Errorf("the policy would fail the lint:\n%s", strings.TrimSpace(report.Problems(p.dir, gained))), hint)
}
