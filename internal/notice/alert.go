package notice

import "strings"

// Alert is news from the gate, which belongs to no denial.
type Alert struct {
	// Title is the gate's own words. Text may hold anybody's.
	Title, Text string
	// Forge and Page are the addresses of the change and of the decision on it. Either may be empty.
	Forge, Page string
}

// Message is a chat message, in Slack's markup.
func (a Alert) Message() string {
	var links []string
	for _, l := range []link{{"The change", a.Forge}, {"The decision", a.Page}} {
		if l.url != "" {
			links = append(links, slack.link(l))
		}
	}
	return strings.TrimSpace(chatTitle(a.Title) + slack.block(a.Text) + strings.Join(links, " · "))
}
