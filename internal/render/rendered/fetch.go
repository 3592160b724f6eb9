package rendered

// Fetch says why a remote source was not fetched. It is zero for anything else.
type Fetch struct {
	// URL is what was asked for, with no credential.
	URL  string
	Host string
	// Setting is the list in remit.yaml that would allow URL, if the policy does not.
	Setting string
	// Failure says why a URL that the policy allows could not be fetched.
	Failure string
	// Path is what a unit wants from a repository or an artifact.
	Path string
}

// Followed is a ref that was rendered as it is now, and that may hold something else later.
type Followed struct {
	// Gap stands for what is pushed there later.
	Gap
	// Packed says that it is an artifact which CI packs from the repository being rendered.
	Packed bool
}
