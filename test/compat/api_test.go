package compat

import (
	"bytes"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"

	"github.com/remit/remit/test/harness"
)

const module = "github.com/remit/remit/"

// publicPackages are those that another module can import, and that are not part of the tests.
var publicPackages = []string{"bundles", "rego", "server"}

func TestTheReleasedGoAPIRemains(t *testing.T) {
	today := compiled(t)
	if release, pinning := Pinning(); pinning {
		for _, name := range publicPackages {
			pkg, err := today.Import(module + name)
			must(t, err)
			var data bytes.Buffer
			// Without a file set no positions are written, and so no paths.
			must(t, gcexportdata.Write(&data, nil, pkg))
			release.Write(t, "api/"+name+".gz", data.Bytes())
		}
	}
	Each(t, func(t *testing.T, release Release) {
		files, err := os.ReadDir(release.Path("api"))
		must(t, err)
		for _, file := range files {
			data := bytes.NewReader(release.Read(t, "api/"+file.Name()))
			released, err := gcexportdata.Read(data, token.NewFileSet(), map[string]*types.Package{}, module+strings.TrimSuffix(file.Name(), ".gz"))
			must(t, err)
			for _, change := range breakingChanges(t, released, today.Import) {
				t.Error(change)
			}
		}
	})
}

// compiled reads packages' types from the build cache, which costs nothing once they are built.
func compiled(t *testing.T) types.Importer {
	list := harness.Program(t, "go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}")
	for _, name := range publicPackages {
		list.Args = append(list.Args, module+name)
	}
	harness.RemitBinary(t) // A cold build takes longer than a command may.
	files := map[string]string{}
	for line := range strings.Lines(list.Expect(t, 0).Stdout) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
}

// changedName finds the top-level name in one of apidiff's messages, such as "(*Bundle).Review: removed".
var changedName = regexp.MustCompile(`^\(?\*?(\w+)`)

// breakingChanges compares a public package with today's. Apidiff compares types of other packages
// by name alone, so the internal types that the API hands out are compared here as well.
func breakingChanges(t *testing.T, released *types.Package, load func(path string) (*types.Package, error)) (changes []string) {
	reach := exposure{}
	for _, name := range released.Scope().Names() {
		if object := released.Scope().Lookup(name); object.Exported() {
			reach.add(object.Type())
		}
	}
	packages := map[*types.Package]bool{released: true}
	for name := range reach {
		packages[name.Pkg()] = true
	}
	for old := range packages {
		current, err := load(old.Path())
		if err != nil {
			t.Fatalf("package %s was part of the released API: %v", old.Path(), err)
		}
		for _, change := range apidiff.Changes(old, current).Changes {
			name, _ := old.Scope().Lookup(changedName.FindStringSubmatch(change.Message)[1]).(*types.TypeName)
			if !change.Compatible && (old == released || reach[name]) {
				changes = append(changes, old.Name()+"."+change.Message)
			}
		}
	}
	slices.Sort(changes)
	return changes
}

// exposure is the set of this module's named types that a user of an API can come to hold.
type exposure map[*types.TypeName]bool

func (e exposure) add(typ types.Type) {
	switch typ := types.Unalias(typ).(type) {
	case *types.Named:
		name := typ.Obj()
		if e[name] || name.Pkg() == nil || !strings.HasPrefix(name.Pkg().Path(), module) {
			return
		}
		e[name] = true
		e.add(typ.Underlying())
		for method := range typ.Methods() {
			e.addMember(method)
		}
	case *types.Struct:
		for field := range typ.Fields() {
			e.addMember(field)
		}
	case *types.Interface:
		for method := range typ.Methods() {
			e.addMember(method)
		}
	case *types.Signature:
		for _, variable := range slices.AppendSeq(slices.Collect(typ.Params().Variables()), typ.Results().Variables()) {
			e.add(variable.Type())
		}
	case *types.Map:
		e.add(typ.Key())
		e.add(typ.Elem())
	case interface{ Elem() types.Type }:
		e.add(typ.Elem())
	}
}

func (e exposure) addMember(member types.Object) {
	if member.Exported() {
		e.add(member.Type())
	}
}

// sources is a small module, as the declarations of each package.
type sources map[string]string

func (s sources) Import(path string) (*types.Package, error) {
	files, name := token.NewFileSet(), strings.TrimPrefix(path, module)
	file, err := parser.ParseFile(files, name+".go", "package "+name+"\n"+s[name], 0)
	if err != nil {
		return nil, err
	}
	return (&types.Config{Importer: s}).Check(path, files, []*ast.File{file}, nil)
}

func TestWhatCountsAsABreak(t *testing.T) {
	const public = `import "` + module + `inner"; type Rule = inner.Rule; type Client struct{ cache inner.Cache }; `
	released, err := sources{"public": public + "func Open() {}", "inner": "type Rule struct{ ID string }; type Cache struct{ Size int }"}.Import(module + "public")
	must(t, err)
	for _, tc := range []struct{ name, public, inner, want string }{
		{"additions", "func Open() {}; func Close() {}", "type Rule struct{ ID, Fix string }; type Cache struct{ Size int }", ""},
		{"a type that nobody can reach", "func Open() {}", "type Rule struct{ ID string }; type Cache struct{}", ""},
		{"a function is gone", "", "type Rule struct{ ID string }; type Cache struct{ Size int }", "public.Open: removed"},
		{"a field is gone behind an alias", "func Open() {}", "type Rule struct{}; type Cache struct{ Size int }", "inner.Rule.ID: removed"},
		{"a struct can no longer be compared", "func Open() {}", "type Rule struct{ ID string; Path []string }; type Cache struct{ Size int }", "inner.Rule: old is comparable, new is not"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			today := sources{"public": public + tc.public, "inner": tc.inner}
			if got := strings.Join(breakingChanges(t, released, today.Import), "\n"); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
