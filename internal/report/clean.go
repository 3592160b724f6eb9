package report

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clean makes untrusted text safe to print. It spells out control and
// direction characters, and breaks up what a CI runner would take for a
// command. Newlines and tabs stay.
func Clean(text string) string {
	if strings.ContainsFunc(text, isUnsafe) {
		var b strings.Builder
		for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
			if isUnsafe(r) && r != utf8.RuneError {
				fmt.Fprintf(&b, `\u%04x`, r)
			} else {
				b.WriteRune(r)
			}
		}
		text = b.String()
	}
	if !strings.Contains(text, "::") && !strings.Contains(text, "##") {
		return text
	}
	lines := strings.Split(runnerCommands.Replace(text), "\n")
	for i, line := range lines {
		if strings.HasPrefix(strings.TrimSpace(line), "::") {
			lines[i] = strings.Replace(line, "::", `\::`, 1)
		}
	}
	return strings.Join(lines, "\n")
}

var runnerCommands = strings.NewReplacer("##[", `##\[`, "##vso[", `##vso\[`)

func isUnsafe(r rune) bool {
	if r < utf8.RuneSelf {
		return (r < ' ' && r != '\n' && r != '\t') || r == 0x7F
	}
	return r == utf8.RuneError || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// OneLine is [Clean] for a place that holds a single line.
func OneLine(text string) string {
	if strings.ContainsAny(text, "\n\t") {
		text = strings.Join(strings.Fields(text), " ")
	}
	return Clean(text)
}

// Clip shortens text to at most limit bytes, the closing ellipsis included.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := max(0, limit-len("…"))
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "…"
}

// Count gives "1 rule" or "2 rules".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
