// Package pullcases holds pull requests with their right verdicts, for tests on a fake forge and on a real one.
//
// Each case is a txtar file. Its before/ is the default branch, and its after/ a pull request by somebody
// outside the teams platform and networking. The cases are model-written and model-labelled.
package pullcases

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
)

//go:embed testdata/*.txtar
var archives embed.FS

// Case is one pull request.
type Case struct {
	Name string
	// Exits lists the right exit codes of remit pr, with no approval, under the policy that remit init writes.
	Exits []int
	// Before and After hold every file of the repository, by path.
	Before, After map[string]string
}

var exitLine = regexp.MustCompile(`(?m)^# exit: ([0-2|]+)$`)

// All reads every case.
func All() ([]Case, error) {
	names, err := fs.Glob(archives, "testdata/*.txtar")
	if err != nil {
		return nil, err
	}
	var cases []Case
	for _, name := range names {
		data, err := archives.ReadFile(name)
		if err != nil {
			return nil, err
		}
		c, err := parse(strings.TrimSuffix(path.Base(name), ".txtar"), txtar.Parse(data))
		if err != nil {
			return nil, err
		}
		cases = append(cases, c)
	}
	return cases, nil
}

func parse(name string, archive *txtar.Archive) (Case, error) {
	c := Case{Name: name, Before: map[string]string{}, After: map[string]string{}}
	exit := exitLine.FindSubmatch(archive.Comment)
	if exit == nil {
		return c, fmt.Errorf("case %s has no exit line", name)
	}
	for _, code := range strings.ReplaceAll(string(exit[1]), "|", "") {
		c.Exits = append(c.Exits, int(code-'0'))
	}
	for _, file := range archive.Files {
		side, rest, _ := strings.Cut(file.Name, "/")
		files, ok := map[string]map[string]string{"before": c.Before, "after": c.After}[side]
		if !ok {
			return c, fmt.Errorf("case %s has a file outside before/ and after/: %s", name, file.Name)
		}
		files[rest] = string(file.Data)
	}
	return c, nil
}
