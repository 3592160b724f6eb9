package diag

import "errors"

// Fault is an input that could not be read or built, so that nothing is known about it.
type Fault struct {
	Position
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
	// Cause is the error that Message was taken from, if there is one.
	Cause error `json:"-"`
}

// At gives err as a fault at a position.
func At(at Position, err error) Fault {
	return Fault{Position: at, Message: err.Error(), Hint: Hint(err), Cause: err}
}

// AsFault gives the fault in err's chain, or else err as a fault without a position.
func AsFault(err error) Fault {
	if fault, ok := errors.AsType[Fault](err); ok {
		return fault
	}
	return At(Position{}, err)
}

// Error gives the position, if there is one, and the message.
func (f Fault) Error() string {
	if f.File == "" {
		return f.Message
	}
	return f.Position.String() + ": " + f.Message
}

// Unwrap returns the cause.
func (f Fault) Unwrap() error { return f.Cause }
