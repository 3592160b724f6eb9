package codeowners

import (
	"regexp"
	"strings"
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
		// Gitea adds the anchors without a group, so each side of a|b has only one.
		pattern, err := regexp.Compile("(?s)^" + expr + "$")
		if err != nil {
			f.skip(i, "%q is not a regular expression, which is what Gitea expects", words[0])
			continue
		}
		if strings.HasPrefix(expr, "/") || strings.HasSuffix(expr, "/") || strings.HasSuffix(expr, "/*") {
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
