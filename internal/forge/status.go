package forge

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// StatusName is the commit status that the default branch's protection should require.
const StatusName = "remit"

// StatusNames gives the names under which a verdict for a target branch is posted.
// A status belongs to a commit and not to a pull request, so the name says which branch
// it was judged for. Otherwise a pass for a harmless branch would open a protected one.
func StatusNames(target string, isDefault bool) []string {
	const maxName = 255 // GitHub and GitLab take no more.
	name := StatusName + "/" + target
	if len(name) > maxName {
		digest := fmt.Sprintf("~%x", sha256.Sum256([]byte(target)))
		name = strings.ToValidUTF8(name[:maxName-len(digest)], "") + digest
	}
	if isDefault {
		return []string{StatusName, name}
	}
	return []string{name}
}
