package bundles

import (
	"slices"
	"time"
)

// Gate is one of the two places where policy is enforced.
type Gate string

// GateCluster holds invariants of objects. GateForge holds who may change what.
const (
	GateCluster Gate = "cluster"
	GateForge   Gate = "forge"
)

// Enforcement is what follows from breaking a rule.
type Enforcement string

// Deny refuses the change and Warn lets it through with a warning. Audit is
// silent at admission and reported elsewhere. A rule that is Off does not run.
const (
	Deny  Enforcement = "deny"
	Warn  Enforcement = "warn"
	Audit Enforcement = "audit"
	Off   Enforcement = "off"
)

// Stage is the moment at which an object is judged. A rule's METADATA can
// make it apply differently at each.
type Stage string

// StageCheck, the zero value, is any check before the cluster sees the object.
const (
	StageCheck     Stage = ""
	StageAdmission Stage = "admission"
	StageAudit     Stage = "audit"
)

// Review asks the cluster bundle about one object. It has no field for the
// requester, so no verdict can depend on one.
type Review struct {
	Object    Object // Nil for a DELETE.
	OldObject Object // Nil for a CREATE.
	// Operation is CREATE, UPDATE, DELETE or CONNECT. Empty means CREATE.
	Operation   string
	SubResource string
	// Ref is what an admission request calls the object. Its empty parts are read from the object.
	Ref ObjectRef
	// Generated marks an object that was expanded from another, for a Constraint's match.source.
	Generated bool
	// NamespaceObject is looked up in Inventory when nil.
	NamespaceObject Object
	// Owners are the workloads that made the object, which the caller has
	// verified. An exemption for one of them covers the object too.
	Owners []Object
	// Inventory is what rules see as data.inventory. Nil is empty.
	Inventory *Inventory
	// Cluster is the name that remit.yaml selects by. When it is empty, rules
	// scoped to some clusters apply, and overrides and exemptions for some clusters do not.
	Cluster string
	Stage   Stage
	// Now decides which exemptions have expired. With the zero time, none applies.
	Now time.Time
	// Unknown lists the paths in Object whose real value is not known, such as
	// an unresolved variable. A rule that reads one is reported as unchecked.
	Unknown [][]string
	// InventoryIncomplete says that Inventory may lack objects that bear on this one. A finding
	// that a rule would also give with no inventory at all is then reported as unchecked.
	InventoryIncomplete bool
	// RuleBudget bounds each rule's running time. Zero means five seconds.
	RuleBudget time.Duration
	// NoCache evaluates every rule afresh. It changes speed, never a verdict.
	NoCache bool
}

// Verdict is what a bundle's rules found, in a stable order.
type Verdict struct {
	Findings []Finding
	// Exempted holds the findings that an exemption lifted.
	Exempted []Finding
	// Unchecked has an entry for each rule that could not be decided, with the reason as its Message.
	Unchecked []Finding
	// Trusted holds the changes to unknown sources that an approval or the policy let through.
	// Approvers names who approved one, and Exemption has the reason for one that the policy accepts.
	Trusted []Finding
}

// Allowed reports whether the change may go ahead: it is neither denied nor undecided.
func (v Verdict) Allowed() bool { return !v.Denied() && !v.Undecided() }

// Denied reports whether any finding refuses the change. A rule that raised an
// error refuses it too. False does not mean allowed: ask [Verdict.Allowed].
func (v Verdict) Denied() bool { return slices.ContainsFunc(v.Findings, denies) }

// Undecided reports whether a rule that can refuse the change depends on a
// value or a fact that is not known. Such rules are in Unchecked. A verdict can
// be both denied and undecided.
func (v Verdict) Undecided() bool { return slices.ContainsFunc(v.Unchecked, denies) }

func denies(f Finding) bool { return f.Enforcement == Deny }

// Finding is one violation of one rule.
type Finding struct {
	Rule        string
	Enforcement Enforcement
	Message     string
	Fix         string
	Object      ObjectRef
	// Path leads to the offending field, which may be absent. List positions are decimal.
	Path []string
	// Field is Path as people write it: spec.containers[0].image.
	Field string
	// Patch would end the violation, if the rule offers one. Its paths lead into Object. Its values may be a Secret's.
	Patch []PatchOperation
	// Failed marks a rule that raised an error or ran out of time. Message has the cause.
	Failed bool
	// Exemption is the one that lifted the finding or, in [Verdict.Findings],
	// one that would have done so had it not expired.
	Exemption *Exemption

	// The rest is set by forge rules only.

	// Change is the entry of [ForgeInput.Objects] that the finding is about, if any.
	Change  *ObjectChange
	Cluster string
	File    string
	Line    int
	// Approvers names the teams and people whose approval would lift the finding.
	Approvers []string
	// Source is the name of the unknown source that an [UnknownChange] is about.
	Source string
	// Needs lists, in [Verdict.Unchecked], the unknown facts that the rule looked at.
	// Message is then what the rule said without them, and may be empty.
	Needs []Fact
}
