package diag

// Fault is an input that could not be read, so that nothing is known about it.
type Fault struct {
	Position
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

// Error gives the position, if there is one, and the message.
func (f Fault) Error() string {
	if f.File == "" {
		return f.Message
	}
	return f.Position.String() + ": " + f.Message
}
