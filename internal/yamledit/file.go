// Package yamledit changes single values in a YAML or JSON file, and leaves every other byte as it was.
//
// [Open] reads a file and [File.Find] gives the [Entry] at a position, also
// within a literal block that holds YAML, as an inline patch does. [File.Put],
// [File.Remove] and [File.Append] splice text into the file, since printing a
// syntax tree again would lose its layout. [File.Bytes] has the file's own
// encoding and line ends. A form that the package cannot edit is an error.
package yamledit

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/remit/remit/internal/yamldoc"
)

const bom = "\uFEFF"

// lineEnd matches what [yamldoc.Text] turns into one LF.
var lineEnd = regexp.MustCompile("(\r\r\n|\r\n|\r|\n)" + bom + "?")

// File is a file that is being edited.
type File struct {
	// text has LF line ends and no byte order mark. What was there instead is in start and ends.
	text     string
	start    string
	ends     []string
	encoding encoding.Encoding
	// root has an entry for each document.
	root *Entry
}

// Open reads a file's bytes.
func Open(raw []byte) (*File, error) {
	text, err := yamldoc.Text(raw)
	if err != nil {
		return nil, err
	}
	f := &File{text: string(text), encoding: yamldoc.Encoding(raw)}
	decoded, err := f.encoding.NewDecoder().Bytes(raw)
	if err != nil {
		return nil, err
	}
	if f.ends = lineEnd.FindAllString(string(decoded), -1); bytes.HasPrefix(decoded, []byte(bom)) {
		f.start = bom
	}
	if len(f.ends) != strings.Count(f.text, "\n") || !bytes.Equal(f.Bytes(), raw) {
		return nil, errors.New("its encoding would not survive an edit")
	}
	return f, f.parse()
}

// Bytes gives the file as it is to be saved.
func (f *File) Bytes() []byte {
	out := []byte(f.start)
	for i, line := range strings.Split(f.text, "\n") {
		if out = append(out, line...); i < len(f.ends) {
			out = append(out, f.ends[i]...)
		}
	}
	out, _ = f.encoding.NewEncoder().Bytes(out) // It is valid UTF-8, which each encoding can hold.
	return out
}

// splice replaces the text between two offsets. New lines end as the line in which it starts does.
func (f *File) splice(from, to int, text string) error {
	line, end := strings.Count(f.text[:from], "\n"), "\n"
	if len(f.ends) > 0 {
		end = strings.TrimSuffix(f.ends[min(line, len(f.ends)-1)], bom)
	}
	f.ends = slices.Replace(f.ends, line, line+strings.Count(f.text[from:to], "\n"), slices.Repeat([]string{end}, strings.Count(text, "\n"))...)
	f.text = f.text[:from] + text + f.text[to:]
	return f.parse()
}

func (f *File) lineStart(offset int) int { return strings.LastIndexByte(f.text[:offset], '\n') + 1 }

// lineEnd gives the offset of the line's LF, or the end of the text.
func (f *File) lineEnd(offset int) int {
	if n := strings.IndexByte(f.text[offset:], '\n'); n >= 0 {
		return offset + n
	}
	return len(f.text)
}

// column counts the characters before an offset in its line.
func (f *File) column(offset int) int { return len([]rune(f.text[f.lineStart(offset):offset])) }

func (f *File) startsLine(offset int) bool {
	return strings.TrimSpace(f.text[f.lineStart(offset):offset]) == ""
}

// skipSpace gives the offset of the next character that is neither white space nor part of a comment.
func (f *File) skipSpace(offset int) int {
	for offset < len(f.text) {
		switch f.text[offset] {
		case ' ', '\t', '\n':
			offset++
		case '#':
			offset = f.lineEnd(offset)
		default:
			return offset
		}
	}
	return offset
}
