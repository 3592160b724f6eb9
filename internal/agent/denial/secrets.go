package denial

import (
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/agent/webhook"
	"github.com/remit/remit/internal/api"
)

const withheldWords = "its words are withheld, because they may quote a value that the reconciler took from a Secret"

// Withhold returns the violations without the words of the rule or the gate. Masking would not
// do: the agent may not read the Secret, and the API server rewrites a value such as 8192Gi to 8Ti.
func Withhold(violations []api.Violation) []api.Violation {
	violations = slices.Clone(violations)
	for i := range violations {
		violations[i].Message, violations[i].Fix, violations[i].Withheld = withheldWords, "", true
	}
	return violations
}

// fluxMask is what Flux writes over each of a Secret's values, wherever in its message the same letters occur.
const fluxMask = "*****"

// phrases are those by which [Parse] finds its way, longest first.
var phrases = [][]string{
	{"admission", "webhook", `"` + webhook.Name + `"`, "denied", "the", "request:"},
	{"denied", "the", "request:"}, {"failed", "calling", "webhook"},
	{"admission", "webhook"}, {"denied", "request:"}, {"violates", "PodSecurity"}, {"dry-run", "failed"}, {"apply", "failed:"},
}

// unmaskPhrases puts back the letters that Flux has masked in the phrases. It learns nothing of the rest.
func unmaskPhrases(message string) string {
	if !strings.Contains(message, fluxMask) {
		return message
	}
	words := strings.Split(message, " ")
	patterns := map[string]*regexp.Regexp{}
	couldBe := func(word, plain string) bool {
		if !strings.Contains(word, fluxMask) {
			return word == plain
		}
		if patterns[word] == nil {
			patterns[word] = regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(word), regexp.QuoteMeta(fluxMask), ".+") + "$")
		}
		return patterns[word].MatchString(plain)
	}
	legible := func(word string) bool { return word != fluxMask }
	for _, phrase := range phrases {
		for i := 0; i+len(phrase) <= len(words); i++ {
			if window := words[i : i+len(phrase)]; slices.ContainsFunc(window, legible) && slices.EqualFunc(window, phrase, couldBe) {
				copy(window, phrase)
			}
		}
	}
	return strings.Join(words, " ")
}

// garbled reports whether one of Remit's own denials would not be taken for the one that the webhook has reported.
func garbled(d api.UnitDenial) bool {
	return d.DeniedBy != api.DeniedByRemit || strings.Contains(d.Object.String(), fluxMask) ||
		slices.ContainsFunc(d.Violations, func(v api.Violation) bool {
			return v.Rule == api.DeniedByRemit || strings.Contains(v.Rule+v.Field, fluxMask)
		})
}
