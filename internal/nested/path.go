package nested

import "slices"

// Within reports whether path is outer, or leads through it.
func Within(path, outer []string) bool {
	return len(path) >= len(outer) && slices.Equal(path[:len(outer)], outer)
}

// Overlap reports whether either path is within the other, so that a change at one can show at the other.
func Overlap(a, b []string) bool { return Within(a, b) || Within(b, a) }
