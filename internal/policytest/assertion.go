package policytest

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/report"
)

const atLeastOne = -1

// assertion says how many of a case's violations must match a pattern.
type assertion struct {
	at      diag.Position
	count   int            // Or atLeastOne.
	message *regexp.Regexp // Nil matches all.
}

func parseAssertion(n node) (a assertion, faults []diag.Fault) {
	n.expect("violations", "message")
	a.at = n.position()
	violations := n.get("violations")
	switch count, isCount := violations.value.(int64); {
	case violations.value == nil, violations.value == true, violations.value == "yes":
		a.count = atLeastOne
	case violations.value == false, violations.value == "no":
	case isCount && count >= 0:
		a.count = int(count)
	default:
		faults = append(faults, diag.Fault{Position: violations.position(), Message: fmt.Sprintf("violations is %#v", violations.value), Hint: "write yes, no or a number without quotes"})
	}
	if message := n.get("message"); message.value != nil {
		var err error
		if a.message, err = regexp.Compile(message.text()); err != nil {
			faults = append(faults, diag.Fault{Position: message.position(), Message: err.Error(), Hint: `message is a regular expression: put \ before ( ) [ ] * + and ?`})
		}
	}
	return a, faults
}

func (a assertion) check(messages []string) []diag.Fault {
	matching := 0
	for _, message := range messages {
		if a.message == nil || a.message.MatchString(message) {
			matching++
		}
	}
	if matching == a.count || a.count == atLeastOne && matching > 0 {
		return nil
	}
	var text strings.Builder
	switch a.count {
	case atLeastOne:
		text.WriteString("want at least 1 violation")
	case 0:
		text.WriteString("want no violation")
	default:
		text.WriteString("want exactly " + report.Count(a.count, "violation"))
	}
	if a.message != nil {
		fmt.Fprintf(&text, " matching %#q", a.message)
	}
	fmt.Fprintf(&text, ", got %d", matching)
	for _, message := range messages {
		text.WriteString("\nviolation: " + message)
	}
	return []diag.Fault{{Position: a.at, Message: text.String()}}
}
