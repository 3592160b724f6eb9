package yamldoc

import (
	"strconv"
	"strings"
)

// Values is [Part.Parse] for a caller that needs no syntax tree: Node may be nil. It is several times quicker on most manifests.
func (r *Reader) Values(p Part) ([]*Document, error) {
	if err := p.checkDensity(); err != nil {
		return nil, err
	}
	if doc := r.simple(p); doc != nil {
		return []*Document{doc}, nil
	}
	return p.Parse()
}

// simple reads the YAML that most manifests keep to: block maps and lists of one-line values,
// in ASCII. It returns nil at the first thing that is anything else, a fault included,
// and the full parser decides. A fuzz test holds the two to the same result.
func (r *Reader) simple(p Part) *Document {
	for _, b := range p.Text {
		if b > '~' || b < ' ' && b != '\n' {
			return nil
		}
	}
	// Keys and values are cut from this one copy.
	s := simpleReader{reader: r, rest: string(p.Text), number: p.Line - 1, tape: r.tape[:0]}
	defer func() { r.tape = s.tape }()
	if s.next(); s.indent < 0 {
		return nil
	}
	mark := s.tape.open("", s.number, s.indent+1)
	value := s.mapping(0)
	if s.tape.close(mark); s.declined || s.indent >= 0 {
		return nil
	}
	return &Document{Value: value, Positions: Positions{string(s.tape)}}
}

type simpleReader struct {
	reader *Reader
	rest   string
	// line is what is left of the present line, from the column indent on. At the end, indent is -1.
	line           string
	indent, number int
	tape           tape
	declined       bool
}

const maxSimpleDepth, maxSimpleKey = 100, 200

// next goes on to a line that is neither blank nor a comment.
func (s *simpleReader) next() {
	for s.rest != "" && !s.declined {
		s.number++
		s.line, s.rest, _ = strings.Cut(s.rest, "\n")
		s.indent = 0
		if s.skip(0); s.line != "" && s.line[0] != '#' {
			return
		}
	}
	s.indent = -1
}

// skip passes over n bytes, and the spaces after them.
func (s *simpleReader) skip(n int) {
	for n < len(s.line) && s.line[n] == ' ' {
		n++
	}
	s.line, s.indent = s.line[n:], s.indent+n
}

func (s *simpleReader) decline() { s.declined, s.indent = true, -1 }

func (s *simpleReader) atItem() bool { return strings.HasPrefix(s.line, "- ") }

// key returns the key that starts the line, or "".
func (s *simpleReader) key() string {
	for i := range min(len(s.line), maxSimpleKey) {
		switch b := s.line[i]; {
		case b >= 'a' && b <= 'z', b >= 'A' && b <= 'Z', i > 0 && (b >= '0' && b <= '9' || b == '.' || b == '/' || b == '-' || b == '_'):
		case b == ':' && (i+1 == len(s.line) || s.line[i+1] == ' '):
			return s.line[:i]
		default:
			return ""
		}
	}
	return ""
}

func (s *simpleReader) mapping(depth int) map[string]any {
	fields := map[string]any{}
	for indent := s.indent; s.indent >= indent; {
		key := s.key()
		if _, taken := fields[key]; taken || s.indent > indent || depth > maxSimpleDepth || !isText(key) {
			s.decline()
			break
		}
		mark := s.tape.open(key, s.number, indent+1)
		if s.skip(len(key) + 1); s.line != "" && s.line[0] != '#' {
			fields[key] = s.scalar()
		} else if s.next(); s.indent >= indent && s.atItem() {
			fields[key] = s.sequence(depth + 1)
		} else if s.indent > indent {
			fields[key] = s.mapping(depth + 1)
		} else {
			fields[key] = nil
		}
		s.tape.close(mark)
	}
	return fields
}

// isText reports whether a key that starts with a letter stays as it is, and does not become true, false or null.
func isText(key string) bool {
	if len(key) > len("false") {
		return true
	}
	_, text := plain(key).(string)
	return text
}

func (s *simpleReader) sequence(depth int) (items []any) {
	for indent := s.indent; s.indent == indent && s.atItem(); {
		s.skip(1)
		mark := s.tape.open(strconv.Itoa(len(items)), s.number, s.indent+1)
		if s.key() != "" {
			items = append(items, s.mapping(depth+1))
		} else {
			items = append(items, s.scalar())
		}
		s.tape.close(mark)
	}
	return items
}

// scalar reads the rest of the line. If the next line continues it, that is indented too far for the caller to take.
func (s *simpleReader) scalar() (value any) {
	defer s.next()
	if s.line != "" && (s.line[0] == '"' || s.line[0] == '\'') {
		text, after, closed := strings.Cut(s.line[1:], s.line[:1])
		if !closed || strings.Contains(text, `\`) || strings.TrimRight(after, " ") != "" && !strings.HasPrefix(after, " #") {
			s.decline()
		}
		return text
	}
	text, _, _ := strings.Cut(s.line, " #")
	switch text = strings.TrimRight(text, " "); {
	case strings.HasPrefix(text, "{") || strings.HasPrefix(text, "["):
		return s.flow()
	case text == "" || text == "-" || strings.HasPrefix(text, "- ") || strings.ContainsRune("?:,]}#&*!|>%@`", rune(text[0])),
		strings.Contains(text, ": ") || strings.HasSuffix(text, ":"):
		s.decline()
		return nil
	}
	value = plain(text)
	if _, fraction := value.(float64); fraction {
		s.decline()
	}
	return value
}
