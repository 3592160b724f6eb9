package api

import (
	"slices"
	"time"

	"github.com/remit/remit/bundles"
)

// ReportsPath takes an [AgentReport] by POST, with an agent's token. Any 2xx
// answer means that the events are stored. After 400, 413 or 422 the agent
// sends them one at a time and drops those that are still refused; after any
// other answer it tries again.
const ReportsPath = "/api/v1/reports"

// An agent keeps each report within these limits.
const (
	MaxReportBytes  = 4 << 20
	MaxReportEvents = 200
)

// AgentReport is what an agent sends to the server. One without events is a heartbeat.
type AgentReport struct {
	Cluster string      `json:"cluster"`
	Agent   AgentStatus `json:"agent"`
	Events  []Event     `json:"events,omitempty"` // Oldest first.
}

// AgentStatus describes one replica at the time of sending.
type AgentStatus struct {
	Instance   string       `json:"instance"` // The Pod's or host's name.
	Version    string       `json:"version,omitempty"`
	Ready      bool         `json:"ready"`
	Leader     bool         `json:"leader,omitempty"`
	Observe    bool         `json:"observe,omitempty"`    // It runs no webhook.
	BreakGlass bool         `json:"breakGlass,omitempty"` // Somebody has switched the webhook off.
	Policy     ActivePolicy `json:"policy,omitzero"`
	// LastContact is when its source last confirmed that it has the newest bundle.
	LastContact time.Time `json:"lastContact,omitzero"`
	Error       string    `json:"error,omitempty"`   // What is wrong with it now.
	Dropped     uint64    `json:"dropped,omitempty"` // Events lost since it started.
}

// ActivePolicy names the release that an agent enforces.
type ActivePolicy struct {
	Revision string `json:"revision"`
	Commit   string `json:"commit,omitempty"`
	Channel  string `json:"channel,omitempty"`
	Sequence uint64 `json:"sequence,omitempty"`
	KeyID    string `json:"keyId,omitempty"`
}

// Event is one thing that an agent saw. Exactly one of its pointers is set.
//
// Delivery is at least once, and replicas have separate queues: drop an ID that
// is already stored, and order events by Time. All text in an event comes from
// the cluster and is untrusted.
type Event struct {
	ID     string       `json:"id"`
	Time   time.Time    `json:"time"`
	Policy ActivePolicy `json:"policy,omitzero"`

	Admission *AdmissionEvent `json:"admission,omitempty"`
	Unit      *UnitEvent      `json:"unit,omitempty"`
	Audit     *AuditEvent     `json:"audit,omitempty"`
}

// Violation is one rule that one object breaks.
type Violation struct {
	Rule string `json:"rule"`
	// Enforcement is what the policy asks for, also where Allowance let the write pass.
	Enforcement bundles.Enforcement `json:"enforcement"`
	Message     string              `json:"message"`
	Fix         string              `json:"fix,omitempty"`
	// Field and Path locate the fault in the workload, even if it was found in one of its Pods.
	Field     string    `json:"field,omitempty"`
	Path      []string  `json:"path,omitempty"`
	Allowance Allowance `json:"allowance,omitempty"`
	Failed    bool      `json:"failed,omitempty"` // The rule raised an error or ran out of time.
	// Withheld says that the agent left out the gate's own words, because they may quote a value from a Secret.
	Withheld bool `json:"withheld,omitempty"`
}

// Allowance says why a violation of a denying rule only drew a warning.
type Allowance string

// The reasons for which a denying rule lets a write pass.
const (
	AllowedExisting       Allowance = "existing"        // The stored object has the same violation.
	AllowedByOwner        Allowance = "owner"           // The object's live owner has it.
	AllowedOlderNamespace Allowance = "older-namespace" // The namespace is older than the rule.
	AllowedFailOpen       Allowance = "fail-open"       // The rule failed, and the agent ignores failures.
)

// AdmissionEvent is a write that the agent's webhook denied or warned about.
// Repeats within a few minutes are not sent.
//
// A reconciler's denial is followed by a [UnitEvent] with the same DenialID,
// and only that one knows the revision that was attempted.
type AdmissionEvent struct {
	// DenialID depends on the object's name and its violations alone: it is the
	// same for every retry, requester, replica and cluster. Warnings have one too.
	DenialID    string            `json:"denialId"`
	Denied      bool              `json:"denied"`
	Operation   string            `json:"operation"`
	SubResource string            `json:"subResource,omitempty"`
	DryRun      bool              `json:"dryRun,omitempty"`
	Requester   Requester         `json:"requester"`
	Object      bundles.ObjectRef `json:"object"`
	// Workload is the top-most owner of Object, or Object itself: the one to look for in git.
	Workload bundles.ObjectRef `json:"workload"`
	// Unit is the one whose marks the workload carries, if that unit exists.
	Unit *Unit `json:"unit,omitempty"`
	// Marked says that the workload carries the marks of a unit, which need not be in this cluster.
	Marked bool `json:"marked,omitempty"`
	// Violations holds the reasons for a denial, or else the warnings.
	Violations []Violation `json:"violations"`
}

