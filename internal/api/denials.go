package api

import (
	"slices"
	"time"

	"github.com/remit/remit/bundles"
)

// Denial is the record of one object's violations that have one cause, however
// many retries, replicas and clusters reported them.
//
// Its text comes from clusters and repositories, and is untrusted. Its URLs are
// made from the server's configuration.
type Denial struct {
	ID       string            `json:"id"`
	State    DenialState       `json:"state"`
	Severity Severity          `json:"severity"`
	DeniedBy string            `json:"deniedBy"` // One of the DeniedBy constants.
	Object   bundles.ObjectRef `json:"object"`   // The workload in git, if one of its Pods was refused.

	Violations  []LocatedViolation `json:"violations"`
	Sightings   []Sighting         `json:"sightings"`
	Attribution Attribution        `json:"attribution"`
	// OtherClusters counts the clusters whose sightings are left out, as they are from a message about a large fleet.
	OtherClusters int `json:"otherClusters,omitempty"`
	// Teams is empty if no route matched, and the fallback channels were told.
	Teams []string `json:"teams,omitempty"`
	// Channels are those that have been, or are about to be, told.
	Channels   []string    `json:"channels,omitempty"`
	Resolution *Resolution `json:"resolution,omitempty"`
	// Proposal is set only where the routing file has the server propose fixes.
	Proposal *Proposal `json:"proposal,omitempty"`
	// Tightened lists the rules that have gone from warning to denying since the record was opened.
	Tightened []Tightening `json:"tightened,omitempty"`

	Opened   time.Time `json:"opened"`
	LastSeen time.Time `json:"lastSeen"`
	// Notified is when the first comment, status or message was delivered.
	Notified time.Time `json:"notified,omitzero"`

	// Timeline is oldest first. Lists leave it out, and Undelivered too.
	Timeline    []TimelineEntry `json:"timeline,omitempty"`
	Undelivered []Delivery      `json:"undelivered,omitempty"`
}

// MaxTimeline keeps a record that flaps for months from growing without end.
const MaxTimeline = 200

// Note adds an entry to the timeline, in its place by time. The oldest entries always stay.
func (d *Denial) Note(at time.Time, kind TimelineKind, cluster, text string) {
	entry := TimelineEntry{Time: at, Kind: kind, Cluster: cluster, Text: text}
	if slices.ContainsFunc(d.Timeline, func(e TimelineEntry) bool {
		return e.Time.Equal(at) && e.Kind == kind && e.Cluster == cluster && e.Text == text
	}) {
		return
	}
	d.Timeline = TrimTimeline(append(d.Timeline, entry))
}

// TrimTimeline sorts entries by time, in place, and drops from their middle those beyond [MaxTimeline].
func TrimTimeline(entries []TimelineEntry) []TimelineEntry {
	slices.SortStableFunc(entries, func(a, b TimelineEntry) int { return a.Time.Compare(b.Time) })
	if extra := len(entries) - MaxTimeline; extra > 0 {
		return slices.Delete(entries, MaxTimeline/2, MaxTimeline/2+extra)
	}
	return entries
}

// TeamLabels gives the teams, or [NoTeam] if there is none.
func (d Denial) TeamLabels() []string {
	if len(d.Teams) == 0 {
		return []string{NoTeam}
	}
	return d.Teams
}

// Rules lists the rules that are broken, sorted.
func (d Denial) Rules() []string {
	return distinct(d.Violations, func(v LocatedViolation) string { return v.Rule })
}

// Clusters lists the clusters that reported it, sorted.
func (d Denial) Clusters() []string {
	return distinct(d.Sightings, func(s Sighting) string { return s.Cluster })
}

func distinct[T any](items []T, name func(T) string) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = name(item)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// DenialState says whether there is evidence that a denial is over.
type DenialState string

// The states of a [Denial].
const (
	DenialOpen     DenialState = "open"
	DenialResolved DenialState = "resolved"
)

// Severity says whether anything was refused.
type Severity string

// SeverityWarning covers warnings at admission and audit findings.
const (
	SeverityRefused Severity = "refused"
	SeverityWarning Severity = "warning"
)

// LocatedViolation is a violation and, if the object was found in git, the line that set the field.
type LocatedViolation struct {
	Violation
	Location *Location `json:"location,omitempty"`
}

// Location is a line of a repository, at the commit that the cluster had or tried to apply.
type Location struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Commit string `json:"commit"`
	URL    string `json:"url,omitempty"`
	// Lines surround Line, within its YAML document. A Secret has none.
	Lines []SourceLine `json:"lines,omitempty"`
}

// SourceLine is one line of a file.
type SourceLine struct {
	Number int    `json:"number"`
	Text   string `json:"text"`
}

// SightingKind says how a cluster met a violation, and so which evidence ends it.
type SightingKind string

