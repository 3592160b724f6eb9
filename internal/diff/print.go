package diff

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/report"
)

// lostForGood reports whether the live object is deleted, and the one that should replace it is refused.
func (o Object) lostForGood() bool {
	return o.Removal == bundles.RemovalReplaced && len(o.RefusedBy) > 0
}

// fate says what happens to the live object, if it is anything but an ordinary update.
func (o Object) fate() string {
	immutable := strings.Join(o.Immutable, ", ") + " cannot be changed in place"
	switch {
	case o.lostForGood():
		return fmt.Sprintf("WILL BE DELETED AND NOT COME BACK: %s, so force deletes it, and the new one breaks %s", immutable, strings.Join(o.RefusedBy, ", "))
	case o.Removal == bundles.RemovalReplaced:
		return "will be deleted and made anew: " + immutable + ", and force is on"
	case len(o.Immutable) > 0:
		return "will fail to apply: " + immutable
	case o.Removal == bundles.RemovalPruned && o.Status != removed:
		return "will be pruned and made anew: the unit that applied it is removed or renamed"
	}
	return map[bundles.Removal]string{
		bundles.RemovalPruned:     "will be pruned",
		bundles.RemovalLeftBehind: "will be left behind in the cluster, as nothing prunes it",
		bundles.RemovalUnmanaged:  "is removed; nothing in the repository says whether it is pruned",
		bundles.RemovalUnknown:    "is removed here; a source that was not rendered may still hold it",
	}[o.Removal]
}

func (v Value) String() string {
	return v.Name + ": " + cmp.Or(v.Before, "(none)") + " -> " + cmp.Or(v.After, "(none)")
}

// section gives a heading and its lines, or nothing if there are none.
func section(heading string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString(heading + ":\n")
	for _, line := range lines {
		b.WriteString("  " + report.OneLine(line) + "\n")
	}
	return b.String() + "\n"
}

// overview gives what a reviewer must not miss: deletions, images, and what could not be rendered.
func (c *Cluster) overview() string {
	var gravest, deletions, failures, images, unknown []string
	for _, o := range c.Objects {
		switch line := o.Object.String() + " " + o.fate(); {
		case o.lostForGood():
			gravest = append(gravest, line)
		case o.Removal == "" && len(o.Immutable) > 0:
			failures = append(failures, line)
		case o.fate() != "":
			deletions = append(deletions, line)
		}
		for _, image := range o.Images {
			images = append(images, o.Object.String()+", container "+image.String())
		}
		if len(o.Unresolved) > 0 {
			unknown = append(unknown, o.Object.String()+": the new value of "+strings.Join(o.Unresolved, ", ")+" is not in the repository")
		}
	}
	for _, u := range c.Unknown {
		line := cmp.Or(u.Object.String(), u.File) + ": " + u.What
		if len(u.Hides) > 0 {
			line += "; " + report.Count(len(u.Hides), "object") + " can no longer be seen"
		}
		unknown = append(unknown, line)
	}
	return section("Deletions", append(gravest, deletions...)) + section("Images", images) + section("Immutable fields", failures) + section("Not rendered", unknown)
}

// details gives the diff of each added or modified object. A removed one is in the overview.
func (c *Cluster) details() (texts []string) {
	for _, o := range c.Objects {
		if o.Text == "" || o.Status == removed {
			continue
		}
		heading := o.Object.String() + ", " + o.Status
		if o.File != "" {
			heading += " (" + o.Position.String() + ")"
		}
		texts = append(texts, report.OneLine(heading)+"\n"+report.Clean(o.Text))
	}
	return texts
}

// noise gives a line that counts the noise, and a line for each noisy value.
func (c *Cluster) noise() (count string, lines []string) {
	objects, restarts := 0, 0
	for _, o := range c.Objects {
		if len(o.Noise) > 0 {
			objects++
		}
		if o.Restarts {
			restarts++
		}
		for _, value := range o.Noise {
			lines = append(lines, o.Object.String()+" "+value.String())
		}
	}
	count = "Noise (chart labels and checksums): " + report.Count(len(lines), "value") + " in " + report.Count(objects, "object")
	if restarts > 0 {
		count += ", which restarts the Pods of " + report.Count(restarts, "workload")
	}
	return count, lines
}

