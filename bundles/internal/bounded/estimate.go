package bounded

import (
	"regexp"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// estimator gives roughly the bytes that a call will make. An operand of the wrong
// type counts as empty, and the built-in then reports it.
type estimator func(operands []*ast.Term) int64

const (
	// What a new value costs beyond its text, and what a place in a list costs.
	termBytes, elementBytes = 48, 16
	// maxWidth is the widest padding that package fmt honours.
	maxWidth = 1_000_000
)

var estimates = map[string]estimator{
	"concat":            func(o []*ast.Term) int64 { return textSize(o[1].Value) + length(o[1])*length(o[0]) },
	"sprintf":           formatted,
	"replace":           func(o []*ast.Term) int64 { return length(o[0]) + growth(text(o[0]), text(o[1]), text(o[2])) },
	"strings.replace_n": replacedMany,
	"regex.replace":     replacedMatches,
	"split":             func(o []*ast.Term) int64 { return termBytes * int64(strings.Count(text(o[0]), text(o[1]))) },
	"array.concat":      func(o []*ast.Term) int64 { return elementBytes * (length(o[0]) + length(o[1])) },
	"numbers.range":     func(o []*ast.Term) int64 { return termBytes * distance(o[0], o[1]) },
	"numbers.range_step": func(o []*ast.Term) int64 {
		return termBytes * distance(o[0], o[1]) / max(1, number(o[2]))
	},
	"bits.lsh": func(o []*ast.Term) int64 { return number(o[1]) },

	// These copy their first operand, in which one value may stand many times.
	"internal.template_string": copied, "array.flatten": copied, "upper": copied, "lower": copied, "strings.reverse": copied,
	"json.marshal": copied, "json.marshal_with_options": copied, "yaml.marshal": copied,
	"base64.encode": copied, "base64url.encode": copied, "base64url.encode_no_pad": copied, "hex.encode": copied,
	"urlquery.encode": copied, "urlquery.encode_object": copied,
}

func copied(operands []*ast.Term) int64 { return textSize(operands[0].Value) }

// formatted counts a verb's padding, and all the arguments again for each verb that picks its own.
func formatted(operands []*ast.Term) int64 {
	format, arguments := text(operands[0]), textSize(operands[1].Value)
	size := int64(len(format)) + arguments
	inVerb, width := false, int64(0)
	for _, c := range []byte(format) {
		if inVerb && '0' <= c && c <= '9' {
			width = min(width*10+int64(c-'0'), 10*maxWidth)
			continue
		}
		size, width = size+width, 0
		switch {
		case !inVerb:
			inVerb = c == '%'
		case c == '[':
			size += arguments
		case c == '*':
			size += min(widest(operands[1]), maxWidth)
		default:
			inVerb = strings.IndexByte("+-# .]", c) >= 0
		}
	}
	return size
}

func widest(list *ast.Term) (most int64) {
	if arguments, ok := list.Value.(*ast.Array); ok {
		for i := range arguments.Len() {
			most = max(most, number(arguments.Elem(i)), -number(arguments.Elem(i)))
		}
	}
	return most
}

func growth(s, old, replacement string) int64 {
	if len(replacement) <= len(old) {
		return 0
	}
	return int64(strings.Count(s, old)) * int64(len(replacement)-len(old))
}

func replacedMany(operands []*ast.Term) int64 {
	size := length(operands[1])
	if patterns, ok := operands[0].Value.(ast.Object); ok {
		patterns.Foreach(func(old, replacement *ast.Term) { size += growth(text(operands[1]), text(old), text(replacement)) })
	}
	return size
}

// replacedMatches runs the pattern only when a match at every position could make much.
func replacedMatches(operands []*ast.Term) int64 {
	s, replacement := text(operands[0]), text(operands[2])
	size := int64(len(s)) * int64(1+strings.Count(replacement, "$"))
	if (int64(len(s))+1)*int64(len(replacement)) < 1<<20 {
		return size
	}
	if pattern, err := regexp.Compile(text(operands[1])); err == nil {
		pattern.ReplaceAllStringFunc(s, func(string) string {
			size += int64(len(replacement))
			return ""
		})
	}
	return size
}

// textSize is about the length of a value when it is written out. It stops counting
// past the limit, because a value that shares its parts can take for ever to walk.
func textSize(value ast.Value) int64 {
	var size sizer
	size.add(value)
	return int64(size)
}

type sizer int64

func (s *sizer) add(value ast.Value) {
	if *s > MaxBytes {
		return
	}
	*s += elementBytes / 4
	switch v := value.(type) {
	case ast.String:
		*s += sizer(len(v))
	case ast.Number:
		*s += sizer(len(v))
	case *ast.Array:
		for i := range v.Len() {
			s.add(v.Elem(i).Value)
		}
	case ast.Set:
		for _, element := range v.Slice() {
			s.add(element.Value)
		}
	case ast.Object:
		for _, key := range v.Keys() {
			s.add(key.Value)
			s.add(v.Get(key).Value)
		}
	}
}

func text(term *ast.Term) string {
	s, _ := term.Value.(ast.String)
	return string(s)
}

// length is the number of a string's bytes, or of a collection's elements.
func length(term *ast.Term) int64 {
	if collection, ok := term.Value.(interface{ Len() int }); ok {
		return int64(collection.Len())
	}
	return int64(len(text(term)))
}

// number is clamped, so that no product of it overflows.
func number(term *ast.Term) int64 {
	const most = 1 << 53
	n, isNumber := term.Value.(ast.Number)
	if !isNumber {
		return 0
	}
	f, fits := n.Float64()
	if !fits {
		return most
	}
	return int64(max(-most, min(f, most)))
}

func distance(a, b *ast.Term) int64 { return max(number(a)-number(b), number(b)-number(a)) }