// The reconciler's status ends a SightingApply, and a complete audit ends the others.
const (
	SightingApply      SightingKind = "apply"      // A reconciler's write was refused.
	SightingController SightingKind = "controller" // What a workload makes, such as a Pod, was refused.
	SightingDirect     SightingKind = "direct"     // A person's or service's own write was refused.
	SightingStored     SightingKind = "stored"     // The cluster accepted the object, with a warning or an audit finding.
)

// Sighting is what one cluster has reported of a denial, in one way.
type Sighting struct {
	Cluster    string       `json:"cluster"`
	Kind       SightingKind `json:"kind"`
	DenialID   string       `json:"denialId,omitempty"` // As in the text of the refusal.
	Violations []Violation  `json:"violations"`
	Requester  Requester    `json:"requester,omitzero"`
	Unit       *Unit        `json:"unit,omitempty"`
	Policy     ActivePolicy `json:"policy,omitzero"`
	// Marked is as in an [AdmissionEvent].
	Marked bool `json:"marked,omitempty"`
	// Hub is the cluster in which Unit lives, if the unit applies to another one.
	Hub string `json:"hub,omitempty"`
	// Deletion says that the refused write was the object's deletion.
	Deletion bool `json:"deletion,omitempty"`
	// Admitted is set where another gate refuses a workload's Pods.
	Admitted PodsAdmitted `json:"admitted,omitzero"`

	// UnitState is the last that the unit reported. The next four are from its last refusal.
	UnitState UnitState           `json:"unitState,omitempty"`
	Effect    string              `json:"effect,omitempty"`
	Applied   []bundles.ObjectRef `json:"applied,omitempty"`
	HeldBack  []bundles.ObjectRef `json:"heldBack,omitempty"`
	Gone      []bundles.ObjectRef `json:"gone,omitempty"`
	// Unenforced is set once the refused object has been applied after all, with its violation. The sighting stays open.
	Unenforced *Unenforced `json:"unenforced,omitempty"`
	// Audited says that an audit has found it too.
	Audited bool `json:"audited,omitempty"`
	// Unconfirmed says that the cluster's last audit did not find it again, and could not show that it is over either.
	Unconfirmed bool `json:"unconfirmed,omitempty"`

	// WaitingFor is set once git no longer has the violation, while other refusals keep the unit from applying that.
	WaitingFor []Blocker `json:"waitingFor,omitempty"`

	FirstSeen time.Time `json:"firstSeen"`
	LastSeen  time.Time `json:"lastSeen"`
	// Ended is nil until there is evidence that it is over.
	Ended *Evidence `json:"ended,omitempty"`
}

// Recurs reports whether the cluster's audits keep finding it, so that it was last seen by the last of them.
func (s Sighting) Recurs() bool {
	return s.Audited && !s.Unconfirmed && s.Ended == nil && s.Kind != SightingApply
}

// Evidence is the report that ended a [Sighting].
type Evidence struct {
	Time time.Time `json:"time"`
	// Outcome is as far as the report shows it. The [Resolution] also draws on git.
	Outcome Outcome      `json:"outcome"`
	Unit    *Unit        `json:"unit,omitempty"`
	Policy  ActivePolicy `json:"policy,omitzero"`
	// Audited says that the report is a complete audit, which looked at the live object.
	Audited bool `json:"audited,omitempty"`
	// GateOff says that the unit applied everything while Remit's webhook was off.
	GateOff bool `json:"gateOff,omitempty"`
}

// Unenforced says when a refused object was applied without being corrected.
type Unenforced struct {
	Time time.Time `json:"time"`
	// GateOff says that the agent saw its webhook switched off. Without it, nobody knows how the object got in.
	GateOff     bool   `json:"gateOff,omitempty"`
	Explanation string `json:"explanation"`
}

// Cause is why a denial came about.
type Cause string

// Only CausePullRequest and CauseDirectPush blame a commit.
const (
	CausePending     Cause = "pending" // The search has not finished.
	CausePullRequest Cause = "pull-request"
	CauseDirectPush  Cause = "direct-push"
	CausePolicy      Cause = "policy-change"
	CauseBypass      Cause = "bypassed-git"
	CauseUnknown     Cause = "unknown"
)