// Rehearsal reports whether this was somebody trying a change out, which is news to nobody.
func (e AdmissionEvent) Rehearsal() bool {
	return e.DryRun && e.Requester.Class != RequesterReconciler
}

// Requester is who the API server authenticated. It serves attribution and never reaches a rule.
type Requester struct {
	Username string         `json:"username"`
	Class    RequesterClass `json:"class"`
}

// RequesterClass says by which road a write came.
type RequesterClass string

// Writes by a person or a service have bypassed git.
const (
	RequesterReconciler RequesterClass = "reconciler" // Flux or Argo CD.
	RequesterController RequesterClass = "controller" // Part of Kubernetes, acting for a workload.
	RequesterService    RequesterClass = "service"    // Any other service account.
	RequesterPerson     RequesterClass = "person"
)

// The kinds of [Unit].
const (
	KindKustomization = "Kustomization"
	KindHelmRelease   = "HelmRelease"
	KindApplication   = "Application"
)

// Unit is what a reconciler applies as a whole.
type Unit struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Sources has several entries only for an Argo CD Application with several sources.
	Sources []UnitSource `json:"sources,omitempty"`
	// Parent is the unit that applies this one. A HelmRelease's values live in its parent's source.
	Parent *Unit `json:"parent,omitempty"`
	// Destination is set when the unit applies to a cluster other than the one that it lives in.
	Destination string `json:"destination,omitempty"`
	// SettingsChanged says that the unit fails at the very revision that it last applied, from which it now
	// builds other manifests. So its patches or variables were changed after it had recorded that revision.
	SettingsChanged bool `json:"settingsChanged,omitempty"`
}

// String gives "Kind namespace/name".
func (u Unit) String() string { return u.Kind + " " + u.Namespace + "/" + u.Name }

// UnitSource is where a unit's manifests come from.
type UnitSource struct {
	// URL has no credentials. For an OCI artifact that names the git repository it was built from, it is that repository.
	URL   string `json:"url,omitempty"`
	Path  string `json:"path,omitempty"`  // Clean and relative; "." is the root.
	Chart string `json:"chart,omitempty"` // Set for a chart from a chart repository.
	// Attempted is the tip that the reconciler tried last, which need not be the commit at fault.
	Attempted SourceRevision `json:"attempted,omitzero"`
	// Applied is the last one that went through. It is zero if none has.
	Applied SourceRevision `json:"applied,omitzero"`
	// Pin is zero if the source is known to follow a branch.
	Pin Pin `json:"pin,omitzero"`
}

// Pin is what a source follows in place of a branch. A commit to a branch does not reach such a source by itself.
type Pin struct {
	Kind PinKind `json:"kind"`
	Name string  `json:"name,omitempty"`
}

// PinKind says what the name of a [Pin] is.
type PinKind string

// The kinds of [Pin].
const (
	PinTag      PinKind = "tag"
	PinRange    PinKind = "semver" // The newest tag in a range of versions.
	PinCommit   PinKind = "commit"
	PinArtifact PinKind = "artifact" // An OCI artifact, which a pipeline builds from git.
	// PinRevision is Argo CD's targetRevision. Only the repository knows whether it is a branch or one of the others.
	PinRevision PinKind = "revision"
)

// SourceRevision is a version of a [UnitSource].
type SourceRevision struct {
	Name   string `json:"name"`             // As the reconciler writes it: main@sha1:…, a chart version, a digest.
	Commit string `json:"commit,omitempty"` // 12 to 64 hex digits, where Name leads to a git commit.
}

// UnitState is what a reconciler's status proves.
type UnitState string

// Only UnitHealthy shows that earlier denials are over.
const (
	UnitHealthy   UnitState = "healthy"   // Everything at the attempted revision is applied.
	UnitDenied    UnitState = "denied"    // An admission gate refused an object.
	UnitOutage    UnitState = "outage"    // A webhook could not be reached, which is no violation.
	UnitFailed    UnitState = "failed"    // It failed for another reason.
	UnitSuspended UnitState = "suspended" // Somebody paused it.
	UnitWaiting   UnitState = "waiting"   // A unit that it depends on is not ready.
	UnitDeleted   UnitState = "deleted"
)

