package engine

import (
	"math/rand/v2"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/readset"
)

var fewKeys = []string{"a", "b", "0", "1"}

func randomTree(r *rand.Rand, depth int) *readset.Tree {
	switch choice := r.IntN(6); {
	case choice == 0:
		return whole
	case depth == 0:
		return &readset.Tree{}
	case choice == 1:
		return &readset.Tree{Any: randomTree(r, depth-1)}
	}
	named := &readset.Tree{Keys: map[string]*readset.Tree{fewKeys[r.IntN(len(fewKeys))]: randomTree(r, depth-1)}}
	return readset.Union(named, randomTree(r, depth-1))
}

func randomValue(r *rand.Rand, depth int) any {
	switch choice := r.IntN(3); {
	case depth == 0 || choice == 0:
		return []any{nil, true, "1", int64(1)}[r.IntN(4)]
	case choice == 1:
		return []any{randomValue(r, depth-1), randomValue(r, depth-1)}[:r.IntN(3)]
	}
	return map[string]any{fewKeys[r.IntN(len(fewKeys))]: randomValue(r, depth-1), fewKeys[r.IntN(len(fewKeys))]: randomValue(r, depth-1)}
}

func TestInputsWithOneCacheKeyLookTheSameToARule(t *testing.T) {
	r, shared := rand.New(rand.NewPCG(1, 2)), 0
	for range 200 {
		tree := randomTree(r, 3)
		reads, seen := newShape(tree, map[*readset.Tree]*shape{}), map[string]*ast.Term{}
		for range 200 {
			value := randomValue(r, 3)
			term, err := convert(value, tree)
			if err != nil {
				t.Fatal(err)
			}
			key := string(appendValue(nil, value, reads))
			if earlier := seen[key]; earlier != nil {
				if shared++; !earlier.Equal(term) {
					t.Fatalf("with the read set %s, %v and %v have one key", tree, earlier, term)
				}
			}
			seen[key] = term
		}
	}
	if shared < 1000 {
		t.Errorf("only %d inputs shared a key", shared)
	}
}
