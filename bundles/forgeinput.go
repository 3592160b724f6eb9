package bundles

// ForgeInput is what forge rules see. It keeps what the forge and git assert
// apart from what the author claims. People are lower-case logins.
type ForgeInput struct {
	PR      PullRequest    `json:"pr"`
	Changes []Change       `json:"changes"`
	Objects []ObjectChange `json:"objects"`
	Claimed Claimed        `json:"claimed"`
}

// PullRequest holds the people behind a change, as the forge asserts them.
type PullRequest struct {
	Author  string   `json:"author"`
	Pushers []string `json:"pushers"`
	// Approvals holds only those that count.
	Approvals []string `json:"approvals"`
	// Teams lists, for each team, those of the people above who are in it.
	Teams map[string][]string `json:"teams"`
}

// Change is one changed file.
type Change struct {
	Path    string   `json:"path"`
	OldPath string   `json:"old_path"`
	Status  string   `json:"status"`
	Owners  []string `json:"owners"`
}

// ObjectChange is one rendered object that changed. Before or After is nil when it is absent.
type ObjectChange struct {
	Before  Object `json:"before"`
	After   Object `json:"after"`
	Cluster string `json:"cluster"`
	File    string `json:"file"`
	Line    int    `json:"line"`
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
