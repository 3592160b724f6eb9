// Package imports holds the test of the direction in which Remit's packages import each other.
package imports

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/remit/remit/"

// drivers gather objects and print verdicts. Only cmd/remit wires one to another.
var drivers = []string{"internal/check", "internal/pr", "internal/agent", "internal/impact", "server"}

// leaves import nothing of Remit but each other, so every layer may use them.
var leaves = []string{"internal/atomicfile", "internal/diag", "internal/kustomizer", "internal/nested", "internal/redact", "internal/yamldoc"}

func within(pkg string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", folder+"/") })
}

// forbidden says why one package may not import another, or is empty.
func forbidden(from, to string) string {
	sameDriver := slices.ContainsFunc(drivers, func(driver string) bool { return within(from, driver) && within(to, driver) })
	// The server's gate is remit pr run as a service, and its evidence is checked by running that again.
	runsTheGate := within(from, "server", "internal/evidence") && within(to, "internal/pr")
	// To fit a policy to a repository is to run remit check on it.
	fitsAPolicy := within(from, "internal/scaffold") && within(to, "internal/check")
	switch {
	case within(to, "cmd"), within(to, "test") && !strings.HasSuffix(from, "test"):
		return "the product imports no command and no test code"
	case within(from, leaves...) && !within(to, leaves...):
		return "every layer imports this package, so it imports no layer"
	case within(from, "bundles") && !within(to, "bundles") && !within(to, leaves...):
		return "the public API lies beneath the rest"
	case within(to, drivers...) && !within(from, "cmd") && !sameDriver && !runsTheGate && !fitsAPolicy:
		return "only cmd imports a driver; what two drivers share belongs in internal/decide or beneath it"
	case within(from, "internal/decide") && (within(to, "internal/kube", "internal/forge", "internal/gitrepo") || to == "internal/render"):
		return "code that decides does no I/O"
	}
	return ""
}

func TestImportsRunOneWay(t *testing.T) {
	repository, seen := os.DirFS("../.."), 0
	for _, top := range []string{"bundles", "cmd", "internal", "server"} {
		err := fs.WalkDir(repository, top, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), "../../"+name, nil, parser.ImportsOnly)
			if err != nil {
				return err
			}
			for _, spec := range file.Imports {
				if to, own := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); own {
					seen++
					if reason := forbidden(path.Dir(name), to); reason != "" {
						t.Errorf("%s imports %s: %s", name, to, reason)
					}
				}
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if seen == 0 {
		t.Error("no import was found")
	}
}

func TestTheImportsThatOnceExistedAreRefused(t *testing.T) {
	for _, edge := range [][2]string{{"internal/pr", "internal/check"}, {"internal/impact", "internal/agent/kube"}, {"server/internal/attribute", "internal/agent/workload"}} {
		if forbidden(edge[0], edge[1]) == "" {
			t.Errorf("%s may import %s", edge[0], edge[1])
		}
	}
}
