// Package packs copies the rule packs that Remit ships into a user's policy.
//
// [All] describes the packs, [NewPlan] compares some with a policy directory, and
// [Plan.Apply] writes them. A file that the user edited is never overwritten, and
// nothing is written if the policy would gain a lint error.
package packs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/rego"
)

const helperFolder = "lib"

// Pack is a set of rules on one topic.
type Pack struct {
	Name, Summary string
	Rules         []Rule
	// Files holds its rules, their tests and the helpers that they import, by their path in a policy.
	Files map[string][]byte
}

// Rule is what the METADATA of a pack's rule says.
type Rule struct {
	// Gate is "cluster" or "forge".
	Gate, Title, Description string

	ID         string   `json:"id"`
	Kinds      []string `json:"kinds"`
	Fix        string   `json:"fix"`
	Parameters struct {
		Properties map[string]Parameter `json:"properties"`
	} `json:"parameters"`
	// Setup holds example parameters for a rule that refuses nothing until it is given some.
	Setup map[string]json.RawMessage `json:"setup"`
}

// Parameter is a setting of a rule.
type Parameter struct {
	Description string          `json:"description"`
	Default     json.RawMessage `json:"default"`
	// Items lists the values that a list may hold, if they are fixed.
	Items struct {
		Enum []string `json:"enum"`
	} `json:"items"`
}

// All gives the packs, sorted by name.
func All() (packs []*Pack, err error) {
	summaries, err := fs.Glob(rego.Packs, "packs/*/summary.txt")
	if err != nil {
		return nil, err
	}
	for _, summary := range summaries {
		pack, err := load(path.Dir(summary))
		if err != nil {
			return nil, fmt.Errorf("read the pack in %s: %w", path.Dir(summary), err)
		}
		packs = append(packs, pack)
	}
	return packs, nil
}

// Named gives the packs that have these names, each once.
func Named(names ...string) ([]*Pack, error) {
	all, err := All()
	if err != nil {
		return nil, err
	}
	var known []string
	for _, pack := range all {
		known = append(known, pack.Name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, diag.WithHint(fmt.Errorf("there is no pack %q", name), diag.Choices(name, known))
		}
	}
	return slices.DeleteFunc(all, func(pack *Pack) bool { return !slices.Contains(names, pack.Name) }), nil
}

func load(dir string) (*Pack, error) {
	summary, err := fs.ReadFile(rego.Packs, dir+"/summary.txt")
	if err != nil {
		return nil, err
	}
	pack := &Pack{Name: path.Base(dir), Summary: strings.TrimSpace(string(summary)), Files: map[string][]byte{}}
	for _, gate := range []string{"cluster", "forge"} {
		if err := pack.addFolder(rego.Packs, dir+"/", gate); err != nil && !errors.Is(err, errNoFolder) {
			return nil, err
		}
	}
	return pack, nil
}

var errNoFolder = errors.New("no such folder")

// addFolder takes in a folder of the policy that lies at prefix, and the helpers that its Rego imports.
func (p *Pack) addFolder(fsys fs.FS, prefix, folder string) error {
	if _, err := fs.Stat(fsys, prefix+folder); err != nil {
		return errNoFolder
	}
	return fs.WalkDir(fsys, prefix+folder, func(source string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(source, prefix)
		if _, added := p.Files[name]; err != nil || entry.IsDir() || added {
			return err
		}
		if p.Files[name], err = fs.ReadFile(fsys, source); err != nil || path.Ext(name) != ".rego" {
			return err
		}
		return p.addModule(name)
	})
}

func (p *Pack) addModule(name string) error {
	module, err := ast.ParseModuleWithOpts(name, string(p.Files[name]), ast.ParserOptions{ProcessAnnotation: true})
	if err != nil {
		return err
	}
	for _, imported := range module.Imports {
		helper, ok := strings.CutPrefix(imported.Path.String(), "data.remit.lib.")
		if !ok {
			continue
		}
		folder := path.Join(helperFolder, helper)
		err := p.addFolder(rego.Policy, "", folder)
		if errors.Is(err, errNoFolder) {
			err = p.addFolder(rego.Packs, "packs/", folder)
		}
		if errors.Is(err, errNoFolder) {
			return fmt.Errorf("%s imports %s, which Remit does not ship", name, imported.Path)
		} else if err != nil {
			return err
		}
	}
	for _, metadata := range module.Annotations {
		if metadata.Scope == "package" && !isHelper(name) {
			return p.addRule(name, metadata)
		}
	}
	return nil
}

func (p *Pack) addRule(file string, metadata *ast.Annotations) error {
	gate, _, _ := strings.Cut(file, "/")
	rule := Rule{Gate: gate, Title: metadata.Title, Description: strings.TrimSpace(metadata.Description)}
	custom, err := json.Marshal(metadata.Custom)
	if err == nil {
		err = json.Unmarshal(custom, &rule)
	}
	p.Rules = append(p.Rules, rule)
	return err
}

func isHelper(file string) bool { return strings.HasPrefix(file, helperFolder+"/") }

// SetupYAML gives the rule's entry under rules in remit.yaml, with its example parameters.
func (r Rule) SetupYAML() string {
	text := "  " + r.ID + ":\n    parameters:\n"
	for _, name := range slices.Sorted(maps.Keys(r.Setup)) {
		text += fmt.Sprintf("      %s: %s\n", name, r.Setup[name])
	}
	return text
}
