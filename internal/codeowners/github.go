package codeowners

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var githubOwner = regexp.MustCompile(`^@[\w-]+(/[\w.-]+)?$`)

// parseGitHub reads gitignore-like patterns, of which the last match wins.
func parseGitHub(f *File, lines []string) {
	all := &section{required: 1}
	f.sections = []*section{all}
	for i, line := range lines {
		words := fields(line)
		if at := slices.IndexFunc(words, func(w string) bool { return w[0] == '#' }); at >= 0 {
			words = words[:at]
		}
		if len(words) == 0 {
			continue
		}
		r, err := githubRule(words[0], words[1:])
		if err != nil {
			f.skip(i, "%v", err)
			continue
		}
		all.rules = append(all.rules, r)
	}
}

func githubRule(glob string, owners []string) (r rule, err error) {
	for _, word := range owners {
		if !githubOwner.MatchString(word) && !emailAddress.MatchString(word) {
			return r, fmt.Errorf("%q is not @user, @org/team or an email address", word)
		}
		r.owners = append(r.owners, ownerName(word))
	}
	r.pattern, err = githubPattern(glob)
	return r, err
}

func githubPattern(glob string) (*regexp.Regexp, error) {
	if glob[0] == '!' {
		return nil, errors.New("a pattern cannot be negated on GitHub")
	}
	body := strings.TrimSuffix(glob, "/")
	anyDepth := !strings.Contains(body, "/")
	expr := globExpr(strings.TrimPrefix(body, "/"), `.+`, false)
	switch {
	case body != glob:
		expr += `/.+`
	case !strings.HasSuffix(body, "/*"): // Unlike in gitignore, docs/* stops at the folder's own files.
		expr += `(?:/.+)?`
	}
	return compileGlob(expr, anyDepth)
}
