package render

import (
	"slices"
	"strings"

	"github.com/remit/remit/internal/render/flux"
	"github.com/remit/remit/internal/render/unit"
)

type placedKey struct {
	cluster string
	unit.Key
}

// index holds the objects that units refer to: sources, ConfigMaps and Secrets.
type index struct {
	// found is what this pass has applied so far, and known what the pass before applied in all.
	found, known map[placedKey][]*Object
	answers      map[placedKey][]*Object
	files        *inventory
}

func newIndex(before *index, files *inventory) *index {
	x := &index{found: map[placedKey][]*Object{}, answers: map[placedKey][]*Object{}, files: files}
	if before != nil {
		x.known = before.found
	}
	return x
}

func (x *index) add(cluster string, o *Object) {
	for _, key := range flux.Provides(o.Value) {
		x.found[placedKey{cluster, key}] = append(x.found[placedKey{cluster, key}], o)
	}
}

// lookup answers a unit, and gives all later ones in this pass the same answer.
func (x *index) lookup(cluster string, key unit.Key, required bool) []*Object {
	x.answers[placedKey{cluster, key}] = x.peek(cluster, key, false)
	return x.peek(cluster, key, required)
}

// peek gives the answer that lookup would, and records nothing.
func (x *index) peek(cluster string, key unit.Key, required bool) []*Object {
	at := placedKey{cluster, key}
	answer, asked := x.answers[at]
	if !asked {
		if answer = x.known[at]; answer == nil {
			answer = x.found[at]
		}
		answer = distinct(slices.Clone(answer), unit.Content)
	}
	if len(answer) > 0 || !required {
		return answer
	}
	// What is written under another cluster's folder is that cluster's.
	written := slices.DeleteFunc(slices.Clone(x.files.written()[key]), func(o *Object) bool {
		home := x.files.clusterOf(o.Root.Path)
		return home != "" && cluster != "" && home != cluster && clusterByPath(o.Root.Path) != cluster && !strings.HasPrefix(cluster, home+"-")
	})
	return distinct(written, unit.Content)
}

// changed gives a key whose answer turned out not to be what the pass applied.
func (x *index) changed() (key unit.Key, ok bool) {
	contents := func(objects []*Object) (digests []string) {
		for _, o := range objects {
			digests = append(digests, unit.Content(o))
		}
		slices.Sort(digests)
		return slices.Compact(digests)
	}
	for at, answer := range x.answers {
		if !slices.Equal(contents(answer), contents(x.found[at])) && (!ok || at.String() < key.String()) {
			key, ok = at.Key, true
		}
	}
	return key, ok
}
