package engine

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/readset"
)

var whole = &readset.Tree{Whole: true}

// Input is an input document less its parameters, shared by the rules that judge it. One goroutine uses it.
type Input struct {
	fields map[string]any
	reads  *readset.Tree

	items   [][2]*ast.Term // Converted on first use.
	scratch []byte
}

// NewInput takes a document, and the union of what the rules to be run on it can read.
func NewInput(fields map[string]any, reads *readset.Tree) *Input {
	return &Input{fields: fields, reads: reads}
}

// WholeInput is [NewInput] for a document of which nothing is left out.
func WholeInput(fields map[string]any) *Input { return NewInput(fields, whole) }

func (in *Input) term(p *Parameters) (*ast.Term, error) {
	if in.items == nil {
		items, err := convertFields(in.fields, in.reads)
		if err != nil {
			return nil, err
		}
		in.items = append(items, [2]*ast.Term{})
	}
	in.items[len(in.items)-1] = ast.Item(ast.InternedTerm("parameters"), p.term)
	return ast.ObjectTerm(in.items...), nil
}

// Parameters is a value for input.parameters, converted once.
type Parameters struct {
	term   *ast.Term
	digest [sha256.Size]byte
}

// NewParameters converts a decoded JSON object.
func NewParameters(values map[string]any) (*Parameters, error) {
	term, err := convert(values, whole)
	return &Parameters{term, sha256.Sum256(appendValue(nil, values, wholeShape))}, err
}

// Equal reports whether two sets of parameters have the same value.
func (p *Parameters) Equal(other *Parameters) bool { return p.digest == other.digest }

// JSON encodes the parameters.
func (p *Parameters) JSON() []byte {
	value, _ := ast.JSON(p.term.Value) // They were converted from JSON.
	encoded, _ := json.Marshal(value)
	return encoded
}

// Text returns a parameter that is a string, or "".
func (p *Parameters) Text(name string) string {
	fields, _ := p.term.Value.(ast.Object)
	return text(fields, name)
}

// convert makes a Rego value of the part of a JSON value that reads covers.
func convert(value any, reads *readset.Tree) (*ast.Term, error) {
	switch v := value.(type) {
	case nil:
		return ast.InternedNullTerm, nil
	case string:
		return ast.StringTerm(v), nil
	case bool:
		return ast.InternedTerm(v), nil
	case map[string]any:
		items, err := convertFields(v, reads)
		return ast.ObjectTerm(items...), err
	case []any:
		return convertList(v, reads)
	}
	plain, err := normalise(value)
	if n, ok := plain.(json.Number); ok {
		return ast.NumberTerm(n), nil
	} else if err != nil {
		return nil, err
	}
	return convert(plain, reads)
}

func convertFields(fields map[string]any, reads *readset.Tree) ([][2]*ast.Term, error) {
	if reads == nil {
		return nil, nil
	}
	size := len(fields)
	if !readsAll(reads) {
		size = min(size, len(reads.Keys))
	}
	items := make([][2]*ast.Term, 0, size)
	for key, value := range fields {
		if child := reads.Child(key); child != nil {
			term, err := convert(value, child)
			if err != nil {
				return nil, err
			}
			items = append(items, ast.Item(ast.InternedTerm(key), term))
		}
	}
	return items, nil
}

// convertList keeps positions: an item that nothing reads becomes null.
func convertList(list []any, reads *readset.Tree) (*ast.Term, error) {
	terms := make([]*ast.Term, len(list))
	for i, item := range list {
		terms[i] = ast.InternedNullTerm
		if child := reads.Child(strconv.Itoa(i)); child != nil {
			var err error
			if terms[i], err = convert(item, child); err != nil {
				return nil, err
			}
		}
	}
	return ast.ArrayTerm(terms...), nil
}

func readsAll(t *readset.Tree) bool { return t.Whole || t.Any != nil }

// normalise turns any other Go value into what decoding its JSON would give, with numbers as json.Number.
func normalise(value any) (any, error) {
	switch v := value.(type) {
	case json.Number:
		return v, nil
	case int64:
		return json.Number(strconv.FormatInt(v, 10)), nil
	case int:
		return json.Number(strconv.Itoa(v)), nil
	}
	var plain any
	if err := Roundtrip(value, &plain); err != nil {
		return nil, fmt.Errorf("the object holds a value that is not JSON: %w", err)
	}
	return plain, nil
}

// Decode reads JSON without rounding its numbers.
func Decode[T any](raw []byte, into *T) error {
	dec := json.NewDecoder(bytes.NewReader(raw))
	dec.UseNumber()
	return dec.Decode(into)
}

// Roundtrip encodes a value as JSON and decodes it again.
func Roundtrip[T any](value any, into *T) error {
	raw, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return Decode(raw, into)
}
