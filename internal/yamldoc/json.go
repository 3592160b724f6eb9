package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// jsonParser gives JSON the same syntax tree as YAML, so that one conversion serves both.
type jsonParser struct {
	decoder *json.Decoder
	cursor
}

func parseJSON(part Part) ([]*yaml.Node, *Error) {
	p := jsonParser{json.NewDecoder(bytes.NewReader(part.Text)), cursor{text: part.Text, line: part.Line, column: 1}}
	p.decoder.UseNumber()
	var roots []*yaml.Node
	for p.seek(); p.offset < len(p.text); p.seek() {
		root, err := p.value(0)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("the text ends in the middle of a value")
		}
		if err != nil {
			return nil, &Error{Line: p.line, Column: p.column, Msg: "invalid JSON: " + err.Error()}
		}
		roots = append(roots, root)
	}
	return roots, nil
}

// seek moves the cursor to the start of the next token.
func (p *jsonParser) seek() {
	at := int(p.decoder.InputOffset())
	for at < len(p.text) && strings.IndexByte(" \t\n,:", p.text[at]) >= 0 {
		at++
	}
	p.advance(at)
}

func (p *jsonParser) value(depth int) (*yaml.Node, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("nested more than %d levels deep", maxDepth)
	}
	p.seek()
	n := &yaml.Node{Kind: yaml.ScalarNode, Line: p.line, Column: p.column}
	token, err := p.decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case string:
		n.Tag, n.Style, n.Value = "!!str", yaml.DoubleQuotedStyle, token
	case json.Number:
		n.Value = token.String()
	case bool:
		n.Tag, n.Value = "!!bool", strconv.FormatBool(token)
	case nil:
		n.Tag, n.Value = "!!null", "null"
	case json.Delim:
		n.Kind, n.Tag = yaml.SequenceNode, "!!seq"
		if token == '{' {
			n.Kind, n.Tag = yaml.MappingNode, "!!map"
		}
		return n, p.children(n, depth)
	}
	return n, nil
}

func (p *jsonParser) children(parent *yaml.Node, depth int) error {
	for p.decoder.More() {
		child, err := p.value(depth + 1)
		if err != nil {
			return err
		}
		parent.Content = append(parent.Content, child)
	}
	p.seek()
	_, err := p.decoder.Token()
	return err
}
