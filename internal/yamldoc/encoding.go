package yamldoc

import "golang.org/x/text/encoding"

// Encoding gives the encoding in which [Text] reads a file, for a caller that writes the file back.
// It treats a byte order mark as an ordinary character.
func Encoding(raw []byte) encoding.Encoding {
	if wide, _ := wideEncoding(raw); wide != nil {
		return wide
	}
	return encoding.Nop
}
