package attribute

import "testing"

func TestNoLinesAreShownFromADocumentThatMayHoldASecret(t *testing.T) {
	const generator = "secretGenerator: [{name: a, literals: [password=hunter22]}]\n"
	if lines := surrounding([]byte("namespace: shop\n"+generator), 1); lines != nil {
		t.Errorf("got %v", lines)
	}
	if lines := surrounding([]byte("namespace: shop\n---\n"+generator), 1); len(lines) != 1 {
		t.Errorf("beside another document, got %v", lines)
	}
}
