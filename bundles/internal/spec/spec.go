// Package spec is the part of a bundle that is not Rego: its rules' METADATA
// and what remit.yaml says about them.
//
// A [Spec] travels as data.remit.GATE_config, under the signature. The Go
// evaluator and the entry point for stock OPA both read it, so its JSON form
// belongs to the bundle format: add fields, and never rename one.
package spec

import "slices"

// The two gates.
const (
	Cluster = "cluster"
	Forge   = "forge"
)

// Enforcements, from strongest to weakest.
const (
	Deny  = "deny"
	Warn  = "warn"
	Audit = "audit"
	Off   = "off"
)

// Enforcements lists them from strongest to weakest.
var Enforcements = []string{Deny, Warn, Audit, Off}

// Stronger reports whether enforcement a is stronger than b.
func Stronger(a, b string) bool {
	return slices.Index(Enforcements, a) < slices.Index(Enforcements, b)
}

// File is where a gate's Spec lies in its bundle.
func File(gate string) string { return "remit/" + gate + "_config/data.json" }

// Spec describes one gate's bundle.
type Spec struct {
	Rules []Rule `json:"rules"`
	// Expansions hold for the Gatekeeper Constraints among the rules.
	Expansions []Expansion `json:"expansions,omitempty"`
	Settings
}

// Settings is what remit.yaml says beyond single rules.
type Settings struct {
	Clusters   []ClusterDef `json:"clusters,omitempty"`
	Exemptions []Exemption  `json:"exemptions,omitempty"`
	// Workloads are further kinds whose pod templates the Pod rules judge.
	Workloads []Workload `json:"workloads,omitempty"`
	// Excluded lists the policy's files that remit.yaml left out.
	Excluded []string `json:"excluded,omitempty"`
	// IdentityKeys are further labels and annotations that the lint treats as claims.
	IdentityKeys []string `json:"identityKeys,omitempty"`
	// AcceptedKeys are those that a cluster rule may trust all the same.
	AcceptedKeys []AcceptedKey `json:"acceptedKeys,omitempty"`
	Render       Render        `json:"render,omitzero"`
	Unknown      Unknown       `json:"unknown,omitzero"`
	// MeantEmpty says that the bundle has no rules on purpose, so it may replace one that has some.
	MeantEmpty bool `json:"meantEmpty,omitempty"`
}

// AcceptedKey is a label or annotation with which an object may opt out of a cluster rule.
type AcceptedKey struct {
	// Key is the whole key, with its prefix.
	Key string `json:"key"`
	// Reason is shown by remit rules.
	Reason string `json:"reason"`
}

// Accepts reports whether a key is among the accepted ones.
func Accepts(accepted []AcceptedKey, key string) bool {
	return slices.ContainsFunc(accepted, func(a AcceptedKey) bool { return a.Key == key })
}

