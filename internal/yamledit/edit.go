package yamledit

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/internal/nested"
)

// Put sets the value at an address. It makes the mappings that are missing on the way, and "-" appends to a list.
// A scalar keeps the quotes of the one that it replaces.
func (f *File) Put(address []string, value any) error {
	e, missing := f.root.descend(address)
	if e == f.root {
		return errors.New("it has no such document")
	}
	for _, key := range slices.Backward(missing) {
		if key == "-" {
			value = []any{value}
		} else {
			value = map[string]any{key: value}
		}
	}
	isList := e.node.Kind == yaml.SequenceNode
	switch {
	case len(missing) == 0, e.Value == nil && e.node.Kind == yaml.ScalarNode:
		return f.replace(e, value)
	case e.node.Kind != yaml.MappingNode && !isList, isList != (missing[0] == "-"):
		return errUnusualForm
	case len(e.Children) == 0:
		return f.replace(e, value)
	}
	return f.insert(e, value)
}

func (f *File) replace(e *Entry, value any) error {
	end, err := f.end(e)
	if err != nil {
		return err
	}
	from, text := e.valueStart, f.inline(e, value)
	if nested.IsScalar(value) && nested.IsScalar(e.Value) && end > from {
		return f.splice(from, end, text)
	}
	if e.key == nil {
		if !e.inFlow && !f.isFlow(e) && e.node.Kind == yaml.SequenceNode {
			return errUnusualForm
		}
		return f.splice(from, end, text)
	}
	// What follows the colon is written anew, since a block starts on the next line and a scalar on this one.
	keyEnd, err := f.end(&Entry{node: e.key, valueStart: f.skipProperties(e.start)})
	if err != nil || e.node.Anchor != "" {
		return errUnusualForm
	}
	from = keyEnd + strings.IndexByte(f.text[keyEnd:], ':') + 1
	end = max(from, end)
	if e.inFlow || isBrief(value) || f.isFlow(e) && len(e.Children) > 0 {
		return f.splice(from, end, " "+text)
	}
	comment := f.text[end:f.lineEnd(end)]
	return f.splice(from, f.lineEnd(end), comment+"\n"+f.block(value, f.column(e.start)+f.indentation()))
}

// insert adds the one field or item of addition at the end of a collection that has some.
func (f *File) insert(e *Entry, addition any) error {
	last := e.Children[len(e.Children)-1]
	end, err := f.end(last)
	if err != nil {
		return err
	}
	if !f.isFlow(e) {
		return f.splice(f.lineEnd(end), f.lineEnd(end), "\n"+f.block(addition, f.column(f.marker(last))))
	}
	text := f.inline(last, addition)
	separator := ", "
	if f.startsLine(last.start) {
		separator = ",\n" + f.text[f.lineStart(last.start):last.start]
	}
	return f.splice(end, end, separator+text[1:len(text)-1])
}

// marker gives the offset of a block list item's dash, and the start of any other entry.
func (f *File) marker(e *Entry) int {
	if e.key != nil || e.inFlow || e.isDocument {
		return e.start
	}
	// The dash is the last one before the item that is not in a comment.
	for line := f.lineStart(e.start); ; line = f.lineStart(line - 1) {
		before, _, _ := strings.Cut(f.text[line:min(f.lineEnd(line), e.start)], "#")
		if i := strings.LastIndexByte(before, '-'); i >= 0 || line == 0 {
			return line + max(i, 0)
		}
	}
}

