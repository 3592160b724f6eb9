package notice

import (
	"regexp"
	"strings"

	"github.com/remit/remit/internal/report"
)

// part is one piece of a message or a comment: what to do, the facts, and where to read on.
type part struct {
	lead Section
	// facts holds text from clusters and repositories.
	facts string
	links []link
}

// link is made from the server's configuration, so it is safe in markup.
type link struct{ label, url string }

// markup is how a chat or a forge sets text.
type markup struct {
	// block sets any text so that none of it acts as markup.
	block func(text string) string
	link  func(link) string
}

// actsAsMarkup finds what could format, link or mention: any but the plainest characters, and the makings of an address.
var actsAsMarkup = regexp.MustCompile(`[^A-Za-z0-9 ,.:;'()#/-]|\.[A-Za-z]|:/|^/`)

// set gives a part in this markup. The lead is prose, unless a name in it could act as markup.
func (m markup) set(p part) string {
	var b strings.Builder
	switch lead := p.lead; {
	case actsAsMarkup.MatchString(lead.Headline):
		p.facts = blocks(lead) + "\n\n" + p.facts
	case lead.Headline != "":
		b.WriteString(lead.Headline + "\n")
		if details := strings.ReplaceAll(report.Block("", lead.Details), "\n  ", "\n"); details != "" {
			p.facts = details[1:] + "\n\n" + p.facts
		}
	}
	if p.facts != "" {
		b.WriteString(m.block(strings.TrimRight(p.facts, "\n")))
	}
	var links []string
	for _, l := range p.links {
		if l.url != "" {
			links = append(links, m.link(l))
		}
	}
	if len(links) > 0 {
		b.WriteString(strings.Join(links, " · ") + "\n")
	}
	return b.String()
}

func blocks(sections ...Section) string {
	texts := make([]string, len(sections))
	for i, s := range sections {
		texts[i] = report.Block(s.Headline, s.Details)
	}
	return strings.Join(texts, "\n")
}
