package archive

// Contents is what a bundle holds apart from its manifest and signature.
type Contents struct {
	// Gate is "cluster" or "forge", and becomes the signature's scope.
	Gate string
	// Roots are the manifest's roots, such as "remit/cluster".
	Roots []string
	// Files maps slash paths, without a leading slash, to Rego modules and data.json files.
	Files map[string][]byte
	// RegoV0 lists the modules among Files that are written in Rego v0.
	RegoV0 []string
}
