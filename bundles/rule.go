package bundles

import (
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/bundles/internal/readset"
	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/diag"
)

type (
	// Problem is one fault in a policy, with its position, its check and a hint.
	Problem = diag.Problem
	// Settings is what remit.yaml says beyond single rules: Clusters, Exemptions, Excluded files and Render.
	Settings = spec.Settings
	// Cluster is a cluster that remit.yaml names: its Name, Labels and Roots.
	Cluster = spec.ClusterDef
	// RenderSettings says what rendering a GitOps repository may fetch.
	RenderSettings = spec.Render
	// Artifact is an OCI artifact or a bucket that holds a folder of the repository being rendered.
	Artifact = spec.Artifact
	// Exemption lifts one Rule for some Objects, for a Reason, until it Expires.
	Exemption = spec.Exemption
	// ObjectPattern names the objects of an exemption by Kind, Namespace and Name.
	ObjectPattern = spec.ObjectPattern
	// Selector picks clusters and namespaces.
	Selector = spec.Selector
	// Override changes a rule's Enforcement or Parameters where its Selector holds.
	Override = spec.Override
	// Record is a label or annotation that a cluster rule trusts, because a forge rule guards it.
	Record = spec.Record
	// AcceptedKey is a label or annotation Key with which objects may opt out of cluster rules, for a Reason.
	AcceptedKey = spec.AcceptedKey
)

// Rule describes a Remit rule or a Gatekeeper Constraint. Its maps and slices belong to the bundle.
type Rule struct {
	ID, Title, Description, Fix string
	// File defines the rule, in the policy directory.
	File string
	Gate Gate
	// Digest changes when the rule's Rego or parameters do.
	Digest string
	// Template is a Constraint's kind, and empty for a Remit rule.
	Template string
	// Conftest is set for a rule that gathers the results of a conftest package.
	Conftest bool
	// Kinds are as the author wrote them.
	Kinds []string

	// Enforcement holds where no override does. For a Constraint with scoped actions it is the strongest.
	Enforcement Enforcement
	Parameters  map[string]any
	Scope       Selector
	Overrides   []Override
	Records     []Record
	// ExcludedAtAdmission and ExcludedFromAudit are the namespaces that Gatekeeper's Config keeps from a Constraint.
	ExcludedAtAdmission, ExcludedFromAudit []string

	Admission Admission
	// AuditKinds are written as [Admission.Kinds] are.
	AuditKinds []string
	// AuditGrace is how old an object must be before an audit reports it.
	AuditGrace time.Duration

	rule *rule
}

// Admission says how a cluster rule applies to writes.
type Admission struct {
	// Kinds are what a webhook must be sent, workloads included: "Kind" in the
	// core group, else "group/Kind", where either part may be "*". It is empty
	// if the rule is never enforced at admission.
	Kinds      []string
	Operations []string
	// AllowExisting lets a write through if it adds no violation.
	AllowExisting bool
	// WarnInOlderNamespaces softens the rule in namespaces that are older than it.
	WarnInOlderNamespaces bool
}

func (r *rule) describe(gate Gate) Rule {
	return Rule{
		ID: r.ID, Title: r.Title, Description: r.Description, Fix: r.Fix, File: r.File, Gate: gate, Digest: r.Digest,
		Template: r.Template, Conftest: r.Conftest, Kinds: r.Kinds, Enforcement: Enforcement(r.Enforcement), Parameters: r.Parameters,
		Scope: r.Scope, Overrides: r.Overrides, Records: r.Records,
		ExcludedAtAdmission: r.Admission.ExcludedNamespaces, ExcludedFromAudit: r.Audit.ExcludedNamespaces,
		Admission: Admission{
			Kinds: r.kindsAt(StageAdmission), Operations: r.Admission.Operations,
			AllowExisting: r.AllowExisting, WarnInOlderNamespaces: r.WarnInOlderNamespaces,
		},
		AuditKinds: r.kindsAt(StageAudit), AuditGrace: time.Duration(r.AuditGraceSeconds) * time.Second,
		rule: r,
	}
}