// ClusterDef is a cluster that remit.yaml names.
type ClusterDef struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	// Roots are the folders of the GitOps repository that its reconciler starts from.
	Roots []string `json:"roots,omitempty"`
	// KubeVersion and APIVersions are what its charts are told, over those of [Render].
	KubeVersion string   `json:"kubeVersion,omitempty"`
	APIVersions []string `json:"apiVersions,omitempty"`
	// Server and Annotations are those under which it is registered with Argo CD.
	Server      string            `json:"server,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Render says what rendering a GitOps repository may fetch.
type Render struct {
	// ChartRepositories are URL prefixes of Helm repositories and OCI registries.
	ChartRepositories []string `json:"chartRepositories,omitempty"`
	// Bases are URL prefixes of remote kustomize bases.
	Bases []string `json:"bases,omitempty"`
	// Repositories are URLs that mean the repository being rendered.
	Repositories []string `json:"repositories,omitempty"`
	// Sources are URL prefixes of the git repositories and OCI artifacts that Flux and Argo CD are followed into.
	// For the repository being rendered, that means its other branches, tags and commits.
	Sources []string `json:"sources,omitempty"`
	// Artifacts are those that CI packs from the repository being rendered.
	Artifacts []Artifact `json:"artifacts,omitempty"`
	// Mirrors maps a URL prefix to the one that is contacted in its place.
	Mirrors map[string]string `json:"mirrors,omitempty"`
	// KubeVersion is the version of Kubernetes that charts are told.
	KubeVersion string `json:"kubeVersion,omitempty"`
	// APIVersions are the APIs that every cluster serves beside the built-in ones and those of its rendered CRDs.
	APIVersions []string `json:"apiVersions,omitempty"`
	// Strict turns anything that could not be checked into a failure.
	Strict bool `json:"strict,omitempty"`
}

// Artifact is an OCI artifact or a bucket that holds a folder of the repository being rendered.
type Artifact struct {
	URL string `json:"url"`
	// Path is the folder. Empty means the top.
	Path string `json:"path,omitempty"`
}

// Cluster returns the cluster of that name, or nil if remit.yaml does not list it.
func (s *Settings) Cluster(name string) *ClusterDef {
	for i := range s.Clusters {
		if s.Clusters[i].Name == name {
			return &s.Clusters[i]
		}
	}
	return nil
}

// Parameters is the value of input.parameters.
type Parameters = map[string]any

// Rule is one Remit rule or one Gatekeeper Constraint.
type Rule struct {
	ID          string `json:"id"`
	Title       string `json:"title"`
	Description string `json:"description,omitempty"`
	Fix         string `json:"fix"`
	File        string `json:"file"`
	// Package is the Rego package that defines violation, such as data.remit.cluster.x.
	Package string `json:"package"`
	// Digest changes when the Rego that the rule reaches, or its parameters, do.
	Digest string `json:"digest"`
	// ReadsInventory is set if the rule's Rego mentions data.inventory.
	ReadsInventory bool `json:"readsInventory,omitempty"`

	Enforcement string     `json:"enforcement"`
	Parameters  Parameters `json:"parameters"`
	// Defaults are the parameters before remit.yaml is applied.
	Defaults  Parameters `json:"defaults"`
	Scope     Selector   `json:"scope"`
	Overrides []Override `json:"overrides,omitempty"`
	Records   []Record   `json:"records,omitempty"`

	// Kinds are as the author wrote them. The stages hold them resolved.
	Kinds     []string `json:"kinds,omitempty"`
	Check     Stage    `json:"check,omitzero"`
	Admission Stage    `json:"admission,omitzero"`
	Audit     Stage    `json:"audit,omitzero"`

	AllowExisting         bool  `json:"allowExisting,omitempty"`
	WarnInOlderNamespaces bool  `json:"warnInOlderNamespaces,omitempty"`
	AuditGraceSeconds     int64 `json:"auditGraceSeconds,omitempty"`

	// Conftest is set for a rule that gathers the results of a conftest package.
	Conftest bool `json:"conftest,omitempty"`
	// Template and Match are set for a Gatekeeper Constraint.
	Template string `json:"template,omitempty"`
	Match    *Match `json:"match,omitempty"`
}

// Stage says what a cluster rule judges at one moment in an object's life.
type Stage struct {
	Kinds []Kind `json:"kinds"`
	// Workloads makes the rule judge pod templates as Pods.
	Workloads  bool     `json:"workloads"`
	Operations []string `json:"operations"`
	// Enforcement replaces the rule's own, for a Constraint with scoped actions.
	Enforcement string `json:"enforcement,omitempty"`
	// ExcludedNamespaces are those that Gatekeeper's Config keeps from a Constraint.
	ExcludedNamespaces []string `json:"excludedNamespaces,omitempty"`
}

// Override changes a rule's enforcement or parameters in some places.
type Override struct {
	Selector
	Enforcement string     `json:"enforcement,omitempty"`
	Parameters  Parameters `json:"parameters,omitempty"`
}

// Record is a label or annotation that a cluster rule may trust, because a
// forge rule guards changes to it.
type Record struct {
	Key       string `json:"key"`
	GuardedBy string `json:"guardedBy"`
}
