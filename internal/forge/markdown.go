package forge

import (
	"regexp"
	"strings"
	"unicode"
)

// Shorten puts text on one line of at most limit characters, without control characters.
func Shorten(text string, limit int) string {
	runes := []rune(strings.Join(strings.Fields(printable(text)), " "))
	if len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return string(runes)
}

// Code returns text as a Markdown code span, in which no forge sees a mention,
// a reference, markup or a quick action. It is not for use in a table.
func Code(text string) string {
	text = Shorten(text, 1000)
	ticks := fence(text, 1)
	if text == "" || strings.Contains(text, "`") {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

// Block returns text as a fenced Markdown block that the text cannot close.
func Block(text string) string { return BlockIn("text", text) }

// BlockIn is [Block] for text that is highlighted as the given language.
func BlockIn(language, text string) string {
	text = strings.TrimRight(printable(text), "\n")
	// GitLab finds quick actions with a pattern that knows only fences of three backticks.
	text = startsWithSyntax.ReplaceAllString(text, " $0")
	ticks := fence(text, 3)
	return ticks + language + "\n" + text + "\n" + ticks + "\n"
}

var (
	backticks        = regexp.MustCompile("`+")
	startsWithSyntax = regexp.MustCompile("(?m)^[/`]")
)

func fence(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// printable replaces what could move a cursor or reorder a line.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return ' '
		}
		return r
	}, text)
}
