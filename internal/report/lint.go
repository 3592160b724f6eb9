package report

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remit/remit/internal/diag"
)

// Lint is the outcome of linting a policy.
type Lint struct {
	// Dir goes before each file name, so that names hold from where the command ran.
	Dir      string
	Rules    int
	Problems []diag.Problem
}

// Write prints the problems and a summary in the given format.
func (l Lint) Write(w io.Writer, format string) error {
	problems := inDir(l.Dir, l.Problems)
	switch format {
	case Text:
		_, err := fmt.Fprintln(w, Problems(l.Dir, l.Problems)+l.Summary())
		return err
	case JSON:
		return WriteJSON(w, lintJSON(l.Rules, problems))
	case SARIF:
		return writeSARIF(w, lintAnnotations(problems), true)
	case GitHub:
		return writeGitHub(w, lintAnnotations(problems), l.Summary())
	}
	return fmt.Errorf("unknown format %q", format)
}

// Summary is the outcome on one line.
func (l Lint) Summary() string {
	counts := map[diag.Level]int{}
	for _, p := range l.Problems {
		counts[p.Level]++
	}
	var parts []string
	for _, level := range []diag.Level{diag.Error, diag.Warning, diag.Notice} {
		if n := counts[level]; n > 0 {
			parts = append(parts, Count(n, string(level)))
		}
	}
	return "Linted " + Count(l.Rules, "rule") + ": " + cmp.Or(strings.Join(parts, ", "), "no problems") + "."
}

// Problems words each problem of the policy in dir, with an empty line after it.
func Problems(dir string, problems []diag.Problem) string {
	out := &strings.Builder{}
	for _, p := range inDir(dir, problems) {
		if p.File != "" {
			fmt.Fprintf(out, "%s: ", OneLine(p.Position.String()))
		}
		headline := fmt.Sprintf("%s: %s [%s]", p.Level, strings.ReplaceAll(Clean(p.Message), "\n", "\n  "), p.Check)
		fmt.Fprintf(out, "%s\n\n", Block(headline+excerpt(p), problemDetails(p)))
	}
	return out.String()
}

// InDir gives the name of a policy's file as seen from where the command ran.
func InDir(dir, file string) string {
	if file == "" || dir == "" {
		return file
	}
	return path.Join(filepath.ToSlash(dir), file)
}

func inDir(dir string, problems []diag.Problem) []diag.Problem {
	problems = slices.Clone(problems)
	for i := range problems {
		p := &problems[i]
		p.File, p.Chain = InDir(dir, p.File), slices.Clone(p.Chain)
		for j := range p.Chain {
			p.Chain[j].File = InDir(dir, p.Chain[j].File)
		}
	}
	return problems
}

// excerptWidth is how much of a long line is shown on each side of the column.
const excerptWidth = 100

// excerpt gives the source line, and a caret under the column.
func excerpt(p diag.Problem) string {
	source := []rune(strings.TrimRight(p.Source, " \t\r\n"))
	if len(source) == 0 {
		return ""
	}
	at := min(max(p.Column-1, 0), len(source))
	show := func(part []rune) string {
		return Clean(strings.NewReplacer("\t", "    ", "\n", " ").Replace(string(part)))
	}
	before, after := show(source[max(0, at-excerptWidth):at]), show(source[at:min(len(source), at+excerptWidth)])
	if at > excerptWidth {
		before = "…" + before
	}
	if at+excerptWidth < len(source) {
		after += "…"
	}
	number := fmt.Sprint(p.Line)
	text := Clean("\n  " + number + " | " + before + after)
	if p.Column > 0 {
		text += "\n  " + strings.Repeat(" ", len(number)) + " | " + strings.Repeat(" ", len([]rune(before))) + "^"
	}
	return text
}

func problemDetails(p diag.Problem) []Detail {
	all := details(Detail{"rule", p.Rule})
	hops := make([]string, len(p.Chain))
	for i, hop := range p.Chain {
		hops[i] = Clip(OneLine(hop.Position.String()+": "+hop.Note), maxCompactBytes)
	}
	if len(hops) > 0 {
		all = append(all, Detail{"chain", strings.Join(hops, "\n")})
	}
	return append(all, details(Detail{"why", p.Why}, Detail{"hint", p.Hint})...)
}

func lintAnnotations(problems []diag.Problem) []annotation {
	all := make([]annotation, len(problems))
	for i, p := range problems {
		all[i] = annotation{Position: p.Position, rule: p.Check, level: p.Level, text: Block(Clean(p.Message), problemDetails(p)), help: p.Hint, chain: p.Chain}
	}
	return all
}

// lintFinding has the keys of a [Finding], so that one script reads both.
type lintFinding struct {
	Rule    string     `json:"rule"`
	Level   diag.Level `json:"level"`
	Message string     `json:"message"`
	Fix     string     `json:"fix"`
	diag.Position
	PolicyRule string     `json:"policyRule,omitempty"`
	Why        string     `json:"why,omitempty"`
	Source     string     `json:"source,omitempty"`
	Chain      []diag.Hop `json:"chain,omitempty"`
}

type lintObject struct {
	Checked  int           `json:"checked"`
	Findings []lintFinding `json:"findings"`
	Notices  []lintFinding `json:"notices"`
}

func lintJSON(rules int, problems []diag.Problem) lintObject {
	out := lintObject{Checked: rules, Findings: []lintFinding{}, Notices: []lintFinding{}}
	for _, p := range problems {
		list := &out.Findings
		if p.Level == diag.Notice {
			list = &out.Notices
		}
		*list = append(*list, lintFinding{
			Rule: p.Check, Level: p.Level, Message: p.Message, Fix: p.Hint, Position: p.Position,
			PolicyRule: p.Rule, Why: p.Why, Source: p.Source, Chain: p.Chain,
		})
	}
	return out
}
