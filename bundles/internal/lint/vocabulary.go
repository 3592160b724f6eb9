package lint

import (
	"path"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

// class is what a label, an annotation or a part of input.claimed asserts. The
// later the class, the less a rule may do with it.
type class uint8

const (
	ordinary  class = iota // Nothing about people or permission.
	prose                  // Free text of a pull request.
	tag                    // A pull request's label, or the tool that manages an object.
	ownership              // Whose it is.
	author                 // Who wrote it.
	excuse                 // A permission, in words that honest settings use too.
	grant                  // An approval or an exception.
)

// phrases matches whole words in the form that [words] gives. A space in the
// list parts alternatives, and a dash stands for a break between words or none.
func phrases(list string) *regexp.Regexp {
	alternatives := strings.ReplaceAll(strings.Join(strings.Fields(list), "|"), "-", " ?")
	return regexp.MustCompile(`\b(?:` + alternatives + `)\b`)
}

const (
	approvals = `\w*approv\w* lgtm sign(?:ed)?-offs?(?:-by)? (?:reviewed|acked|accepted|verified|granted|allowed|vetted|signed|cleared)-by
		authori[sz]ed(?:-?by)? authori[sz]er sanctioned blessed`
	exceptions = `\w*exempt\w* \w*exceptions? excepted waive[rd]?s? bypass\w* skip\w* break-glass opt(?:ed)?-out
		risk-accept\w* accept(?:ed)?-risk dispensation grandfathered no-(?:policy|verify|checks?|lint|review)`
	policyWords = `polic(?:y|ies) checks? enforce\w* validat\w* admission gatekeeper opa remit kyverno guardrails? compliance rules?`
)

var (
	approvalWords = phrases(approvals)
	grantWords    = phrases(approvals + " " + exceptions)
	excuseWords   = phrases(`allow(?:ed|s)? permit(?:ted)? permission (?:allow|white)-list(?:ed)? ignored? overrid\w* exclu(?:de|ded|sion)
		suppress\w* emergency hotfix urgent force[d]? trusted reviewed reviewers? review verified vetted cleared audited granted
		ack(?:ed|nowledged?)? ok(?:ay|ed)? justification unrestricted unsafe privileged admin`)
	// A permission's date or reason may be required without granting anything.
	detailWords = regexp.MustCompile(`\b(?:at|on|date|time|timestamp|expires?|expiry|until|reason|ticket|url|link)$`)
	switchWords = phrases(`disabled? off`)
	policyWord  = phrases(policyWords)
	offWords    = phrases(`disabled? off false no none ignored?`)
	// With these, a pull request's own text asks for special treatment.
	urgentWords = phrases(`emergency hot-fix urgent overrid\w* force[d]? allow(?:ed)? ignore trusted reviewed ok(?:ay)? trivial`)
	marker      = regexp.MustCompile(`^\[[\w -]{2,}\]$|^[/!@][\w-]+$`)
	authorWords = phrases(`(?:created|authored|requested|submitted|modified|changed|updated|edited|deployed|applied|committed)-by
		(?:pushed|made|written|triggered|initiated|released|added|provisioned)-by authors? creator request[eo]r submitter
		committer deployer user(?:-name)? actor on-behalf-of`)
	ownerWords = phrases(`owners? owned-by ownership teams? squad maintainers? maintained-by`)
	toolWords  = phrases(`managed-by heritage`)

	// Keys under these domains configure a controller, whatever their words.
	controllerDomain = regexp.MustCompile(`(?:^|\.)(?:ingress\.kubernetes\.io|service\.(?:beta\.)?kubernetes\.io|` +
		`security\.(?:alpha|beta)\.kubernetes\.io|istio\.io|linkerd\.io|velero\.io|cert-manager\.io|prometheus\.io|haproxy\.org)$`)

	wordBreak  = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
	notLetters = regexp.MustCompile(`(?:%[a-z]|\\[a-zA-Z]|[^a-zA-Z])+`)
)

// words gives "approved by" for approved-by, approvedBy and APPROVED_BY.
func words(text string) string {
	text = wordBreak.ReplaceAllString(text, "$1$3 $2$4")
	return strings.ToLower(strings.TrimSpace(notLetters.ReplaceAllString(text, " ")))
}

// splitKey parts a key into its prefix, if it has one, and its name.
func splitKey(key string) (domain, name string) {
	if domain, name, ok := strings.Cut(key, "/"); ok && strings.Contains(domain, ".") {
		return domain, name
	}
	return "", key
}

// classOfKey judges a label's or an annotation's key, or a piece of one.
func classOfKey(key string, extra []string) class {
	domain, name := splitKey(key)
	name = words(name)
	// In approvals.acme.example the company's own name says nothing.
	hosts := strings.Split(domain, ".")
	whole := words(strings.Join(hosts[:max(0, len(hosts)-2)], " ")) + " " + name
	switch {
	case controllerDomain.MatchString(domain) && !approvalWords.MatchString(name) && !isListed(key, extra):
		return ordinary
	case grantWords.MatchString(whole) && !detailWords.MatchString(name):
		return grant
	case grantWords.MatchString(whole), excuseWords.MatchString(name), isListed(key, extra),
		switchWords.MatchString(name) && policyWord.MatchString(whole):
		return excuse
	case toolWords.MatchString(name), key == "app.kubernetes.io/created-by":
		return tag
	case authorWords.MatchString(name):
		return author
	case ownerWords.MatchString(name):
		return ownership
	}
	return ordinary
}

var (
	opaWord     = phrases(`opa`)
	toggleWords = phrases(`enabled? active mode`)
)

// namesPolicy reports whether a key is about policy itself, so that a value such as "off" opts out. The
// prefix opa.acme.example says only which tool reads the key, unless the name is a plain switch.
func namesPolicy(key string) bool {
	domain, name := splitKey(key)
	prefix := words(domain)
	if !toggleWords.MatchString(words(name)) {
		prefix = opaWord.ReplaceAllString(prefix, "")
	}
	return policyWord.MatchString(prefix + " " + words(name))
}

// isListed matches a key against identityKeys. An entry holds in any spelling,
// and one without a prefix holds under every prefix.
func isListed(key string, entries []string) bool {
	_, name := splitKey(key)
	return slices.ContainsFunc(entries, func(entry string) bool {
		return slices.ContainsFunc([]string{key, name}, func(candidate string) bool {
			if strings.Contains(entry, "*") {
				matched, _ := path.Match(entry, candidate)
				return matched
			}
			return letters(entry) == letters(candidate)
		})
	})
}

var separators = strings.NewReplacer("-", "", "_", "", ".", "")

func letters(text string) string { return strings.ToLower(separators.Replace(text)) }

func anyMatches(pattern *regexp.Regexp, texts []string) bool {
	return slices.ContainsFunc(texts, func(text string) bool { return pattern.MatchString(words(text)) })
}

// saysNo reports whether a value withdraws what its key would assert.
func saysNo(value string) bool {
	return slices.Contains([]string{"", "false", "no", "0", "none", "off", "disabled"}, strings.ToLower(value))
}

var (
	ticketPrefix = regexp.MustCompile(`^\W*[A-Z][A-Z0-9]+-$`)
	longWord     = regexp.MustCompile(`\pL{3}`)
)

// describesShape reports whether a pattern names nobody: it has no word in it,
// or asks for a ticket's number.
func describesShape(pattern string, isRegexp bool) bool {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if !isRegexp || err != nil {
		return !longWord.MatchString(pattern) || ticketPrefix.MatchString(pattern)
	}
	var hasWord, hasNumber bool
	var visit func(*syntax.Regexp)
	visit = func(r *syntax.Regexp) {
		hasWord = hasWord || r.Op == syntax.OpLiteral && longWord.MatchString(string(r.Rune))
		hasNumber = hasNumber || r.Op == syntax.OpCharClass && string(r.Rune) == "09"
		for _, sub := range r.Sub {
			visit(sub)
		}
	}
	visit(parsed)
	return !hasWord || hasNumber
}
