package bundles

// ForgeInput is what forge rules see. It keeps what the forge and git assert
// apart from what the author claims. People are lower-case logins.
type ForgeInput struct {
	PR      PullRequest    `json:"pr"`
	Changes []Change       `json:"changes"`
	Objects []ObjectChange `json:"objects"`
	// Namespaces describes those that hold or held a changed object, by cluster and then by name.
	Namespaces map[string]map[string]Namespace `json:"namespaces,omitempty"`
	// UnknownSources lists what the change does to objects that could not be rendered or judged.
	UnknownSources []UnknownSource `json:"unknown_sources,omitempty"`
	Claimed        Claimed         `json:"claimed"`
	// Unknown lists what PR should say and does not. Rules do not see it: one
	// that looks at such a fact is reported in [Verdict.Unchecked].
	Unknown []Fact `json:"unknown,omitempty"`
}

// PullRequest holds the people behind a change, as the forge asserts them.
type PullRequest struct {
	Author  string   `json:"author"`
	Pushers []string `json:"pushers"`
	// Approvals holds only those that count.
	Approvals []string `json:"approvals"`
	// Teams lists, for each team, those of the people above who are in it.
	Teams map[string][]string `json:"teams"`
	// Target is the branch that the change is for. Empty means that it is not known.
	Target string `json:"target,omitempty"`
}

// Change is one changed file.
type Change struct {
	Path    string `json:"path"`
	OldPath string `json:"old_path"`
	Status  string `json:"status"`
	// Owners are those of both paths: logins, and teams as "org/team".
	Owners []string `json:"owners"`
	// OwnerGroups says how many of which owners must approve.
	OwnerGroups []OwnerGroup `json:"owner_groups,omitempty"`
	// Coverage is "judged" if the file goes into rendered objects, "unknown" if it
	// goes into something that could not be rendered, and "unused" if nothing reads it.
	Coverage string `json:"coverage,omitempty"`
}

// OwnerGroup is a set of owners who answer for a path together. A rename has
// a group for each path, and on GitLab a path has one for each section.
type OwnerGroup struct {
	Path     string   `json:"path"`
	Section  string   `json:"section"`
	Owners   []string `json:"owners"`
	Required int      `json:"required"`
}

// Namespace is what a change leaves of a namespace.
type Namespace struct {
	// Deleted says that the Namespace goes, and everything in it.
	Deleted bool `json:"deleted"`
	// Created says that the change adds the Namespace, by a manifest or by having a reconciler create it.
	Created bool `json:"created,omitempty"`
	// Policies are its NetworkPolicies, CiliumNetworkPolicies, ResourceQuotas and
	// LimitRanges, and every CiliumClusterwideNetworkPolicy, changed or not.
	Policies []Object `json:"policies,omitempty"`
	// Incomplete says that a source which was not rendered may hold more of its objects.
	Incomplete bool `json:"incomplete,omitempty"`
	// PodLabels are the distinct sets of labels of its Pods and pod templates.
	PodLabels []map[string]string `json:"pod_labels,omitempty"`
}

// ObjectChange is one rendered object that changed. Before or After is nil when it is absent.
type ObjectChange struct {
	Before  Object `json:"before"`
	After   Object `json:"after"`
	Cluster string `json:"cluster"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	// OwnerGroups are those of the file that defined the object before the change.
	OwnerGroups []OwnerGroup `json:"owner_groups,omitempty"`
	// Roles holds, for a RoleBinding or ClusterRoleBinding, the rendered definitions of the role that After refers to.
	Roles []Object `json:"roles,omitempty"`
	// Unresolved lists the paths in After that were changed to a value which is not in the repository.
	Unresolved [][]string `json:"unresolved,omitempty"`
	// Removal says what becomes of an object whose After is nil. It is also set for one that is
	// deleted and made anew: to [RemovalPruned] if its unit was renamed, and to [RemovalReplaced] under force.
	Removal Removal `json:"removal,omitempty"`
}

// Removal is what a reconciler does with a live object that has left the repository.
type Removal string

// An object is unmanaged if no unit in the repository applies it, so that nothing says whether
// it is pruned. Its removal is unknown if a source that was not rendered may still hold it.
// It is replaced if an immutable field changes and its reconciler is told to force that.
const (
	RemovalPruned     Removal = "pruned"
	RemovalLeftBehind Removal = "left-behind"
	RemovalUnmanaged  Removal = "unmanaged"
	RemovalUnknown    Removal = "unknown"
	RemovalReplaced   Removal = "replaced"
)

// UnknownSource is a change whose effect could not be worked out, such as new values for a chart that was not fetched.
type UnknownSource struct {
	// Source is the name by which remit.yaml can accept it unseen.
	Source string `json:"source"`
	// Status is "added", "modified" or "deleted".
	Status string `json:"status"`
	// What says what was not checked, and Hint how it could be.
	What string `json:"what"`
	Hint string `json:"hint,omitempty"`
	// Object is the unit that asks for the source, or the object that Rule could not judge.
	Object ObjectRef `json:"object,omitzero"`
	// Rule is set if a cluster rule depends on something unknown.
	Rule    string `json:"rule,omitempty"`
	Cluster string `json:"cluster"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	// Hides lists the objects that were rendered before the change, and are now out of sight.
	Hides []ObjectRef `json:"hides,omitempty"`
}

// Claimed is what the author typed. It proves nothing.
type Claimed struct {
	Title         string              `json:"title"`
	Body          string              `json:"body"`
	Labels        []string            `json:"labels"`
	CommitAuthors []CommitAuthor      `json:"commit_authors"`
	Trailers      map[string][]string `json:"trailers"`
}

// CommitAuthor is a commit's author field.
type CommitAuthor struct {
	Name  string `json:"name"`
	Email string `json:"email"`
}
