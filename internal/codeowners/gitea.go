package codeowners

import (
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
)

var giteaOwner = regexp.MustCompile(`^@?[\w.-]+(/[\w.-]+)?$`)

// parseGitea reads regular expressions over the whole path. Every match adds its owners.
func parseGitea(f *File, lines []string) {
	all := &section{required: 1, additive: true}
	f.sections = []*section{all}
	for i, line := range lines {
		words := giteaWords(line)
		if len(words) == 0 {
			continue
		}
		expr, negated := strings.CutPrefix(words[0], "!")
		// Gitea 1.26 drops a leading slash. Before that, such a pattern matched nothing.
		expr = strings.TrimPrefix(expr, "/")
		pattern, err := giteaPattern(expr, negated)
		if err != nil {
			f.skip(i, "%q is not a regular expression, which is what Gitea expects", words[0])
			continue
		}
		if strings.HasSuffix(expr, "/") || strings.HasSuffix(expr, "/*") {
			f.skip(i, "Gitea reads %q as a regular expression, and it matches no file in that folder; write %s/.*",
				words[0], strings.Trim(expr, "/*"))
		}
		if len(words) == 1 {
			f.skip(i, "%q has no owner", words[0])
		}
		r := rule{pattern: pattern, negated: negated}
		for _, word := range words[1:] {
			if !giteaOwner.MatchString(word) {
				f.skip(i, "%q is not @user or @org/team", word)
				continue
			}
			r.owners = append(r.owners, ownerName(word))
		}
		all.rules = append(all.rules, r)
	}
}

// giteaPattern takes the syntax of both generations: Go's own up to Gitea 1.25,
// and from 1.26 that of regexp2, which adds lookaround.
func giteaPattern(expr string, negated bool) (matcher, error) {
	// Gitea adds the anchors without a group, so each side of a|b has only one.
	expr = "(?s)^" + expr + "$"
	if pattern, err := regexp.Compile(expr); err == nil {
		return pattern, nil
	}
	pattern, err := regexp2.Compile(expr, regexp2.None)
	if err != nil {
		return nil, err
	}
	pattern.MatchTimeout = matchTimeout
	return backtracking{pattern, negated}, nil
}

// matchTimeout is the time that Gitea gives one match.
const matchTimeout = 150 * time.Millisecond

// backtracking is a pattern that can run out of time on a path. It then fails
// closed, so that a crafted file name cannot shake off its owners.
type backtracking struct {
	pattern *regexp2.Regexp
	negated bool
}

func (b backtracking) MatchString(path string) bool {
	matched, err := b.pattern.MatchString(path)
	if err != nil {
		return !b.negated
	}
	return matched
}

var (
	giteaCode   = regexp.MustCompile(`^(?:\\.?|[^\\#])*`)
	giteaEscape = regexp.MustCompile(`\\(.?)`)
)

// giteaWords drops the comment and one level of backslashes.
func giteaWords(line string) []string {
	var words []string
	for _, word := range fields(giteaCode.FindString(line)) {
		words = append(words, giteaEscape.ReplaceAllString(word, "$1"))
	}
	return words
}
