package codeowners

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	gitlabHeader = regexp.MustCompile(`^(\^)?\[([^\]]+)\](?:\[\s*(\d*)\s*\])?(\s.*)?$`)
	gitlabOwner  = regexp.MustCompile(`^@[\w.-]+(/[\w.-]+)*$`)
	gitlabRole   = regexp.MustCompile(`(?i)^(@@(?:developer|maintainer|owner))s?$`)
)

// parseGitLab reads sections. Each applies on its own, and within one the last match wins.
func parseGitLab(f *File, lines []string) {
	current := &section{required: 1}
	f.sections = []*section{current}
	byName := map[string]*section{}
	var defaults []string
	for i, line := range lines {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		header := gitlabHeader.FindStringSubmatch(line)
		if header == nil {
			f.addGitLabEntry(current, i, fields(line), defaults)
			continue
		}
		key := strings.ToLower(header[2])
		if byName[key] == nil {
			byName[key] = &section{name: header[2]}
			f.sections = append(f.sections, byName[key])
		}
		current, defaults = byName[key], f.gitlabOwners(i, fields(header[4]))
		if optional := header[1] != ""; !optional {
			count, _ := strconv.Atoi(header[3]) // A missing count means one.
			current.required = max(current.required, count, 1)
		}
	}
}

func (f *File) addGitLabEntry(s *section, index int, words, defaults []string) {
	glob, excluded := strings.CutPrefix(words[0], "!")
	body := glob
	if strings.HasSuffix(glob, "/") {
		body += "**/*"
	}
	pattern, err := compileGlob(globExpr(strings.TrimPrefix(body, "/"), `[^/]*`, true), !strings.HasPrefix(glob, "/"))
	switch {
	case err != nil:
		f.skip(index, "%q is not a valid pattern", words[0])
	case excluded:
		s.excluded = append(s.excluded, pattern)
	case len(words) == 1:
		s.rules = append(s.rules, rule{pattern: pattern, owners: defaults})
	default:
		s.rules = append(s.rules, rule{pattern: pattern, owners: f.gitlabOwners(index, words[1:])})
	}
}

// gitlabOwners picks the owners out of words. GitLab has no trailing comment:
// a name after a # is an owner too.
func (f *File) gitlabOwners(index int, words []string) []string {
	var owners []string
	prose := false
	for _, word := range words {
		word = strings.TrimSuffix(word, ",")
		prose = prose || strings.HasPrefix(word, "#")
		switch role := gitlabRole.FindStringSubmatch(word); {
		case role != nil:
			owners = append(owners, ownerName(role[1]))
		case gitlabOwner.MatchString(word) || emailAddress.MatchString(word):
			owners = append(owners, ownerName(word))
		case !prose:
			f.skip(index, "%q is not @user, @group, @@role or an email address", word)
		}
	}
	return owners
}
