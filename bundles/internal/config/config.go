// Package config reads remit.yaml.
//
// [Parse] reports every fault that the file shows on its own, each at its line.
// Faults that need the rules, such as an unknown id, are the compiler's to
// find; it locates them with [File.Problem].
package config

import (
	"fmt"

	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/yamldoc"
)

// Name is the file's name in a policy directory.
const Name = "remit.yaml"

// File is a parsed remit.yaml. The zero value is an absent one.
type File struct {
	Clusters     []spec.ClusterDef  `json:"clusters"`
	Workloads    []Workload         `json:"workloads"`
	Rules        map[string]Rule    `json:"rules"`
	Exemptions   []Exemption        `json:"exemptions"`
	Exclude      []string           `json:"exclude"`
	IdentityKeys []string           `json:"identityKeys"`
	AcceptedKeys []spec.AcceptedKey `json:"acceptedKeys"`
	Conftest     Conftest           `json:"conftest"`
	Gatekeeper   Gatekeeper         `json:"gatekeeper"`
	Render       spec.Render        `json:"render"`
	Unknown      spec.Unknown       `json:"unknown"`
	// EmptyGates are the gates, cluster or forge, that are meant to have no rules.
	EmptyGates []string `json:"emptyGates"`

	doc *yamldoc.Document
}

// Fault is something wrong at a path in a file of a policy.
type Fault = yamldoc.Fault

// Rule is one entry under rules.
type Rule struct {
	Enforcement     Enforcement     `json:"enforcement"`
	Parameters      spec.Parameters `json:"parameters"`
	Scope           spec.Selector   `json:"scope"`
	Overrides       []Override      `json:"overrides"`
	Fix             string          `json:"fix"`
	AllowExisting   *bool           `json:"allowExisting"`
	ExpandWorkloads *bool           `json:"expandWorkloads"`
}

// Override is one entry under a rule's overrides.
type Override struct {
	spec.Selector
	Enforcement Enforcement     `json:"enforcement"`
	Parameters  spec.Parameters `json:"parameters"`
}

// Enforcement is deny, warn, audit, off or empty.
type Enforcement string

// UnmarshalJSON takes false for off, because YAML reads a bare off as false.
func (e *Enforcement) UnmarshalJSON(raw []byte) error {
	for _, known := range spec.Enforcements {
		if string(raw) == `"`+known+`"` || string(raw) == "false" && known == spec.Off {
			*e = Enforcement(known)
			return nil
		}
	}
	word := string(raw)
	if len(word) > 1 && word[0] == '"' {
		word = word[1 : len(word)-1]
	}
	return diag.WithHint(fmt.Errorf("%s is not an enforcement", raw), diag.Choices(word, spec.Enforcements))
}

// Exemption is one entry under exemptions.
type Exemption struct {
	Rule    string               `json:"rule"`
	Objects []spec.ObjectPattern `json:"objects"`
	Reason  string               `json:"reason"`
	Expires string               `json:"expires"`
	spec.Selector
}

// Conftest holds the settings for a conftest policy under cluster/.
type Conftest struct {
	// Namespaces are the packages to query, in which * stands for any text. The default is all.
	Namespaces []string `json:"namespaces"`
	// Kinds are what the rules judge, as Kind or group/Kind. The default is every kind.
	Kinds []string `json:"kinds"`
}

// Gatekeeper holds the settings for ConstraintTemplates.
type Gatekeeper struct {
	ExpandWorkloads bool                `json:"expandWorkloads"`
	Templates       map[string]Template `json:"templates"`
}

// Template is what METADATA would say, for a ConstraintTemplate that has none.
type Template struct {
	Fix             string        `json:"fix"`
	Records         []spec.Record `json:"records"`
	ExpandWorkloads *bool         `json:"expandWorkloads"`
}

// Parse reads the file. It always returns one, holding whatever could be read.
func Parse(raw []byte) (*File, []diag.Problem) {
	f := &File{}
	docs, err := yamldoc.Parse(raw)
	if err != nil {
		return f, []diag.Problem{YAMLProblem(Name, err)}
	}
	if len(docs) == 0 {
		return f, nil
	}
	f.doc = docs[0]
	var faults []Fault
	if len(docs) > 1 {
		line, _ := docs[1].Position()
		return f, []diag.Problem{{
			Position: diag.Position{File: Name, Line: line, Column: 1}, Check: diag.CheckCompile, Level: diag.Error,
			Message: "a second YAML document starts here", Hint: "remove the --- line and merge the two",
		}}
	}
	faults = append(faults, yamldoc.Decode(f.doc.Value, f)...)
	faults = append(faults, f.validate(faults)...)
	problems := make([]diag.Problem, len(faults))
	for i, fault := range faults {
		problems[i] = f.Problem(fault)
	}
	return f, problems
}

// Problem locates a fault in the file.
func (f *File) Problem(fault Fault) diag.Problem { return fault.In(Name, f.doc) }

// YAMLProblem turns an error from package yamldoc into a problem in file.
func YAMLProblem(file string, err error) diag.Problem {
	fault := yamldoc.FaultIn(file, err)
	return diag.Problem{Position: fault.Position, Check: diag.CheckCompile, Level: diag.Error, Message: fault.Message, Hint: fault.Hint}
}