func (r *rule) kindsAt(stage Stage) []string {
	if !r.runsAt(stage) {
		return nil
	}
	var kinds []string
	for _, kind := range r.stage(stage).Kinds {
		kinds = append(kinds, kind.String())
	}
	for _, w := range slices.Concat(spec.Workloads, r.workloads) {
		if r.stage(stage).Workloads {
			kinds = append(kinds, w.String())
		}
	}
	for _, e := range r.expansionsAt(stage) {
		kinds = append(kinds, e.From.GroupKind().String())
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// Judges reports whether the rule can report objects of a kind at a stage, in any cluster or namespace.
func (r Rule) Judges(stage Stage, group, kind string) bool {
	k := spec.Kind{Group: group, Kind: kind}
	return r.rule.runsAt(stage) && (r.rule.stage(stage).Judges(k) || r.rule.stage(stage).JudgesTemplate(k, r.rule.workloads) || r.rule.expandsKind(stage, k))
}

// CheckForetellsAdmission reports whether the rule finds in a check all that it would find at the admission of the same new object.
func (r Rule) CheckForetellsAdmission() bool {
	check, admission := &r.rule.Check, &r.rule.Admission
	return slices.Contains(check.Operations, "CREATE") && check.Enforcement == admission.Enforcement && check.Workloads == admission.Workloads &&
		slices.Equal(check.Kinds, admission.Kinds) && slices.Equal(check.ExcludedNamespaces, admission.ExcludedNamespaces)
}

// JudgesPodsOf reports whether objects of a kind make Pods that the rule judges at admission.
func (r Rule) JudgesPodsOf(group, kind string) bool {
	return spec.TemplatePath(spec.Kind{Group: group, Kind: kind}, r.rule.workloads) != nil && r.Judges(StageAdmission, "", "Pod")
}

// Reads reports whether the rule can read anything at or beneath a path that
// starts with "input" or "data". In it, "*" stands for any key.
func (r Rule) Reads(path ...string) bool { return r.rule.reads().Reads(path...) }

// ReadKeys returns the keys that the rule asks for by name beneath a path, and
// whether it can read others too.
func (r Rule) ReadKeys(path ...string) (names []string, open bool) {
	tree := r.rule.reads()
	for _, key := range path {
		tree = tree.Child(key)
	}
	if tree == nil {
		return nil, false
	}
	return slices.Sorted(maps.Keys(tree.Keys)), tree.Whole || tree.Any != nil
}

// NeedsNamespaceObject reports whether the rule looks at the Namespace of the object under review.
func (r Rule) NeedsNamespaceObject() bool {
	return r.Reads("input", "review", "namespaceObject") || r.rule.Match != nil && !r.rule.Match.NamespaceSelector.IsEmpty()
}

// InventoryKinds returns the kinds that the rule reads from the inventory. An
// empty APIVersion means any. If open, it can also read kinds that only its input names.
func (r Rule) InventoryKinds() (kinds []ObjectRef, open bool) {
	inventory := r.rule.query.Data.Child("inventory")
	byVersion := children(inventory.Child("namespace"))
	byVersion["/cluster"] = inventory.Child("cluster")
	for _, versions := range byVersion {
		for version, byKind := range children(versions) {
			for kind := range children(byKind) {
				if open = open || kind == ""; kind != "" {
					kinds = append(kinds, ObjectRef{APIVersion: version, Kind: kind})
				}
			}
		}
	}
	slices.SortFunc(kinds, ObjectRef.compare)
	return slices.Compact(kinds), open
}

// children returns the subtrees by key, with "" for any key.
func children(t *readset.Tree) map[string]*readset.Tree {
	found := map[string]*readset.Tree{}
	switch {
	case t == nil:
		return found
	case t.Whole:
		found[""] = t
	case t.Any != nil:
		found[""] = t.Any
	}
	maps.Copy(found, t.Keys)
	return found
}
