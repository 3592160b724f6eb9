package scaffold

import (
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/render/allowlist"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/report"
)

const settingsFile = "remit.yaml"

// The parts of the shipped remit.yaml that are replaced. Each runs to the next empty line.
var (
	clustersExample = regexp.MustCompile(`(?m)^(## .*\n)*#clusters:\n(.+\n)*`)
	renderBlock     = regexp.MustCompile(`(?m)^render:\n(.+\n)*`)
)

// settings edits the text of the shipped remit.yaml, which keeps its comments and examples.
func (f *Fitting) settings(text string) string {
	if len(f.Clusters) > 0 {
		text = clustersExample.ReplaceAllLiteralString(text, f.clustersBlock())
	}
	const aboutRender = "# What Remit may fetch to render the repository. With strict, what it cannot render fails `remit check`.\n"
	text = renderBlock.ReplaceAllLiteralString(text, aboutRender+allowlist.Block(f.Render))
	for _, rule := range slices.Backward(slices.Sorted(maps.Keys(f.Broken))) {
		key := "\n  " + rule + ":\n"
		if !strings.Contains(text, key) {
			text = strings.Replace(text, "\nrules:\n", "\nrules:"+key, 1)
		}
		text = strings.Replace(text, key, key+"    enforcement: warn # Remove this line once the repository keeps the rule.\n", 1)
	}
	return text
}

func (f *Fitting) clustersBlock() string {
	var b strings.Builder
	b.WriteString("# Each name is what that cluster's agent is started with. Its reconciler starts from its roots.\n")
	mark := ""
	if f.Outside > 0 {
		b.WriteString("# The repository has objects outside these roots. Uncomment the roots to leave those unjudged.\n")
		mark = "#"
	}
	all := ""
	if f.Incomplete {
		b.WriteString("# An ApplicationSet asks Argo CD for its clusters. Add each of those, with its labels, and uncomment the list.\n")
		all = "#"
	}
	b.WriteString(all + "clusters:\n")
	for _, cluster := range f.Clusters {
		fmt.Fprintf(&b, "%s  - name: %s\n", all, allowlist.Scalar(cluster.Name))
		if len(cluster.Roots) > 0 {
			b.WriteString(all + mark + "    roots:\n")
		}
		for _, root := range cluster.Roots {
			b.WriteString(all + mark + "      - " + allowlist.Scalar(root) + "\n")
		}
	}
	return b.String()
}

// Describe prints what was chosen.
func (f *Fitting) Describe(w io.Writer) {
	fmt.Fprintf(w, "Read %s. Without fetching anything, %d of %s could be rendered in full.\n\n",
		report.Count(f.Objects, "object"), f.Rendered, report.Count(f.Sources, "source"))
	var clusters, own, broken []string
	for _, cluster := range f.Clusters {
		clusters = append(clusters, strings.TrimSuffix(cluster.Name+": "+report.Clip(strings.Join(cluster.Roots, ", "), 200), ": "))
	}
	if f.Outside > 0 {
		clusters = append(clusters, fmt.Sprintf("The roots are left as comments, since they would leave %s unjudged.", report.Count(f.Outside, "object")))
	}
	if f.Incomplete {
		clusters = append(clusters, "An ApplicationSet asks Argo CD for its clusters, which the repository does not show. So remit.yaml names none: list them all there.")
	}
	own = slices.Clone(f.Render.Repositories)
	for _, artifact := range f.Render.Artifacts {
		own = append(own, artifact.URL+", packed from the folder "+artifact.Path)
	}
	for _, rule := range slices.Sorted(maps.Keys(f.Broken)) {
		broken = append(broken, rule+": "+report.Count(f.Broken[rule], "finding"))
	}
	section(w, "Clusters", clusters, "none was told apart, so all objects are judged together")
	section(w, "Taken to mean this repository", own, "")
	section(w, "Charts may be fetched from", hosts(f.Render.ChartRepositories), "")
	section(w, "Bases may be fetched from", hosts(f.Render.Bases), "")
	section(w, "Other repositories, refs and artifacts may be fetched from", hosts(f.Render.Sources), "")
	section(w, "Rules that are broken already, and only warn", broken, "none")
	if f.Rendered < f.Sources {
		fmt.Fprint(w, "What was not rendered may break more rules. To start with a warning, give a rule \"enforcement: warn\" in remit.yaml.\n\n")
	}
}

func section(w io.Writer, title string, lines []string, ifEmpty string) {
	if len(lines) == 0 && ifEmpty == "" {
		return
	}
	if len(lines) == 0 {
		lines = []string{ifEmpty}
	}
	fmt.Fprintln(w, title+":")
	for _, line := range lines {
		fmt.Fprintln(w, "  "+report.OneLine(line))
	}
	fmt.Fprintln(w)
}

func hosts(urls []string) (lines []string) {
	counts := map[string]int{}
	for _, url := range urls {
		counts[remote.Host(url)]++
	}
	for _, host := range slices.Sorted(maps.Keys(counts)) {
		if counts[host] > 1 {
			host += fmt.Sprintf(" (%d URLs)", counts[host])
		}
		lines = append(lines, host)
	}
	return lines
}