// Attribution is what the search for a cause found.
type Attribution struct {
	Cause Cause `json:"cause"`
	// Explanation says in a sentence or two how the cause is known, or why it is not.
	Explanation string `json:"explanation,omitempty"`
	// Repository is the one that describes the object, named as host/owner/name.
	Repository string  `json:"repository,omitempty"`
	Branch     string  `json:"branch,omitempty"`
	Commit     *Commit `json:"commit,omitempty"`
	// Pin is set if the cluster does not follow Branch itself. Its kind is never PinRevision.
	Pin Pin `json:"pin,omitzero"`
	// Rewritten says that a force push has taken the commit at fault off Branch.
	Rewritten bool `json:"rewritten,omitempty"`
	// Removed says that the object has left git, and that the cause is what removed it.
	Removed bool `json:"removed,omitempty"`
	// Revert is the command that undoes Commit.
	Revert string `json:"revert,omitempty"`
	// Suspects are the commits that the search could not tell apart. None of them is blamed.
	Suspects []Commit `json:"suspects,omitempty"`
	// Release is the policy release from which the object has been refused, under CausePolicy.
	Release *ActivePolicy `json:"release,omitempty"`
	// Writer is the username that the API server authenticated, under CauseBypass.
	Writer string `json:"writer,omitempty"`
	// Owners are those that CODEOWNERS gives for the offending files.
	Owners []string `json:"owners,omitempty"`
}

// Commit is a commit of a GitOps repository, and how it reached its branch.
type Commit struct {
	ID      string `json:"id"`
	URL     string `json:"url,omitempty"`
	Subject string `json:"subject,omitempty"`
	// ClaimedAuthor is the commit's author field, which anybody can set to anything.
	ClaimedAuthor string `json:"claimedAuthor,omitempty"`
	// Pusher is the account that the forge saw push a commit which has no Pull.
	Pusher string       `json:"pusher,omitempty"`
	Pull   *PullRequest `json:"pull,omitempty"`
}

// PullRequest is a merged pull request. Its people are logins that the forge asserts.
type PullRequest struct {
	Number    int       `json:"number"`
	URL       string    `json:"url"`
	Title     string    `json:"title"`
	Author    string    `json:"author,omitempty"` // Empty for a deleted account.
	Approvers []string  `json:"approvers,omitempty"`
	Merged    time.Time `json:"merged"`
}

// Outcome is how a denial ended.
type Outcome string

// The outcomes of a [Resolution].
const (
	OutcomeFixed       Outcome = "fixed" // A commit corrected the object or removed it.
	OutcomeExempted    Outcome = "exempted"
	OutcomeRelaxed     Outcome = "policy-relaxed"
	OutcomeUnitDeleted Outcome = "unit-deleted"
	OutcomeCleared     Outcome = "cleared" // It is over, and no commit or release is known to have ended it.
	// OutcomeUnenforced resolves nothing: the object was applied with its violation, and the denial stays open.
	OutcomeUnenforced Outcome = "applied-unenforced"
)

// Resolution says how and when a denial ended.
type Resolution struct {
	Outcome     Outcome       `json:"outcome"`
	Time        time.Time     `json:"time"`
	Explanation string        `json:"explanation"`
	Commit      *Commit       `json:"commit,omitempty"`  // Under OutcomeFixed.
	Release     *ActivePolicy `json:"release,omitempty"` // Under OutcomeExempted and OutcomeRelaxed.
}

// TimelineKind sorts the entries of a timeline.
type TimelineKind string

// The kinds of [TimelineEntry].
const (
	TimelineSeen       TimelineKind = "seen"
	TimelineUnit       TimelineKind = "unit" // The unit changed state, without ending the denial.
	TimelineAttributed TimelineKind = "attributed"
	TimelineNotified   TimelineKind = "notified"
	TimelineTightened  TimelineKind = "tightened" // A rule went from warning to denying.
	TimelineWaiting    TimelineKind = "waiting"   // It is fixed in git, and waits for another refusal.
	TimelineEnded      TimelineKind = "ended"     // In one cluster.
	TimelineResolved   TimelineKind = "resolved"
)

// TimelineEntry is one step in a denial's life.
type TimelineEntry struct {
	Time    time.Time    `json:"time"`
	Kind    TimelineKind `json:"kind"`
	Cluster string       `json:"cluster,omitempty"`
	Text    string       `json:"text"`
}

// Delivery is a comment, status or message that is still in the outbox.
type Delivery struct {
	ID       string    `json:"id"`
	Target   string    `json:"target"` // In words, such as "channel shop-alerts".
	Attempts int       `json:"attempts"`
	Next     time.Time `json:"next"`
	Error    string    `json:"error,omitempty"` // Of the last attempt.
	// SetAside is when it became a [DeadLetter]. There is then no next attempt.
	SetAside time.Time `json:"setAside,omitzero"`
}

// Notification is the body that a generic webhook is sent.
type Notification struct {
	// ID is the same for every attempt to deliver it.
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	Text string    `json:"text"` // As a Slack-compatible channel gets it.
	// Denials holds the first hundred of Total, as they stood at Time.
	Denials []Denial `json:"denials"`
	Total   int      `json:"total"`
	// Expiries holds the first hundred objects in a message about exemptions, which has no denials.
	Expiries []Expiry `json:"expiries,omitempty"`
	// Test marks the message of remit routing test.
	Test bool `json:"test,omitempty"`
}
