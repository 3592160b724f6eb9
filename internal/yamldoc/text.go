package yamldoc

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const bom = "\uFEFF"

// Text returns a file's bytes as UTF-8 with LF line ends and no byte order
// mark. It reads UTF-8, UTF-16 and UTF-32, and lines that end in LF, CRLF or CR.
// The result is raw itself when that needs no change. Every error is an [*Error].
func Text(raw []byte) ([]byte, error) {
	text := raw
	if enc, width := wideEncoding(raw); enc != nil {
		var err error
		if text, err = enc.NewDecoder().Bytes(raw); err != nil || len(raw)%width != 0 {
			return nil, &Error{Msg: fmt.Sprintf("the file starts as UTF-%d but does not go on so: save it as UTF-8", width*8)}
		}
	}
	text = bytes.TrimPrefix(text, []byte(bom))
	// Files that were joined with cat carry a mark where each one began.
	for _, from := range []string{"\r\r\n", "\r\n", "\r", "\n" + bom} {
		if bytes.Contains(text, []byte(from)) {
			text = bytes.ReplaceAll(text, []byte(from), []byte("\n"))
		}
	}
	if !utf8.Valid(text) {
		return nil, invalidByte(text)
	}
	return text, nil
}

// wideEncoding recognises UTF-16 and UTF-32 by the mark, or else by the zero
// bytes of a first character that is ASCII. It also gives the size of a code unit.
func wideEncoding(raw []byte) (encoding.Encoding, int) {
	if len(raw) < 2 {
		return nil, 0
	}
	little := (raw[0] == 0xFF && raw[1] == 0xFE) || (raw[0] != 0 && raw[1] == 0)
	switch {
	case little && bytes.HasPrefix(raw[2:], []byte{0, 0}):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM), 4
	case little:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), 2
	case raw[0] == 0 && raw[1] == 0:
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM), 4
	case raw[0] == 0 || (raw[0] == 0xFE && raw[1] == 0xFF):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), 2
	}
	return nil, 0
}

func invalidByte(text []byte) *Error {
	at := 0
	for {
		r, size := utf8.DecodeRune(text[at:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		at += size
	}
	c := cursor{text: text, line: 1, column: 1}
	c.advance(at)
	return &Error{Line: c.line, Column: c.column, Msg: fmt.Sprintf("byte 0x%02X is not UTF-8: save the file as UTF-8", text[at])}
}

// cursor turns growing offsets into lines and columns.
type cursor struct {
	text                 []byte
	offset, line, column int
}

func (c *cursor) advance(to int) {
	for to = min(to, len(c.text)); c.offset < to; c.offset++ {
		switch b := c.text[c.offset]; {
		case b == '\n':
			c.line, c.column = c.line+1, 1
		case utf8.RuneStart(b):
			c.column++
		}
	}
}
