package yamldoc

import (
	"bytes"
	"fmt"
)

// A value takes some hundreds of bytes while it is read, however few it is written in. So a document may hold
// maxValues, which is more than fits in an object that a cluster stores. A larger one, such as a List
// of a whole cluster, may hold one for every bytesPerValue, and then costs no more for its size than any manifest.
const (
	maxValues     = 1_000_000
	bytesPerValue = 10
)

// checkDensity refuses a document with too many values. It counts the marks that can start one, since to parse them is the cost.
func (p Part) checkDensity() *Error {
	if len(p.Text) <= maxValues {
		return nil
	}
	count := func(marks ...string) (total int) {
		for _, mark := range marks {
			total += bytes.Count(p.Text, []byte(mark))
		}
		return total
	}
	values := count(",", "\n", "\u0085", "\u2028", "\u2029", "[", "{", "- ", "-\t", "? ", "?\t") - count("{}", "[]")
	if limit := max(maxValues, len(p.Text)/bytesPerValue); values > limit {
		return &Error{Line: p.Line, TooLarge: true, Msg: fmt.Sprintf(
			"the document is too large to read: it has about %d lines and list items, and one of its size may have %d; split it or leave it out", values, limit)}
	}
	return nil
}

// CheckSize gives the error that [Parse] would for a document with too many values, and no other.
// It is for a caller that hands the file to another parser.
func CheckSize(raw []byte) error {
	if len(raw) <= maxValues {
		return nil
	}
	text, err := Text(raw)
	if err != nil {
		text = raw
	}
	for _, part := range Split(text) {
		if err := part.checkDensity(); err != nil {
			return err
		}
	}
	return nil
}
