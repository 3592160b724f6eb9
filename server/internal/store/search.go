package store

import (
	"context"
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

// hasTag matches a tag whatever its case. The exact form is tried too, because SQLite lowers only ASCII.
func (c *conditions) hasTag(name, value string) string {
	return fmt.Sprintf(`id IN (SELECT denial FROM denial_tags WHERE name = %s AND (value = %s OR LOWER(value) = %s))`,
		c.arg(name), c.arg(indexed(value)), c.arg(strings.ToLower(value)))
}

func matching(filter api.DenialFilter) *conditions {
	c := &conditions{}
	c.add("opened >= " + c.arg(filter.Since))
	for _, column := range [][2]string{{"state", string(filter.State)}, {"severity", string(filter.Severity)}, {"cause", string(filter.Cause)}} {
		if column[1] != "" {
			c.add(column[0] + " = " + c.arg(column[1]))
		}
	}
	tags := []Tag{{"team", filter.Team}, {"cluster", filter.Cluster}, {"rule", filter.Rule}, {"namespace", filter.Namespace}, {"author", filter.Author}}
	if filter.Cluster != "" && filter.Rule != "" {
		tags = append(tags, tagRuleIn(filter.Cluster, filter.Rule))
	}
	for _, tag := range tags {
		if tag.value != "" {
			c.add(c.hasTag(tag.name, tag.value))
		}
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

// wordsOf lists what a search finds a denial by, beside its object and its ids.
func wordsOf(d api.Denial) (words []string) {
	for _, rule := range d.Rules() {
		words = append(words, searchWords(rule)...)
	}
	for _, s := range d.Sightings {
		// A double click selects the digest in remit-0a1b2c3d4e5f without the gate's name.
		words = append(words, s.DenialID[strings.LastIndex(s.DenialID, "-")+1:])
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

// Denials returns the newest denials that match a filter, without their timelines.
func (q Queries) Denials(ctx context.Context, filter api.DenialFilter, limit int) (api.DenialList, error) {
	where := matching(filter)
	total, err := selectOne(ctx, q, only[int], `SELECT COUNT(*) FROM denials WHERE `+where.String(), where.args...)
	if err != nil {
		return api.DenialList{}, err
	}
	page := fmt.Sprintf(`%s ORDER BY opened DESC, id LIMIT %s OFFSET %s`, where, where.arg(limit), where.arg(filter.Offset))
	records, err := q.records(ctx, page, where.args...)
	list := api.DenialList{Denials: make([]api.Denial, len(records)), Total: total}
	for i, r := range records {
		r.Timeline = nil
		list.Denials[i] = r.Denial
	}
	return list, err
}

// FilterValues lists, sorted, the values that a filter's team, cluster, rule, namespace or author can match.
func (q Queries) FilterValues(ctx context.Context, name string) ([]string, error) {
	values, err := selectAll(ctx, q, only[string], `SELECT DISTINCT value FROM denial_tags WHERE name = $1`, name)
	slices.Sort(values) // The two databases collate differently.
	return values, err
}

// indexVersion must grow whenever [Tx.PutRecord] derives something new from a record.
const indexVersion = 1

// reindex stores again the records that an earlier version indexed. Each batch is a
// transaction of its own, so that no database is too large to be upgraded.
func (s *Store) reindex(ctx context.Context) error {
	const batch = 200
	for {
		done := false
		err := s.UpdateDenials(ctx, func(tx *Tx) error {
			records, err := tx.records(ctx, `index_version < $1 LIMIT $2`, indexVersion, batch)
			for _, r := range records {
				if err := tx.PutRecord(ctx, r); err != nil {
					return err
				}
			}
			done = len(records) < batch
			return err
		})
		if err != nil || done {
			return err
		}
	}
}
