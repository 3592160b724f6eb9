package rendertest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/template"

	sprig "github.com/go-task/slim-sprig/v3"
	"sigs.k8s.io/yaml"

	"github.com/remit/remit/internal/nested"
)

// Main is a TestMain. When the renderer starts the test binary as helm, it runs [Helm] instead of the tests.
func Main(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "template" {
		Helm()
		os.Exit(0)
	}
	os.Exit(m.Run())
}

// StandIn gives the program to run as helm in a package whose TestMain is [Main].
func StandIn(t testing.TB) string {
	t.Helper()
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// Helm is the main function of a stand-in for "helm template". It knows the
// flags that the renderer passes, values, subcharts and Sprig. The end-to-end
// tests run the same cases with the real helm, which keeps the two in step.
func Helm() {
	if err := helmTemplate(os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

// helmRun is one run of the stand-in.
type helmRun struct {
	name, namespace, kubeVersion string
	includeCRDs                  bool
	apiVersions                  apiVersions
	values                       map[string]any
}

type apiVersions []string

// Has is what a chart calls as .Capabilities.APIVersions.Has.
func (a apiVersions) Has(version string) bool { return slices.Contains(a, version) }

func helmTemplate(args []string) error {
	run := helmRun{name: args[len(args)-2], apiVersions: apiVersions{"v1", "apps/v1"}}
	for _, arg := range args[:len(args)-3] {
		if err := run.flag(arg); err != nil {
			return err
		}
	}
	return run.chart(args[len(args)-1], "", run.values)
}

func (r *helmRun) flag(arg string) error {
	switch flag, value, _ := strings.Cut(arg, "="); flag {
	case "--skip-schema-validation":
	case "--include-crds":
		r.includeCRDs = value == "true"
	case "--namespace":
		r.namespace = value
	case "--kube-version":
		r.kubeVersion = "v" + strings.TrimPrefix(cmp.Or(value, "1.36.0"), "v")
	case "--api-versions":
		r.apiVersions = append(r.apiVersions, strings.Split(value, ",")...)
	case "--values":
		values, err := readYAML(value)
		r.values = nested.Merge(r.values, values)
		return err
	case "--set", "--set-string", "--set-file":
		return r.set(flag, value)
	default:
		return fmt.Errorf("unknown flag: %s", flag)
	}
	return nil
}

func (r *helmRun) set(flag, assignment string) error {
	name, text, _ := strings.Cut(assignment, "=")
	if flag == "--set" || flag == "--set-string" {
		if strings.Count(text, ",") > strings.Count(text, `\,`) {
			return fmt.Errorf("failed parsing %s data: a key has no value", flag)
		}
		text = strings.ReplaceAll(text, `\,`, ",")
	}
	var value any = text
	var err error
	switch {
	case flag == "--set-file":
		var data []byte
		data, err = os.ReadFile(text)
		value = string(data)
	case flag == "--set" && (text == "true" || text == "false" || strings.Trim(text, "0123456789") == ""):
		err = yaml.Unmarshal([]byte(text), &value)
	}
	r.values = nested.With(r.values, value, strings.Split(name, ".")...)
	return err
}

func readYAML(name string) (value map[string]any, err error) {
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return value, errors.Join(err, yaml.Unmarshal(data, &value))
}

// chart prints the chart in dir. A subchart, which has a parent, takes its own part of the parent's values.
func (r *helmRun) chart(dir, parent string, values map[string]any) error {
	metadata, metadataErr := readYAML(dir + "/Chart.yaml")
	defaults, err := readYAML(dir + "/values.yaml")
	if err := errors.Join(metadataErr, err); err != nil {
		return err
	}
	name := nested.Text(metadata, "name")
	if parent != "" {
		values = nested.Map(values, name)
	}
	values = nested.Merge(defaults, values)
	subcharts, _ := filepath.Glob(dir + "/charts/*/Chart.yaml")
	for _, subchart := range subcharts {
		if err := r.chart(filepath.Dir(subchart), parent+name+"/charts/", values); err != nil {
			return err
		}
	}
	return r.templates(dir, parent+name, map[string]any{
		"Values": values, "Chart": map[string]any{"Name": name, "Version": metadata["version"]},
		"Release":      map[string]any{"Name": r.name, "Namespace": r.namespace},
		"Capabilities": map[string]any{"APIVersions": r.apiVersions, "KubeVersion": map[string]any{"Version": r.kubeVersion}},
	})
}

func (r *helmRun) templates(dir, source string, data map[string]any) error {
	all := template.New("")
	execute := func(name string, data any) (string, error) {
		var text strings.Builder
		err := all.ExecuteTemplate(&text, name, data)
		return strings.ReplaceAll(text.String(), "<no value>", ""), err
	}
	all.Funcs(sprig.HermeticTxtFuncMap()).Funcs(template.FuncMap{
		"include": execute,
		"lookup":  func(...string) map[string]any { return nil },
		"toYaml": func(value any) (string, error) {
			text, err := yaml.Marshal(value)
			return strings.TrimSuffix(string(text), "\n"), err
		},
	})
	files, _ := filepath.Glob(dir + "/templates/*")
	if crds, _ := filepath.Glob(dir + "/crds/*"); r.includeCRDs {
		files = append(crds, files...)
	}
	libraries, _ := filepath.Glob(dir + "/charts/*/templates/_*")
	if len(files) == 0 {
		return nil
	}
	if _, err := all.ParseFiles(slices.Concat(libraries, files)...); err != nil {
		return err
	}
	for _, file := range files {
		if strings.HasPrefix(filepath.Base(file), "_") {
			continue
		}
		text, err := execute(filepath.Base(file), data)
		if err != nil {
			return err
		}
		fmt.Printf("---\n# Source: %s/%s/%s\n%s\n", source, filepath.Base(filepath.Dir(file)), filepath.Base(file), text)
	}
	return nil
}
