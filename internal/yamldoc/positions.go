package yamldoc

import "encoding/binary"

// Positions says where a value's fields were written. The zero value knows none.
type Positions struct {
	// The value's own entry, laid out as in a tape. One string without pointers
	// costs the collector nothing, however many objects are held.
	entry string
}

// Position gives the line and column of the field at path, or of its nearest
// parent when it is absent. List positions are decimal. A field that an alias
// brought in is where its anchor wrote it.
func (p Positions) Position(path ...string) (line, column int) {
	if p.entry == "" {
		return 0, 0
	}
	e, _ := readEntry(p.At(path...).entry)
	return e.line, e.column
}

// IsBlock reports whether the field at path is a literal block, whose text starts on the line after its position.
func (p Positions) IsBlock(path ...string) bool {
	field, found := p.descend(path)
	if !found || field.entry == "" {
		return false
	}
	e, _ := readEntry(field.entry)
	return e.block
}

// At narrows p to the field at path, or to its nearest parent.
func (p Positions) At(path ...string) Positions {
	nearest, _ := p.descend(path)
	return nearest
}

func (p Positions) descend(path []string) (nearest Positions, found bool) {
	for _, key := range path {
		found = false
		for name, child := range p.Children {
			if name == key {
				p, found = child, true
				break
			}
		}
		if !found {
			return p, false
		}
	}
	return p, true
}

// Children yields the value's fields, or its list items, in the order written.
func (p Positions) Children(yield func(key string, child Positions) bool) {
	if p.entry == "" {
		return
	}
	parent, _ := readEntry(p.entry)
	for rest := parent.children; rest != ""; {
		child, size := readEntry(rest)
		if !yield(child.key, Positions{rest[:size]}) {
			return
		}
		rest = rest[size:]
	}
}

// tape holds nested entries. Each is its size in four bytes; the line, column
// and length of its key as varints; the key; and the entries of its children.
// The column of a literal block is negated.
type tape []byte

func (t *tape) open(key string, line, column int) (mark int) {
	mark = len(*t)
	b := append(*t, 0, 0, 0, 0)
	for _, n := range [...]int{line, column, len(key)} {
		b = binary.AppendVarint(b, int64(n))
	}
	*t = append(b, key...)
	return mark
}

func (t *tape) close(mark int) {
	binary.LittleEndian.PutUint32((*t)[mark:], uint32(len(*t)-mark))
}

type entry struct {
	line, column  int
	block         bool
	key, children string
}

func readEntry(s string) (e entry, size int) {
	size = int(binary.LittleEndian.Uint32([]byte(s[:4])))
	s = s[4:size]
	var numbers [3]int
	for i := range numbers {
		n, width := binary.Varint([]byte(s[:min(len(s), binary.MaxVarintLen64)]))
		numbers[i], s = int(n), s[width:]
	}
	return entry{numbers[0], max(numbers[1], -numbers[1]), numbers[1] < 0, s[:numbers[2]], s[numbers[2]:]}, size
}
