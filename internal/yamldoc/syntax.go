package yamldoc

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

var (
	startsAsJSON = regexp.MustCompile(`^[\s\[]*\{\s*"`)
	errorPrefix  = regexp.MustCompile(`^yaml: (line \d+: )?`)
)

// syntax tries JSON first because YAML refuses some of it: tabs, the escape
// \/, surrogate pairs, and values that follow one another.
func (p Part) syntax() ([]*yaml.Node, *Error) {
	var jsonErr *Error
	if text := bytes.TrimSpace(p.Text); len(text) > 0 && (text[0] == '{' || text[0] == '[') {
		var roots []*yaml.Node
		if roots, jsonErr = parseJSON(p); jsonErr == nil {
			return roots, nil
		}
	}
	roots, err := parseYAML(p.Text)
	switch {
	case err != nil && jsonErr != nil && startsAsJSON.Match(p.Text):
		return nil, jsonErr
	case err != nil:
		return nil, p.locate(err)
	}
	lines := p.fileLines()
	for _, root := range roots {
		renumber(root, lines)
		if err := p.bareTag(root); err != nil {
			return nil, err
		}
	}
	return roots, nil
}

func parseYAML(text []byte) ([]*yaml.Node, error) {
	if !bytes.HasSuffix(text, []byte("\n")) { // A block scalar at the end keeps its last line end, as it does for kubectl.
		text = append(slices.Clip(text), '\n')
	}
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil:
			return nil, err
		}
		roots = append(roots, doc.Content...)
	}
}

var (
	mayHaveBareTag = regexp.MustCompile(`(?:^|[\s\[{,:?])!(?:<!>)?(?:\s|$)`)
	startsBareTag  = regexp.MustCompile(`^(?:&\S+\s+)?!(?:<!>)?(?:\s|$)`)
)

// bareTag refuses the tag ! on a plain scalar. kubectl reads the value as text, and Kustomize ignores the tag.
// The parser drops it, so only the text shows it.
func (p Part) bareTag(root *yaml.Node) *Error {
	if bytes.IndexByte(p.Text, '!') < 0 || !mayHaveBareTag.Match(p.Text) {
		return nil
	}
	var starts []int
	offset := 0
	for line := range bytes.Lines(p.Text) {
		starts, offset = append(starts, offset), offset+len(line)
	}
	for nodes := []*yaml.Node{root}; len(nodes) > 0; {
		n := nodes[0]
		if nodes = append(nodes[1:], n.Content...); n.Kind != yaml.ScalarNode || n.Style != 0 || n.Line-p.Line >= len(starts) {
			continue
		}
		if _, text := plain(n.Value).(string); text {
			continue
		}
		rest := p.Text[starts[n.Line-p.Line]:]
		for range n.Column - 1 {
			_, size := utf8.DecodeRune(rest)
			rest = rest[size:]
		}
		if startsBareTag.Match(rest) {
			return errorAt(n, "tools differ on what the tag ! means here: remove it, and quote the value if it is text")
		}
	}
	return nil
}

// fileLines maps the parser's line numbers to the file's. The parser also ends
// a line at U+0085, U+2028 and U+2029, which editors and git do not.
func (p Part) fileLines() func(int) int {
	var extra []int
	if bytes.IndexByte(p.Text, 0xC2) >= 0 || bytes.IndexByte(p.Text, 0xE2) >= 0 {
		line := 1
		for _, r := range string(p.Text) {
			switch r {
			case '\u0085', '\u2028', '\u2029':
				extra = append(extra, line)
				line++
			case '\n':
				line++
			}
		}
	}
	return func(line int) int { return p.Line - 1 + line - sort.SearchInts(extra, line) }
}

func renumber(n *yaml.Node, lines func(int) int) {
	n.Line = lines(n.Line)
	for _, child := range n.Content {
		renumber(child, lines)
	}
}

// locate finds the first line at which the text fails in this way. The parser
// itself names the start of the enclosing block, which can be far above.
func (p Part) locate(cause error) *Error {
	lines := slices.Collect(bytes.Lines(p.Text))
	ends := make([]int, len(lines))
	end := 0
	for i, line := range lines {
		end += len(line)
		ends[i] = end
	}
	at := sort.Search(len(lines)-1, func(i int) bool {
		_, err := parseYAML(p.Text[:ends[i]])
		return err != nil && err.Error() == cause.Error()
	})
	found := &Error{Line: p.Line + at, Msg: "invalid YAML: " + errorPrefix.ReplaceAllString(cause.Error(), "")}
	line := lines[at]
	indent := line[:len(line)-len(bytes.TrimLeft(line, " \t"))]
	switch tab := bytes.IndexByte(indent, '\t'); {
	case tab >= 0:
		found.Column, found.Msg = tab+1, "invalid YAML: a tab is used for indentation, where only spaces are allowed"
	case strings.Contains(found.Msg, "unknown anchor"): // Its name could be a password that starts with a star.
		found.Msg = "invalid YAML: unknown anchor; if the value after * is text, quote it"
	case bytes.HasPrefix(line, []byte("<<<<<<< ")):
		found.Msg = "invalid YAML: a merge conflict is not resolved"
	}
	return found
}
