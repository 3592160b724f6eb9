// Package helm renders charts with the helm program.
//
// [Runner.Template] copies a chart out of the confined tree, adds the
// dependencies that the policy allows, and runs "helm template" on the copy with
// an empty environment. Helm itself fetches nothing, and sees no plugin, no
// credential and no cluster.
package helm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/bound"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
)

const (
	maxOutputBytes = 64 << 20
	maxErrorBytes  = 2 << 10
)

// Runner renders charts.
type Runner struct {
	// Program is looked up on the PATH. Empty means helm.
	Program string
	Fetcher *remote.Fetcher
	Limits  bound.Limits
	// Cluster is what charts are told about the cluster.
	Cluster Capabilities
	// AwaitCluster makes Template stop before it runs helm, and say what the chart would ask the cluster.
	AwaitCluster bool
}

// Release is a chart and how to render it.
type Release struct {
	// Path is the chart's folder or archive in the tree, unless Remote is set.
	Path   string
	Remote *remote.ChartRef

	Name, Namespace string
	// Defaults names files that take the place of values.yaml: in the tree, or in a remote chart.
	Defaults []string
	// Values apply in order, and Settings after them.
	Values             []Values
	IgnoreMissingFiles bool
	Settings           []Setting

	SkipCRDs, SkipTests bool
	KubeVersion         string
	APIVersions         []string
	// Live says that the reconciler lets the chart look into the cluster.
	Live bool
	// DefinedByTemplates makes the place of a local chart's object its template, rather than its unit.
	DefinedByTemplates bool
}

// Values are given as Data, or as a File in the chart.
type Values struct {
	Layer
	File string
}

// Setting is one value, in the syntax of helm's --set.
type Setting struct {
	Flag        SetFlag
	Name, Value string
	// At is where it is written.
	At rendered.Locator `json:"-"`
}

// SetFlag says how helm reads a setting's value.
type SetFlag string

// With SetFile, a setting's Value is the file's content.
const (
	Set       SetFlag = "--set"
	SetString SetFlag = "--set-string"
	SetFile   SetFlag = "--set-file"
)

// Template renders a release. A chart or dependency that may not be fetched is a gap.
// Its objects are to be located with [Release.Locator].
func (r Runner) Template(ctx context.Context, fsys tree.FS, release Release) (rendered.Product, error) {
	l := loader{Runner: r, fsys: fsys}
	c, err := l.load(ctx, release)
	for i := range l.gaps {
		l.gaps[i].Namespace = release.Namespace
	}
	product := rendered.Product{Gaps: l.gaps}
	if c == nil || err != nil {
		return product, err
	}
	if r.AwaitCluster {
		return rendered.Product{AwaitsCluster: true, ProbedGroups: c.probedGroups(release)}, nil
	}
	release = release.withCapabilities(r.Cluster)
	printed, err := r.objects(ctx, c, release)
	if exit := new(exec.ExitError); l.incomplete && errors.As(err, &exit) && ctx.Err() == nil {
		// Its templates may call those of the dependency.
		gap := l.gaps[0]
		gap.Position, gap.What = rendered.Position{}, "the rest of the chart "+fsys.Origin(release.Path)+": it does not render without its dependencies"
		product.Gaps = append(product.Gaps, gap)
		return product, nil
	}
	t := newTracer(r, c, release)
	for _, o := range printed {
		product.Drafts = append(product.Drafts, rendered.Draft{Value: o.value, Locate: t.locator(o.template, o.value)})
	}
	return product, err
}

func (r Runner) run(ctx context.Context, c *chart, release Release) ([]byte, error) {
	program, err := exec.LookPath(cmp.Or(r.Program, "helm"))
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return nil, diag.WithHint(errors.New("rendering a chart needs the helm program, which was not found"),
			"install Helm 3.16 or later and put it on PATH, or name it with --helm")
	}
	dir, err := os.MkdirTemp("", "remit-chart-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	files, args, err := c.arguments(release)
	if err == nil {
		err = write(dir, files)
	}
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	stdout, stderr := &capped{room: maxOutputBytes, strict: true}, &capped{room: maxErrorBytes}
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, []string{}, stdout, stderr, time.Second
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	limitMemory(cmd.Process.Pid, r.Limits.Bytes())
	if err := cmd.Wait(); stdout.full {
		return nil, fmt.Errorf("the chart renders to more than %d MiB", maxOutputBytes>>20)
	} else if err != nil {
		return nil, runError{err, stderr.kept.String()}
	}
	return stdout.kept.Bytes(), nil
}

// arguments gives the files that helm needs in its working folder, and its command line.
func (c *chart) arguments(release Release) (files map[string][]byte, args []string, err error) {
	files = map[string][]byte{}
	for name, data := range c.files {
		files[path.Join("chart", name)] = data
	}
	file := func(data []byte) string {
		name := "values-" + strconv.Itoa(len(args))
		files[name] = data
		return name
	}
	// A values schema can refer to any URL, and helm would fetch it.
	args = []string{"template", "--skip-schema-validation", "--include-crds=" + strconv.FormatBool(!release.SkipCRDs),
		"--namespace=" + cmp.Or(release.Namespace, "default"), "--kube-version=" + release.KubeVersion}
	for _, version := range release.APIVersions {
		args = append(args, "--api-versions="+version)
	}
	for _, values := range release.Values {
		data, found := c.files[path.Clean(values.File)]
		if values.File == "" {
			data, _ = json.Marshal(nested.Merge(nil, values.Data)) // It was read as JSON.
		} else if !found && !release.IgnoreMissingFiles {
			return nil, nil, fmt.Errorf("the chart has no values file %s", values.File)
		}
		args = append(args, "--values="+file(data))
	}
	for _, s := range release.Settings {
		if s.Flag == SetFile {
			if strings.ContainsAny(s.Name, "=,") { // It could name a second file, anywhere on this machine.
				return nil, nil, fmt.Errorf("the name of the file parameter %q holds = or a comma", s.Name)
			}
			s.Value = file([]byte(s.Value))
		}
		args = append(args, string(s.Flag)+"="+s.Name+"="+s.Value)
	}
	return files, append(args, "--", release.Name, "./chart"), nil
}

func write(dir string, files map[string][]byte) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, data := range files {
		if err := errors.Join(root.MkdirAll(path.Dir(name), 0o700), root.WriteFile(name, data, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// runError is a run of helm that failed.
type runError struct {
	cause  error
	stderr string
}

func (e runError) Unwrap() error { return e.cause }

func (e runError) Error() string {
	if strings.Contains(e.stderr, "out of memory") || strings.Contains(e.stderr, "cannot allocate memory") {
		return "helm was stopped at the memory limit"
	}
	text, _, _ := strings.Cut(e.stderr, "Use --debug flag")
	if _, cause, ok := strings.Cut(text, "Error: "); ok {
		text = cause
	}
	return "helm: " + cmp.Or(strings.Join(strings.Fields(text), " "), e.cause.Error())
}

// capped keeps the start of what is written. If strict, it then ends the stream.
type capped struct {
	kept         bytes.Buffer
	room         int
	strict, full bool
}

func (c *capped) Write(p []byte) (int, error) {
	n, _ := c.kept.Write(p[:min(len(p), c.room)])
	c.room -= n
	if c.full = c.full || n < len(p); c.full && c.strict {
		return n, bytes.ErrTooLarge
	}
	return len(p), nil
}
