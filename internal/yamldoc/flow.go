package yamldoc

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxFlowBytes is the longest flow collection that is worth parsing apart from its document.
	maxFlowBytes = 512
	// maxShapes bounds what a reader remembers.
	maxShapes = 1024
)

// Reader reads the values of many documents. Of the flow collections that differ only in their letters and digits,
// such as {cpu: 10m} and {cpu: 25m}, it parses just the first. The zero value is ready, and is for one goroutine.
type Reader struct {
	// trees is keyed by the text with every letter and digit replaced, which leaves its syntax as it was.
	trees map[string]*yaml.Node
	// These are buffers, used again for each line and each document.
	shape []byte
	tape  tape
}

// flow returns the syntax tree of a line that is one flow collection, or nil. The tree is good until the next call.
func (r *Reader) flow(line string) *yaml.Node {
	// An anchor or a tag can depend on the rest of the document, and an escape makes a value differ from its text.
	if len(line) > maxFlowBytes || strings.ContainsAny(line, `&!\`) || strings.Contains(line, "''") {
		return nil
	}
	r.shape = append(r.shape[:0], line...)
	for i, b := range r.shape {
		if b >= '0' && b <= '9' || b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z' {
			r.shape[i] = 'a'
		}
	}
	if root := r.trees[string(r.shape)]; root != nil {
		refill(root, line)
		return root
	}
	roots, err := parseYAML([]byte(line + "\n"))
	if err != nil || len(roots) != 1 || roots[0].Style != yaml.FlowStyle {
		return nil
	}
	if r.trees == nil || len(r.trees) >= maxShapes {
		r.trees = map[string]*yaml.Node{}
	}
	r.trees[string(r.shape)] = roots[0]
	return roots[0]
}

// refill gives a tree's scalars the text that another line of its shape has in their places.
func refill(n *yaml.Node, line string) {
	if n.Value != "" {
		start := n.Column - 1
		if n.Style&notPlain != 0 {
			start++
		}
		n.Value = line[start : start+len(n.Value)]
	}
	for _, child := range n.Content {
		refill(child, line)
	}
}

// flow hands the rest of the line, which starts a flow collection, to the full parser.
func (s *simpleReader) flow() (value any) {
	root := s.reader.flow(s.line)
	if root == nil {
		s.decline()
		return nil
	}
	c := converter{budget: 2 * len(s.line), tape: s.tape, lineShift: s.number - 1, columnShift: s.indent}
	// It may be as deep already as the quick reader goes.
	value, err := c.value(root, 2*maxSimpleDepth)
	if s.tape = c.tape; err != nil {
		s.decline()
	}
	return value
}
