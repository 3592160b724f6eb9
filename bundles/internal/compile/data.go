package compile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/config"
	"github.com/remit/remit/bundles/internal/gatekeeper"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/yamldoc"
)

// dataFile is a data.yaml or data.json. It is compiled into Rego constants, so the lint sees
// its values, a bundle holds it only if a rule reads it, and every evaluator reads it alike.
type dataFile struct {
	name string
	// home is where rules find its value.
	home  ast.Ref
	value any
}

// topData is the home of the data file at the top of the policy, which has no folder to be named after.
var topData = libRoot.Append(ast.StringTerm("_data"))

func isDataName(name string) bool {
	return slices.Contains([]string{"data.yaml", "data.yml", "data.json"}, path.Base(name))
}

// loadData takes the data files out of the YAML files. Under cluster/, one that holds manifests stays a fixture.
func (b *build) loadData() {
	for _, name := range slices.Sorted(maps.Keys(b.files)) {
		if !isDataName(name) {
			continue
		}
		docs, err := yamldoc.Parse(b.files[name])
		if strings.HasPrefix(name, "cluster/") && slices.ContainsFunc(docs, isManifest) {
			continue
		}
		file := &dataFile{name: name, home: homeOf(path.Dir(name))}
		twin := slices.IndexFunc(b.data, func(other *dataFile) bool { return other.home.Equal(file.home) })
		b.data = append(b.data, file)
		switch {
		case err != nil:
			b.add(config.YAMLProblem(name, err))
			b.broken[file.home.String()] = file.home
		case twin >= 0:
			b.refuse(diag.Position{File: name}, diag.CheckCompile, "merge the two files", "%s is this folder's data file already", b.data[twin].name)
		case len(docs) > 1:
			line, column := docs[1].Position()
			b.refuse(diag.Position{File: name, Line: line, Column: column}, diag.CheckCompile, "remove the --- line and merge the two", "a data file holds one document, and a second starts here")
			b.broken[file.home.String()] = file.home
		case len(docs) == 1:
			file.value = docs[0].Value
			b.addData(file)
		}
	}
}

func isManifest(doc *yamldoc.Document) bool {
	fields, _ := doc.Value.(map[string]any)
	_, hasKind := fields["kind"].(string)
	return hasKind && (fields["apiVersion"] != nil || fields["metadata"] != nil || fields["spec"] != nil)
}

var notInName = regexp.MustCompile(`\W`)

// homeOf names a folder as packages do, with an underscore for a hyphen.
func homeOf(folder string) ast.Ref {
	if folder == "." {
		return topData
	}
	home := remitRoot
	for part := range strings.SplitSeq(folder, "/") {
		home = home.Append(ast.StringTerm(notInName.ReplaceAllString(part, "_")))
	}
	return home
}

// addData writes a rule for each key of the file, so that a package of the same name can stand beside it.
func (b *build) addData(file *dataFile) {
	values := map[string]any{"": file.value}
	if fields, ok := file.value.(map[string]any); ok {
		values = fields
	}
	// The name of a rule starts with a variable. If the folder's name cannot be one, each key must be.
	pkg, folder := file.home, ""
	if last := string(file.home[len(file.home)-1].Value.(ast.String)); isRuleName(last) && len(file.home) > len(libRoot) {
		pkg, folder = file.home[:len(file.home)-1], last
	}
	text := fmt.Sprintf("# Generated from %s.\n%v\n", regoValue(file.name), &ast.Package{Path: pkg})
	_, isMapping := file.value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		head := folder
		switch {
		case folder == "" && isRuleName(key):
			head = key
		case folder == "":
			b.refuse(diag.Position{File: file.name, Line: 1}, diag.CheckCompile, "move it to a folder such as lib/tables/",
				"in this folder a data file must be a mapping whose keys are Rego names, and %q is none", key)
			return
		case isMapping:
			head += "[" + regoValue(key) + "]"
		}
		// Through object.get the value has no static type, so a missing key is undefined, as in any data, and no type error.
		text += fmt.Sprintf("\n%s := object.get({\"value\": %s}, \"value\", null)\n", head, regoValue(values[key]))
	}
	b.addGenerated(file.name+".rego", text, diag.Position{File: file.name, Line: 1, Column: 1})
}

func isRuleName(name string) bool {
	return ast.IsVarCompatibleString(name) && !ast.IsKeywordInRegoVersion(name, ast.RegoV1) && !ast.RootDocumentNames.Contains(ast.VarTerm(name)) &&
		name != ast.Wildcard.String()
}

// regoValue writes a value that was decoded from YAML or JSON.
func regoValue(value any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Such a value always encodes.
	return strings.TrimSpace(text.String())
}

// addGenerated adds Rego that the build wrote. Its problems are reported at one place in the author's files.
func (b *build) addGenerated(name, text string, at diag.Position) {
	m := &module{name: name, text: text, version: ast.RegoV1, generated: true, origin: &gatekeeper.Origin{Start: at}}
	if b.parse(m) {
		b.modules[name] = m
	}
}

// dataNamed finds what data.KEY means in a Rego file: that key of the nearest data file in its folder or above.
func (b *build) dataNamed(key, inFile string) (home ast.Ref) {
	nearest := -1
	for _, file := range b.data {
		folder := folderOf(file.name)
		fields, _ := file.value.(map[string]any)
		if _, has := fields[key]; has && strings.HasPrefix(inFile, folder) && len(folder) > nearest {
			nearest, home = len(folder), file.home.Append(ast.StringTerm(key))
		}
	}
	return home
}
