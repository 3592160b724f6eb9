package check

import (
	"bufio"
	"fmt"
	"io"

	"sigs.k8s.io/yaml"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/redact"
	"github.com/remit/remit/internal/report"
)

// printed is an object as "remit render" shows it.
type printed struct {
	Cluster string `json:"cluster"`
	diag.Position
	// Unknown names the fields whose real value is not in the repository.
	Unknown []string       `json:"unknown,omitempty"`
	Object  bundles.Object `json:"object"`
}

// Write prints the objects without their secrets: as one JSON object, or else as YAML documents.
func (in *Input) Write(w io.Writer, format string) error {
	objects := []printed{}
	for _, set := range in.Sets {
		for _, o := range set.Objects {
			p := printed{Cluster: set.Name, Position: o.Locate(), Object: redact.Object(o.Value)}
			for _, path := range o.Unknown {
				p.Unknown = append(p.Unknown, bundles.FieldName(path))
			}
			p.Column = 0
			objects = append(objects, p)
		}
	}
	if format == report.JSON {
		left := (&report.Result{Unchecked: in.Unchecked, Faults: in.Faults}).ForJSON()
		return report.WriteJSON(w, struct {
			Objects   []printed        `json:"objects"`
			Unchecked []report.Finding `json:"unchecked"`
			Faults    []diag.Fault     `json:"errors"`
		}{objects, left.Unchecked, left.Faults})
	}
	return writeYAML(w, objects)
}

func writeYAML(w io.Writer, objects []printed) error {
	out := bufio.NewWriter(w)
	for _, p := range objects {
		text, err := yaml.Marshal(p.Object)
		if err != nil {
			return fmt.Errorf("print %s: %w", p.Object.Ref(), err)
		}
		fmt.Fprintf(out, "---\n# origin: %s\n", report.OneLine(p.Position.String()))
		if p.Cluster != "" {
			fmt.Fprintf(out, "# cluster: %s\n", report.OneLine(p.Cluster))
		}
		for _, field := range p.Unknown {
			fmt.Fprintf(out, "# not known: %s\n", report.OneLine(field))
		}
		fmt.Fprintf(out, "%s", text)
	}
	return out.Flush()
}

// Summary counts the objects and what was left out, on one line.
func (in *Input) Summary() string {
	line := "Rendered " + report.Count(objects(in.Sets), "object")
	if len(in.Sets) > 1 {
		line += " for " + report.Count(len(in.Sets), "cluster")
	}
	if left := len(in.Unchecked) + len(in.Trusted); left > 0 {
		line += fmt.Sprintf(": %d not followed", left)
	}
	return line + "."
}
