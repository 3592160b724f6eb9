package fix

import (
	"strings"
	"testing"
)

func TestADiffMasksFoldedAndPatchedSecrets(t *testing.T) {
	for _, file := range []string{
		"kind: Secret\nstringData:\n  password: >\n    hunter22\n    and more\n",
		"patches:\n  - patch: |\n      kind: Secret\n      stringData: {password: hunter22}\n",
	} {
		secrets := secretsIn([]byte(file))
		for line := range strings.Lines(file) {
			if shown := secrets.Scrub(strings.TrimRight(line, "\n")); strings.Contains(shown, "hunter22") {
				t.Errorf("a diff would show %q", shown)
			}
		}
	}
}
