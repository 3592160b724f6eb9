package yamldoc

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxFlowBytes is the longest flow collection that is worth parsing apart from its document.
const maxFlowBytes = 1024

// Reader reads the values of many documents. It parses a flow collection that recurs in them, such as
// {cpu: 10m}, only once. The zero value is ready, and is for one goroutine.
type Reader struct {
	flows map[string]*yaml.Node
}

// maxFlows bounds what a reader remembers.
const maxFlows = 2048

// flow returns the syntax tree of a line that is one flow collection, or nil.
func (r *Reader) flow(line string) *yaml.Node {
	if root, known := r.flows[line]; known {
		return root
	}
	// What an anchor or a tag means can depend on the rest of the document.
	if len(line) > maxFlowBytes || strings.ContainsAny(line, "&!") {
		return nil
	}
	roots, err := parseYAML([]byte(line + "\n"))
	if err != nil || len(roots) != 1 || roots[0].Style != yaml.FlowStyle {
		return nil
	}
	if r.flows == nil || len(r.flows) >= maxFlows {
		r.flows = map[string]*yaml.Node{}
	}
	r.flows[line] = roots[0]
	return roots[0]
}

// flow hands the rest of the line, which starts a flow collection, to the full parser.
func (s *simpleReader) flow() (value any) {
	root := s.reader.flow(s.line)
	if root == nil {
		s.decline()
		return nil
	}
	c := converter{budget: 2 * len(s.line), tape: s.tape, lineShift: s.number - 1, columnShift: s.indent}
	value, err := c.value(root, maxSimpleDepth*2)
	if s.tape = c.tape; err != nil {
		s.decline()
	}
	return value
}