// Summary counts the changes, on one line.
func (d *Diff) Summary() string {
	counts := map[string]int{}
	for _, c := range d.Clusters {
		counts["not rendered"] += len(c.Unknown)
		for _, o := range c.Objects {
			switch {
			case o.Status == modified && o.Removal != "":
				counts["deleted and made anew"]++
			case o.Text == "" && len(o.Unresolved) == 0:
				counts["with only noise"]++
			default:
				counts[o.Status]++
			}
		}
	}
	var parts []string
	for _, kind := range []string{removed, "deleted and made anew", added, modified, "with only noise", "not rendered"} {
		if counts[kind] > 0 {
			parts = append(parts, fmt.Sprint(counts[kind], " ", kind))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no rendered object changes")
}

func (c *Cluster) title() string {
	if c.Name == "" {
		return ""
	}
	return "== Cluster " + report.OneLine(c.Name) + "\n\n"
}

// WriteText prints each cluster's difference. Noise is only counted, unless it is asked for.
func (d *Diff) WriteText(w io.Writer, withNoise bool) {
	for _, c := range d.Clusters {
		fmt.Fprint(w, c.title(), c.overview())
		for _, text := range c.details() {
			fmt.Fprintf(w, "%s\n\n", strings.TrimRight(text, "\n"))
		}
		switch count, lines := c.noise(); {
		case withNoise:
			fmt.Fprint(w, section(count, lines))
		case len(lines) > 0:
			fmt.Fprintf(w, "%s. --noise shows them.\n\n", count)
		}
	}
}

// Warning gives, as Markdown, the objects that the change deletes for good without meaning to. It is empty if there are none.
func (d *Diff) Warning(limit int) string {
	var lines []string
	for _, c := range d.Clusters {
		for _, o := range c.Objects {
			if o.lostForGood() {
				lines = append(lines, report.OneLine(strings.TrimPrefix(c.Name+": ", ": ")+o.Object.String()+" "+o.fate()))
			}
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return "**Merging this deletes a live object that cannot be made again.**\n\n" + forge.Block(report.Clip(strings.Join(lines, "\n"), limit)) + "\n"
}

// Markdown gives the difference as a folded part of a comment, in at most limit bytes.
// What does not fit is counted. All text from the change is inside code blocks.
func (d *Diff) Markdown(limit int) string {
	const frame = 400
	if len(d.Clusters) == 0 || limit < frame {
		return ""
	}
	room, omitted := limit-frame, 0
	fit := func(part string) string {
		if len(part) > room {
			omitted++
			return ""
		}
		room -= len(part)
		return part
	}
	// Every cluster's overview gets its room before any detail does.
	parts := make([]string, len(d.Clusters))
	for i, c := range d.Clusters {
		if text := c.title() + c.overview(); text != "" {
			parts[i] = fit(forge.Block(report.Clip(text, max(room/(len(d.Clusters)-i)-frame, frame))) + "\n")
		}
	}
	for i, c := range d.Clusters {
		for _, text := range c.details() {
			parts[i] += fit(forge.BlockIn("diff", text) + "\n")
		}
	}
	for i, c := range d.Clusters {
		if count, lines := c.noise(); len(lines) > 0 {
			parts[i] += cmp.Or(fit(folded(count, forge.Block(section("Changed", lines)))), fit(count+".\n\n"))
		}
	}
	if omitted > 0 {
		parts = append(parts, "The comment has no room for "+report.Count(omitted, "more part")+". `remit diff` prints them all.\n")
	}
	return folded("Rendered diff: "+d.Summary(), strings.Join(parts, ""))
}

func folded(summary, body string) string {
	return "<details><summary>" + summary + "</summary>\n\n" + body + "\n</details>\n\n"
}
