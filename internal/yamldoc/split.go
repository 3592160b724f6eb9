package yamldoc

import "bytes"

// Part is the text between two document markers.
type Part struct {
	Text []byte
	Line int // Where Text starts in the file.
}

// Split cuts the result of [Text] into documents without parsing them. As in
// Kubernetes, each stands alone: an anchor does not reach into the next.
func Split(text []byte) []Part {
	var parts []Part
	start, startLine, offset, number := 0, 1, 0, 1
	cut := func() {
		if part := text[start:offset]; len(bytes.TrimSpace(part)) > 0 {
			parts = append(parts, Part{Text: part, Line: startLine})
		}
	}
	for line := range bytes.Lines(text) {
		if found, hasContent := marker(line); found {
			cut()
			start, startLine = offset, number
			if !hasContent {
				start, startLine = offset+len(line), number+1
			}
		}
		offset += len(line)
		number++
	}
	cut()
	return parts
}

// marker reports whether the line ends the document before it, and whether the
// next one begins on that same line.
func marker(line []byte) (found, hasContent bool) {
	if bytes.HasPrefix(line, []byte("%YAML ")) || bytes.HasPrefix(line, []byte("%TAG ")) {
		return true, false
	}
	if !bytes.HasPrefix(line, []byte("---")) && !bytes.HasPrefix(line, []byte("...")) {
		return false, false
	}
	if rest := bytes.TrimSpace(line[3:]); len(rest) == 0 || rest[0] == '#' {
		return true, false
	}
	found = line[3] == ' ' || line[3] == '\t'
	return found, found
}
