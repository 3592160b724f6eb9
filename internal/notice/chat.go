package notice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/report"
)

// maxMessageBytes is under what Mattermost takes, which is less than Slack does.
const maxMessageBytes = 14_000

// Slack finds mentions and links in angle brackets, even in a fenced block. A zero-width space keeps text from closing one.
var chatText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "`\u200b")

// Message is a chat message, in Slack's markup.
func (s Site) Message(denials []api.Denial) string {
	var b strings.Builder
	b.WriteString("*" + tally(denials) + "*\n")
	for i, d := range denials {
		var links []string
		for _, l := range s.links(d) {
			links = append(links, "<"+l.url+"|"+l.label+">")
		}
		part := "```\n" + report.Clip(chatText.Replace(Text(d)), maxMessageBytes-2000) + "\n```\n" + strings.Join(links, " · ") + "\n"
		if i > 0 && b.Len()+len(part) > maxMessageBytes {
			fmt.Fprintf(&b, "%d more do not fit here. `remit denials list` has them all.\n", len(denials)-i)
			break
		}
		b.WriteString(part)
	}
	return strings.TrimSpace(b.String())
}

func tally(denials []api.Denial) string {
	open := unresolved(denials)
	warnings := len(slices.DeleteFunc(slices.Clone(open), func(d api.Denial) bool { return d.Severity != api.SeverityWarning }))
	var parts []string
	if refused := len(open) - warnings; refused > 0 {
		parts = append(parts, report.Count(refused, "object")+" refused")
	}
	if warnings > 0 {
		parts = append(parts, report.Count(warnings, "warning"))
	}
	if resolved := len(denials) - len(open); resolved > 0 {
		parts = append(parts, fmt.Sprint(resolved, " resolved"))
	}
	return "Remit: " + strings.Join(parts, ", ")
}
