package notice

import (
	"fmt"
	"strings"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/report"
)

// maxMessageBytes is under the 4,000 characters at which Slack splits a message, and so cuts a code block in two.
const maxMessageBytes = 3800

// Slack finds mentions and links in angle brackets, even in a fenced block. A zero-width space keeps text from closing one.
var chatText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "`\u200b")

var slack = markup{
	block: func(text string) string {
		return "```\n" + report.Clip(chatText.Replace(text), maxChatBlockBytes) + "\n```\n"
	},
	link: func(l link) string { return "<" + l.url + "|" + l.label + ">" },
}

// maxChatBlockBytes leaves room for the title, the next step and the links around one block.
const maxChatBlockBytes = 2600

// Message is a chat message, in Slack's markup. It gives the outcome, and then for each rule and cause the
// next step and the facts. To fit, it shortens each group, and then leaves out the least urgent ones.
func (s Site) Message(denials []api.Denial) string {
	title, groups := chatTitle(tally(denials)), group(denials)
	// A notification shows the first line alone.
	if name := denials[0].Object.String(); len(denials) == 1 && len(name) <= maxLinkedBytes && !actsAsMarkup.MatchString(name) {
		title = strings.TrimSpace(title) + " (" + name + ")\n"
	}
	var parts []string
	for _, objects := range []int{inFull, maxNamed, 2} {
		parts = slack.parts(groups, func(g []api.Denial) part { return s.partOf(g, objects) })
		if len(title)+len(strings.Join(parts, "")) <= maxMessageBytes {
			break
		}
	}
	return fitChat(title, parts, func(shown int) string {
		left := 0
		for _, g := range groups[shown:] {
			left += len(g)
		}
		if s == "" {
			return fmt.Sprintf("%d more do not fit here. `remit denials list` has them all.", left)
		}
		return fmt.Sprintf("%d more do not fit here. %s", left, slack.link(link{"See them all", s.listOf(denials)}))
	})
}

func chatTitle(outcome string) string { return "*Remit: " + outcome + "*\n" }

// fitChat joins as many parts as fit in a message. If that is not all, rest says what follows the first shown.
func fitChat(title string, parts []string, rest func(shown int) string) string {
	if whole := title + strings.Join(parts, ""); len(whole) <= maxMessageBytes {
		return strings.TrimSpace(whole)
	}
	text, shown := title, 0
	for shown < len(parts)-1 && len(text)+len(parts[shown])+len(rest(shown+1)) <= maxMessageBytes {
		text += parts[shown]
		shown++
	}
	return text + rest(shown)
}

// tally gives the outcomes of the denials, the most urgent first.
func tally(denials []api.Denial) string {
	var counts [len(newsTitles)]int
	for _, d := range denials {
		counts[newsOf(d)]++
	}
	var parts []string
	for kind, count := range counts {
		if count > 0 {
			parts = append(parts, newsTitles[kind](count))
		}
	}
	return strings.Join(parts, ", ")
}
