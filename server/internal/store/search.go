package store

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/remit/remit/internal/api"
)

// conditions builds a WHERE clause on the table denials, and numbers its parameters.
type conditions struct {
	terms []string
	args  []any
}

// arg returns the placeholder for a value.
func (c *conditions) arg(value any) string {
	c.args = append(c.args, value)
	return fmt.Sprint("$", len(c.args))
}

func (c *conditions) add(term string) { c.terms = append(c.terms, term) }

func (c *conditions) String() string { return strings.Join(c.terms, " AND ") }

// list returns the placeholders for values, with commas between.
func (c *conditions) list(values []string) string {
	placeholders := make([]string, len(values))
	for i, value := range values {
		placeholders[i] = c.arg(value)
	}
	return strings.Join(placeholders, ", ")
}

// folded gives the form in which a filter's value is looked up, so that its case makes no difference.
func folded(value string) string { return strings.ToLower(storable(indexed(value))) }

func (c *conditions) hasFacet(facet Tag) string {
	return fmt.Sprintf(`id IN (SELECT denial FROM denial_facets WHERE name = %[1]s AND value IN (SELECT value FROM denial_counts WHERE name = %[1]s AND folded = %[2]s))`,
		c.arg(facet.name), c.arg(folded(facet.value)))
}

// facetsOf lists the facets that a denial must all have to match a filter.
func facetsOf(filter api.DenialFilter) []Tag {
	facets := []Tag{{"team", filter.Team}, {"namespace", filter.Namespace}, {"author", filter.Author}}
	if filter.Cluster != "" && filter.Rule != "" {
		facets = append(facets, facetRuleIn(filter.Cluster, filter.Rule))
	} else {
		facets = append(facets, Tag{"cluster", filter.Cluster}, Tag{"rule", filter.Rule})
	}
	return slices.DeleteFunc(facets, func(facet Tag) bool { return facet.value == "" })
}

func matching(filter api.DenialFilter) *conditions {
	c := &conditions{}
	c.add("denials.opened >= " + c.arg(filter.Since))
	for _, column := range [][2]string{{"state", string(filter.State)}, {"severity", string(filter.Severity)}, {"cause", string(filter.Cause)}} {
		if column[1] != "" {
			c.add(column[0] + " = " + c.arg(column[1]))
		}
	}
	for _, facet := range facetsOf(filter) {
		c.add(c.hasFacet(facet))
	}
	if filter.Search != "" {
		c.add(c.search(filter.Search))
	}
	return c
}

// maxWords is enough for the start of a pasted error, which is where a refusal's id is.
const maxWords = 64

var (
	commitPrefix = regexp.MustCompile(`^[0-9a-f]{7,64}$`)
	likeEscapes  = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)
)

// search matches a denial whose own id or refusal's id is anywhere in the text, or that every word describes.
func (c *conditions) search(text string) string {
	words := searchWords(text)
	if len(words) == 0 {
		return "1 = 0"
	}
	var ids, described []string
	for _, word := range words {
		exact, escaped := c.arg(word), likeEscapes.Replace(word)
		ids = append(ids, exact)
		mention := "value = " + exact
		if commitPrefix.MatchString(word) {
			mention = "value LIKE " + c.arg(escaped+"%")
		}
		described = append(described, fmt.Sprintf(`(LOWER(object) LIKE %s ESCAPE '\' OR id IN (SELECT denial FROM denial_tags WHERE name = 'word' AND %s))`,
			c.arg("%"+escaped+"%"), mention))
	}
	return fmt.Sprintf(`(id IN (%[1]s) OR id IN (SELECT denial FROM denial_tags WHERE name = 'refusal' AND value IN (%[1]s)) OR %[2]s)`,
		strings.Join(ids, ", "), strings.Join(described, " AND "))
}

// searchWords splits what somebody typed or pasted into lower-case words without the punctuation
// around them. Of a URL, or of a revision such as main@sha1:ID, it keeps the id at the end.
func searchWords(text string) (words []string) {
	isPunctuation := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for _, field := range strings.Fields(strings.ToLower(text)) {
		if field = strings.TrimFunc(field, isPunctuation); strings.Contains(field, "://") {
			field, _, _ = strings.Cut(strings.ReplaceAll(field, "#", "?"), "?")
			field = path.Base(field)
		} else if strings.Contains(field, "@sha") {
			field = field[strings.LastIndex(field, ":")+1:]
		}
		for word := range strings.SplitSeq(field, "/") {
			if word = strings.TrimFunc(word, isPunctuation); word != "" {
				words = append(words, word)
			}
		}
	}
	return words[:min(len(words), maxWords)]
}

// wordsOf lists what a search finds a denial by, beside its object, its id and its sightings.
func wordsOf(d api.Denial) (words []string) {
	for _, rule := range d.Rules() {
		words = append(words, searchWords(rule)...)
	}
	commits := slices.Clone(d.Attribution.Suspects)
	if d.Attribution.Commit != nil {
		commits = append(commits, *d.Attribution.Commit)
	}
	if d.Resolution != nil && d.Resolution.Commit != nil {
		commits = append(commits, *d.Resolution.Commit)
	}
	for _, commit := range commits {
		if words = append(words, commit.ID); commit.Pull != nil {
			words = append(words, fmt.Sprint(commit.Pull.Number))
		}
	}
	return words
}
