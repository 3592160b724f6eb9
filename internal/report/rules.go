package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/remit/remit/bundles"
)

// Statement says which control answers which question: every rule of a policy, as it is set.
type Statement struct {
	Bundles  []bundles.Info    `json:"bundles"`
	Clusters []bundles.Cluster `json:"clusters"`
	Rules    []StatedRule      `json:"rules"`
	// Excluded lists the files that remit.yaml left out. Nothing in them is enforced.
	Excluded []string `json:"excluded"`
	// AcceptedKeys are the labels and annotations with which an object may opt out of a cluster rule.
	AcceptedKeys []bundles.AcceptedKey `json:"acceptedKeys,omitempty"`
}

// StatedRule is one rule of a [Statement].
type StatedRule struct {
	ID          string              `json:"id"`
	Gate        bundles.Gate        `json:"gate"`
	Enforcement bundles.Enforcement `json:"enforcement"`
	Title       string              `json:"title"`
	Description string              `json:"description,omitempty"`
	Fix         string              `json:"fix"`
	File        string              `json:"file"`
	Template    string              `json:"template,omitempty"`
	Kinds       []string            `json:"kinds,omitempty"`
	Admission   StatedAdmission     `json:"admission,omitzero"`
	AuditGrace  string              `json:"auditGrace,omitempty"`
	Parameters  map[string]any      `json:"parameters,omitempty"`
	Scope       bundles.Selector    `json:"scope,omitzero"`
	Overrides   []bundles.Override  `json:"overrides,omitempty"`
	Exemptions  []StatedExemption   `json:"exemptions,omitempty"`
	Records     []StatedRecord      `json:"records,omitempty"`
	// These are the namespaces that Gatekeeper's Config excludes.
	ExcludedAtAdmission []string `json:"excludedAtAdmission,omitempty"`
	ExcludedFromAudit   []string `json:"excludedFromAudit,omitempty"`
}

// StatedAdmission is [bundles.Admission] with its JSON names.
type StatedAdmission struct {
	Kinds                 []string `json:"kinds"`
	Operations            []string `json:"operations"`
	AllowExisting         bool     `json:"allowExisting"`
	WarnInOlderNamespaces bool     `json:"warnInOlderNamespaces"`
}

// StatedExemption is an exemption, and whether its time is up.
type StatedExemption struct {
	bundles.Exemption
	Expired bool `json:"expired"`
}

// StatedRecord is a record, with the limit of its guard.
type StatedRecord struct {
	bundles.Record
	Note string `json:"note"`
}

const recordNote = "a direct write to the cluster can still set it"

// State describes the bundles' rules as they stand at a time.
func State(now time.Time, from ...*bundles.Bundle) Statement {
	s := Statement{Clusters: []bundles.Cluster{}, Rules: []StatedRule{}}
	for _, bundle := range from {
		settings := bundle.Settings()
		s.Bundles = append(s.Bundles, bundle.Info())
		s.Excluded = append(s.Excluded, settings.Excluded...)
		s.AcceptedKeys = settings.AcceptedKeys // Both bundles carry the same list.
		if len(settings.Clusters) > 0 {
			s.Clusters = settings.Clusters // Both bundles carry the same list.
		}
		for _, rule := range bundle.Rules() {
			s.Rules = append(s.Rules, stateRule(rule, settings.Exemptions, now))
		}
	}
	slices.Sort(s.Excluded)
	s.Excluded = orEmpty(slices.Compact(s.Excluded))
	return s
}

func stateRule(r bundles.Rule, exemptions []bundles.Exemption, now time.Time) StatedRule {
	stated := StatedRule{
		ID: r.ID, Gate: r.Gate, Enforcement: r.Enforcement, Title: r.Title, Description: r.Description, Fix: r.Fix,
		File: r.File, Template: r.Template, Kinds: r.Kinds, Parameters: r.Parameters, Scope: r.Scope, Overrides: r.Overrides,
		ExcludedAtAdmission: r.ExcludedAtAdmission, ExcludedFromAudit: r.ExcludedFromAudit,
	}
	if r.Gate == bundles.GateCluster && len(r.Admission.Kinds) > 0 {
		stated.Admission = StatedAdmission(r.Admission)
	}
	if r.AuditGrace > 0 {
		stated.AuditGrace = r.AuditGrace.String()
	}
	for _, e := range exemptions {
		if e.Rule == r.ID {
			stated.Exemptions = append(stated.Exemptions, StatedExemption{e, !e.HoldsAt(now)})
		}
	}
	for _, record := range r.Records {
		stated.Records = append(stated.Records, StatedRecord{record, recordNote})
	}
	return stated
}

// Write prints the statement as text or JSON.
func (s Statement) Write(w io.Writer, format string) error {
	switch format {
	case JSON:
		return WriteJSON(w, s)
	case Text:
		out := bufio.NewWriter(w)
		s.writeText(out)
		return out.Flush()
	}
	return fmt.Errorf("unknown format %q", format)
}
