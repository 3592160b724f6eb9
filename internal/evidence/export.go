package evidence

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/report"
)

// CSV is the format that [Write] has beside report.Text and report.JSON.
const CSV = "csv"

// Write prints verified changes.
func Write(w io.Writer, format string, changes []Change) error {
	switch format {
	case report.JSON:
		return report.WriteJSON(w, struct {
			Changes []Change `json:"changes"`
		}{append([]Change{}, changes...)})
	case CSV:
		return writeCSV(w, changes)
	}
	return writeText(w, changes)
}

// Worst sums up changes: Refused if one was refused and not accepted, or else NotObserved if one was that, or else Passed.
// A branch's first statement only says where the record begins, so it counts only if it stands alone.
func Worst(changes []Change) Result {
	for _, result := range []Result{Refused, NotObserved} {
		if slices.ContainsFunc(changes, func(c Change) bool {
			return c.Result == result && c.AcceptedBy == nil && (c.Previous != "" || len(changes) == 1)
		}) {
			return result
		}
	}
	return Passed
}

func logins(users []forge.User) string {
	names := make([]string, len(users))
	for i, user := range users {
		names[i] = user.String()
	}
	return strings.Join(names, ", ")
}

func ids(users ...forge.User) string {
	var numbers []string
	for _, user := range users {
		if user.ID != 0 {
			numbers = append(numbers, strconv.FormatInt(user.ID, 10))
		}
	}
	return strings.Join(numbers, ", ")
}

func (c Change) acceptedBy() string {
	if c.AcceptedBy == nil {
		return ""
	}
	return logins(c.AcceptedBy.By) + " (" + c.AcceptedBy.Team + ")"
}

func writeText(w io.Writer, changes []Change) error {
	out := bufio.NewWriter(w)
	counts := map[Result]int{}
	for _, c := range changes {
		counts[c.Result]++
		how := "a direct push"
		if c.Pull > 0 {
			how = fmt.Sprint("pull request ", c.Pull)
		} else if c.Previous == "" {
			how = "the start of the record"
		}
		fmt.Fprintf(out, "%s %s: %s, %s\n", forge.Short(c.Commit), strings.ReplaceAll(string(c.Result), "-", " "), how, c.Time.Format(time.DateTime+" UTC"))
		detail := func(label, text string) {
			if text != "" {
				fmt.Fprintf(out, "  %-10s %s\n", label+":", report.OneLine(text))
			}
		}
		detail("title", c.Title)
		detail("author", c.Author.Login)
		detail("approved", logins(c.Approvers))
		if c.Result != Passed {
			detail("reason", c.Reason)
		}
		detail("accepted", c.acceptedBy())
		for _, commit := range c.Accepted() {
			detail("accepts", forge.Short(commit))
		}
		fmt.Fprintln(out)
	}
	where := ""
	if len(changes) > 0 {
		where = report.OneLine(" on " + changes[0].Branch + " of " + changes[0].Repository)
	}
	fmt.Fprintf(out, "Verified %s%s: %d passed, %d refused, %d not observed.\n",
		report.Count(len(changes), "statement"), where, counts[Passed], counts[Refused], counts[NotObserved])
	return out.Flush()
}

// notText matches a cell that a spreadsheet would run as a formula, or turn into a number or a date.
var notText = regexp.MustCompile(`^\s*[-=+@＝＋－＠]|^[\d\s.,/:%-]+$|^\d+[eE]\d+$`)

// asText makes a spreadsheet show a cell as it is.
func asText(cell string) string {
	cell = report.OneLine(cell)
	if notText.MatchString(cell) {
		return "'" + cell
	}
	return cell
}

func writeCSV(w io.Writer, changes []Change) error {
	rows := [][]string{{
		"time", "repository", "branch", "previous", "commit", "pull", "title", "author", "author_id", "pushers",
		"approvers", "approver_ids", "result", "reason", "accepted_by", "policy",
	}}
	for _, c := range changes {
		pull, policy := "", ""
		if c.Pull > 0 {
			pull = strconv.Itoa(c.Pull)
		}
		if c.Policy != nil {
			policy = c.Policy.ReleaseID.String()
		}
		rows = append(rows, []string{
			c.Time.Format(time.RFC3339), asText(c.Repository), asText(c.Branch), asText(c.Previous), asText(c.Commit), pull, asText(c.Title),
			asText(c.Author.Login), ids(c.Author), asText(logins(c.Pushers)), asText(logins(c.Approvers)), ids(c.Approvers...),
			string(c.Result), asText(c.Reason), asText(c.acceptedBy()), asText(policy),
		})
	}
	return csv.NewWriter(w).WriteAll(rows)
}
