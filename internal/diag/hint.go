// Package diag holds the shapes in which Remit tells a person what went wrong.
//
// [WithHint] attaches the next step to an error, [Fault] locates an input that
// could not be read, [Problem] locates a mistake in a policy, and
// [Suggest] finds the word that someone probably meant. It imports
// nothing else from Remit, so every layer may use it.
package diag

import "errors"

type hinted struct {
	error
	hint string
}

func (h hinted) Unwrap() error { return h.error }

// WithHint attaches the next step to err. A nil err stays nil.
func WithHint(err error, hint string) error {
	if err == nil {
		return nil
	}
	return hinted{err, hint}
}

// Hint returns the outermost hint in err's chain, or "".
func Hint(err error) string {
	if h, ok := errors.AsType[hinted](err); ok {
		return h.hint
	}
	fault, _ := errors.AsType[Fault](err)
	return fault.Hint
}