// UnitEvent is a unit's state. It is sent when the state, a revision or the
// denials change, when a replica becomes the leader, and hourly.
type UnitEvent struct {
	Unit   Unit      `json:"unit"`
	State  UnitState `json:"state"`
	Reason string    `json:"reason,omitempty"` // The reconciler's one-word reason, or the webhook that is down.
	// DependsOn names, as [Unit.String] does, the units that a waiting one depends on.
	DependsOn []string `json:"dependsOn,omitempty"`
	// Denials need not be all there are: a Kustomization reports one at a time, and not always the same.
	Denials []UnitDenial `json:"denials,omitempty"`
	// Applied and HeldBack list what the status shows of the refused attempt. Neither need be complete.
	Applied  []bundles.ObjectRef `json:"applied,omitempty"`
	HeldBack []bundles.ObjectRef `json:"heldBack,omitempty"`
	// Effect says in a sentence or two what this reconciler does with the rest of a refused change.
	Effect string `json:"effect,omitempty"`
	// Gone lists objects that the refused unit had applied, and that the cluster no longer has.
	Gone []bundles.ObjectRef `json:"gone,omitempty"`
	// GateOff says, of a healthy unit, that Remit's webhook was switched off or missing at the time.
	GateOff bool `json:"gateOff,omitempty"`
}

// The admission gates whose denials an agent recognises.
const (
	DeniedByRemit           = "remit"
	DeniedByGatekeeper      = "gatekeeper"
	DeniedByKyverno         = "kyverno"
	DeniedByAdmissionPolicy = "validating-admission-policy"
	DeniedByPodSecurity     = "pod-security"
	DeniedByWebhook         = "webhook" // Any other; the rule is the webhook's name.
)

// UnitDenial is one refused object in a unit's status.
type UnitDenial struct {
	// DenialID is that of the [AdmissionEvent]. For another gate it is derived in the same way.
	DenialID string `json:"denialId"`
	DeniedBy string `json:"deniedBy"`
	// Object lacks an APIVersion where the reconciler gives none, and is zero if the message names no object.
	Object     bundles.ObjectRef `json:"object"`
	Violations []Violation       `json:"violations"`
	// Deletion says that the reconciler was trying to delete the object.
	Deletion bool `json:"deletion,omitempty"`
}

// PodRefusal is another gate's refusal of the Pods that a workload makes. Its Object is the workload.
type PodRefusal struct {
	UnitDenial
	Admitted PodsAdmitted `json:"admitted,omitzero"`
}

// PodsAdmitted says which of a workload's Pod templates got past a gate. It is zero if that is not known.
type PodsAdmitted struct {
	// Template is when the newest template that has Pods was rolled out.
	Template time.Time `json:"template,omitzero"`
	// Never says that its Pods have been refused since the workload was created.
	Never bool `json:"never,omitempty"`
}

// AuditEvent is one page of an audit. Objects that are clean are not listed.
//
// An audit shows that a workload is clean or gone only if every page from 0 to
// the one with the Summary has arrived, the summary says Complete, the audit
// started after the violation was last seen, and no result [AuditResult.Holds] it.
type AuditEvent struct {
	Run     string        `json:"run"` // The same on every page.
	Started time.Time     `json:"started"`
	Page    int           `json:"page"`
	Results []AuditResult `json:"results,omitempty"`
	Summary *AuditSummary `json:"summary,omitempty"` // On the last page.
}

// AuditResult is all that an audit found in one workload and what it owns, or in one other object.
type AuditResult struct {
	Workload   bundles.ObjectRef `json:"workload"`
	Unit       *Unit             `json:"unit,omitempty"`
	Violations []Violation       `json:"violations,omitempty"`
	Exempted   []string          `json:"exempted,omitempty"`  // Rules that it breaks under an exemption.
	Undecided  []string          `json:"undecided,omitempty"` // Rules that failed, or whose grace period is not over.
	// Exemptions holds, for each rule in Exempted, the exemption that lifts it.
	Exemptions []ExemptionInUse `json:"exemptions,omitempty"`
	// Marked is as in an [AdmissionEvent].
	Marked bool `json:"marked,omitempty"`
	// Refused holds what other gates say to the workload's Pods.
	Refused []PodRefusal `json:"refused,omitempty"`
}

// Holds reports whether this result keeps open a violation of rule by workload.
// A Namespace's result does so for everything in it, because a rule may be
// enforced on Pods and audited on their Namespace.
func (r AuditResult) Holds(rule string, workload bundles.ObjectRef) bool {
	same := r.Workload.Kind == workload.Kind && r.Workload.Namespace == workload.Namespace && r.Workload.Name == workload.Name
	around := r.Workload.Kind == "Namespace" && r.Workload.Name == workload.Namespace
	broken := slices.ContainsFunc(r.Violations, func(v Violation) bool { return v.Rule == rule })
	return (same || around) && (broken || slices.Contains(r.Undecided, rule))
}

// AuditSummary closes an audit.
type AuditSummary struct {
	// Complete says that every kind that a rule matches was read to the end and every result was sent.
	Complete bool     `json:"complete"`
	Problems []string `json:"problems,omitempty"` // Why it is not complete.
	Objects  int      `json:"objects"`
	Rules    []string `json:"rules"` // The rules that ran. One that is missing was removed or switched off.
}
