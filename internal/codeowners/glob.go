package codeowners

import (
	"regexp"
	"strings"
)

// fields splits a line at white space that no backslash escapes. The
// backslashes stay, for the pattern syntax to read.
func fields(line string) []string {
	return field.FindAllString(line, -1)
}

var field = regexp.MustCompile(`(?:\\.?|[^\s\\])+`)

// globExpr translates a glob, without its leading and trailing slash, into a
// regular expression. A final ** stands for finalStars.
func globExpr(glob, finalStars string, classes bool) string {
	var expr strings.Builder
	segments := strings.Split(glob, "/")
	for i, segment := range segments {
		last := i == len(segments)-1
		switch {
		case segment == "**" && last:
			expr.WriteString(finalStars)
		case segment == "**":
			expr.WriteString(`(?:.*/)?`)
		case last:
			expr.WriteString(segmentExpr(segment, classes))
		default:
			expr.WriteString(segmentExpr(segment, classes) + "/")
		}
	}
	return expr.String()
}

var (
	plainToken = regexp.MustCompile(`\\.|\*+|.`)
	classToken = regexp.MustCompile(`\\.|\*+|\[[!^]?[^\]]+\]|.`)
)

func segmentExpr(segment string, classes bool) string {
	tokens := plainToken
	if classes {
		tokens = classToken
	}
	return tokens.ReplaceAllStringFunc(segment, func(token string) string {
		switch {
		case token[0] == '*':
			return `[^/]*`
		case token == "?":
			return `[^/]`
		case token[0] == '\\' && len(token) > 1:
			return regexp.QuoteMeta(token[1:])
		case token[0] == '[' && len(token) > 1:
			members := token[1 : len(token)-1]
			if members[0] == '!' || members[0] == '^' {
				return "[^/" + regexp.QuoteMeta(members[1:]) + "]"
			}
			return "[" + regexp.QuoteMeta(members) + "]"
		}
		return regexp.QuoteMeta(token)
	})
}

// compileGlob anchors a translated glob. The s flag lets it match a file name
// that holds a line break, which would otherwise have no owner.
func compileGlob(expr string, anyDepth bool) (*regexp.Regexp, error) {
	if anyDepth {
		expr = `(?:.*/)?` + expr
	}
	return regexp.Compile(`(?s)^` + expr + `$`)
}
