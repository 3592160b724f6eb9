package pr

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/report"
)

// Write prints the outcome in one of the formats of package report.
func (o *Outcome) Write(w io.Writer, format string) error {
	switch format {
	case report.JSON:
		out := *o
		out.Result = o.ForJSON()
		return report.WriteJSON(w, out)
	case report.Text, report.GitHub:
		fmt.Fprintf(w, "%s\n\n", o.context())
		o.WriteEntries(w)
		if format == report.Text {
			_, err := fmt.Fprintf(w, "%s\n%s\n", o.Summary(), o.Verdict())
			return err
		}
	}
	return o.Result.Write(w, format)
}

// context says what was judged, by which policy, and who stands behind it.
func (o *Outcome) context() string {
	s, title := o.Subject, "The change"
	switch {
	case s.Landed && s.Number > 0:
		title = fmt.Sprintf("Commit %s, from pull request %d", forge.Short(s.Head), s.Number)
	case s.Landed:
		title = "Commit " + forge.Short(s.Head) + ", a direct push"
	case s.Number > 0:
		title = fmt.Sprintf("Pull request %d at %s", s.Number, forge.Short(s.Head))
	}
	lines := []string{title + ": " + report.Count(o.Files, "file") + " and " + report.Count(o.Objects, "object") + " changed"}
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, fmt.Sprintf("  %-10s %s", label+":", report.OneLine(text)))
		}
	}
	add("files", o.fileCounts())
	add("author", o.withTeams(o.People.Author))
	add("pushers", o.withTeams(o.People.Pushers...))
	add("approved", o.withTeams(o.People.Approvals...))
	for _, review := range o.Reviews {
		if !counts(review) {
			add("dropped", "the approval of "+review.By.String()+": "+review.Dropped)
		} else if review.Inferred {
			add("inferred", "the forge gives the time of "+review.By.String()+"'s approval, and not its commit")
		}
	}
	if o.Existing > 0 {
		add("existing", report.Count(o.Existing, "finding")+" from before, which this change does not answer for")
	}
	if o.Sequence == 0 {
		add("policy", "unsigned")
	} else {
		add("policy", fmt.Sprintf("sequence %d", o.Sequence))
	}
	return strings.Join(lines, "\n")
}

// fileCounts accounts for every changed file.
func (o *Outcome) fileCounts() string {
	var parts []string
	for _, state := range [][2]string{{fileJudged, "judged"}, {fileUnknown, "with an unknown effect"}, {fileUnused, "used by nothing"}} {
		if files := o.FileCoverage[state[0]]; len(files) > 0 {
			parts = append(parts, fmt.Sprint(len(files), " ", state[1]))
		}
	}
	return strings.Join(parts, ", ")
}

// pass words a pass. It is a bare "Passed." only if nothing at all was left out.
func (o *Outcome) pass() string {
	var caveats []string
	if n := len(report.AcrossClusters(o.Trusted)); n > 0 {
		caveats = append(caveats, report.Count(n, "change")+" taken on trust")
	}
	if n := len(report.AcrossClusters(o.Unchecked)); n > 0 {
		caveats = append(caveats, report.Count(n, "item")+" not checked")
	}
	if n := o.Coverage.Missing(); n > 0 {
		caveats = append(caveats, fmt.Sprintf("%d of %s not fully rendered", n, report.Count(o.Coverage.Sources, "source")))
	}
	if len(caveats) == 0 {
		return "Passed."
	}
	return "Passed, with " + strings.Join(caveats, " and ") + "."
}

func (o *Outcome) withTeams(logins ...string) string {
	var names []string
	for _, login := range logins {
		teams := slices.DeleteFunc(slices.Sorted(maps.Keys(o.People.Teams)), func(team string) bool { return !slices.Contains(o.People.Teams[team], login) })
		if len(teams) > 0 {
			login += " (" + strings.Join(teams, ", ") + ")"
		}
		names = append(names, login)
	}
	return strings.Join(names, ", ")
}

// Verdict is the outcome in one sentence, short enough for a commit status.
func (o *Outcome) Verdict() string {
	if o.Undecided() {
		return "Could not decide: something was not checked."
	}
	var approvers, rules []string
	for _, f := range o.Findings {
		switch who := strings.Join(f.Approvers, " or "); {
		case f.Level != diag.Error:
		case who != "" && !slices.Contains(approvers, who):
			approvers = append(approvers, who)
		case who == "" && f.Rule == bundles.UnknownChange:
			if !slices.Contains(approvers, "a reviewer") {
				approvers = append(approvers, "a reviewer")
			}
		case who == "" && !slices.Contains(rules, f.Rule):
			rules = append(rules, f.Rule)
		}
	}
	var reasons []string
	if len(rules) > 0 {
		reasons = append(reasons, "breaks "+strings.Join(rules, ", "))
	}
	if len(approvers) > 0 {
		reasons = append(reasons, "needs an approval from "+strings.Join(approvers, ", and from "))
	}
	if reasons == nil {
		return o.pass()
	}
	return report.OneLine("Refused: it " + strings.Join(reasons, ", and ") + ".")
}

// State is the outcome as a commit status shows it.
func (o *Outcome) State() forge.State {
	switch {
	case o.Undecided():
		return forge.Error
	case o.Refused():
		return forge.Failure
	}
	return forge.Success
}

var headings = map[forge.State]string{forge.Success: "passed", forge.Failure: "refused", forge.Error: "could not decide"}

// Markdown gives the outcome as a comment or a job summary. All text from the change is inside code blocks.
func (o *Outcome) Markdown(repo forge.Config) string {
	var b strings.Builder
	heading := headings[o.State()]
	if o.State() == forge.Success {
		heading += strings.TrimSuffix(strings.TrimPrefix(o.pass(), "Passed"), ".")
	}
	fmt.Fprintf(&b, "### Remit: %s\n\n", heading)
	b.WriteString(o.Diff.Warning(forge.MaxComment / 10))
	footer := forge.Block(report.Clip(o.context()+"\n\n"+o.Summary()+"\n"+o.Verdict(), forge.MaxComment/10))
	left := 0
	add := func(f report.Finding, label, text string) {
		where := ""
		if f.File != "" {
			f.Column = 0
			if where = " in " + forge.Code(f.Position.String()); repo.URL != "" && o.Subject.Head != "" {
				where = " in [" + forge.Code(f.Position.String()) + "](" + repo.FileURL(o.Subject.Head, f.File, f.Line) + ")"
			}
		}
		entry := "**" + label + "**" + where + "\n\n" + forge.Block(text) + "\n"
		if b.Len()+len(entry)+len(footer) > forge.MaxComment-100 {
			left++
			return
		}
		b.WriteString(entry)
	}
	for _, fault := range o.Faults {
		add(report.Finding{Position: fault.Position}, "Could not be read", strings.TrimSpace(fault.Message+"\n"+fault.Hint))
	}
	for _, f := range report.AcrossClusters(o.Findings) {
		label := "Warning"
		if f.Level == diag.Error {
			label = "Error"
		}
		add(f, label, report.Denial(f))
	}
	for _, f := range report.AcrossClusters(o.Unchecked) {
		add(f, "Not checked", report.NotChecked(f))
	}
	for _, f := range report.AcrossClusters(o.Trusted) {
		add(f, "Taken on trust", report.Trusted(f))
	}
	for _, note := range o.Notes {
		add(report.Finding{}, "Note", note)
	}
	if left > 0 {
		fmt.Fprintf(&b, "%d more are in the job's log.\n\n", left)
	}
	return b.String() + o.Diff.Markdown(forge.MaxComment-b.Len()-len(footer)) + footer
}