// Remove takes out the field or list item at an address, if it is there, with the comment at the end of its line.
// Other comments stay, but for those in or directly above a removed list item, which would seem to be about what
// follows it. The last entry of a collection leaves an empty one.
func (f *File) Remove(address []string) error {
	e, missing := f.root.descend(address)
	switch {
	case len(missing) > 0:
		return nil
	case e == f.root || e.isDocument:
		return errUnusualForm
	}
	end, err := f.end(e)
	switch {
	case err != nil:
		return err
	case len(e.Parent.Children) == 1 && e.key == nil:
		return f.replace(e.Parent, []any{})
	case len(e.Parent.Children) == 1:
		return f.replace(e.Parent, map[string]any{})
	}
	from, siblings := f.marker(e), e.Parent.Children
	i := slices.Index(siblings, e)
	switch isLast := i == len(siblings)-1; {
	case e.inFlow && isLast:
		previousEnd, err := f.end(siblings[i-1])
		if err != nil {
			return err
		}
		return f.splice(previousEnd, end, f.keptAfterComma(previousEnd, from))
	case e.inFlow && (!f.startsLine(from) || !f.startsLine(siblings[i+1].start)), !e.inFlow && !f.startsLine(from):
		// The next entry takes this one's place, as after the dash of a list item.
		if isLast {
			return errUnusualForm
		}
		next := f.marker(siblings[i+1])
		if comments := f.commentLines(e, f.lineEnd(end), f.lineStart(next)); comments != "" {
			return f.splice(from, next, strings.TrimLeft(comments, " ")+f.text[f.lineStart(next):next])
		}
		return f.splice(from, next, "")
	}
	from, to := f.startWithComments(e), min(f.lineEnd(end)+1, len(f.text))
	kept := f.commentLines(e, from, to)
	if !strings.HasSuffix(f.text[:to], "\n") && kept == "" && from > 0 {
		from-- // The file goes on ending without a line end.
	}
	return f.splice(from, to, kept)
}

// keptAfterComma gives the comments between two entries of a flow collection, once the later entry is gone.
func (f *File) keptAfterComma(from, to int) string {
	if between := f.text[from:to]; strings.Contains(between, "#") {
		return strings.Replace(between, ",", "", 1)
	}
	return ""
}

// commentLines gives the lines between two offsets that hold only a comment. Those inside a literal block are its text.
func (f *File) commentLines(e *Entry, from, to int) (kept string) {
	if from >= to || holdsLiteral(e.node) {
		return ""
	}
	for line := range strings.Lines(f.text[from:to]) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") && !f.isAboutAnItem(e, from) {
			kept += line
		}
		from += len(line)
	}
	return kept
}

// isAboutAnItem reports whether the comment at an offset is in or directly above a list item that is, or is part of, an entry.
func (f *File) isAboutAnItem(e *Entry, offset int) bool {
	if e.key == nil && !e.inFlow {
		end, err := f.end(e)
		return err == nil && f.startWithComments(e) <= offset && offset < end
	}
	return slices.ContainsFunc(e.Children, func(child *Entry) bool { return f.isAboutAnItem(child, offset) })
}

// startWithComments gives the start of an entry's first line or, for a list item, of the comments directly above its dash.
// Those are indented as the dash is. Lines that hold an item which is commented out are not about this one.
func (f *File) startWithComments(e *Entry) int {
	dash := f.marker(e)
	first := f.lineStart(dash)
	if e.key != nil || e.inFlow || !f.startsLine(dash) {
		return first
	}
	start := first
	for start > 0 {
		above := f.lineStart(start - 1)
		comment, isComment := strings.CutPrefix(f.text[above:start], f.text[first:dash]+"#")
		if !isComment {
			break
		}
		if strings.HasPrefix(strings.TrimSpace(comment), "- ") {
			return first
		}
		start = above
	}
	return start
}

func holdsLiteral(n *yaml.Node) bool {
	return n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 || slices.ContainsFunc(n.Content, holdsLiteral)
}

// Append adds a document at the end of a YAML file.
func (f *File) Append(document map[string]any) error {
	if len(f.root.Children) > 0 && f.isJSON(f.root.Children[0]) {
		return errors.New("it is JSON, which holds one document")
	}
	text := "---\n" + f.block(document, 0) + "\n"
	if f.text != "" && !strings.HasSuffix(f.text, "\n") {
		text = "\n" + text
	}
	return f.splice(len(f.text), len(f.text), text)
}
