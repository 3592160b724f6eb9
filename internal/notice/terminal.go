package notice

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/report"
)

// Standing is one word for a denial: its [api.DenialStanding], or "waiting" once it is fixed in git.
func Standing(d api.Denial) string {
	if newsOf(d) == newsWaiting {
		return "waiting"
	}
	return string(d.Standing())
}

// ShortCause is the cause in a few words, for a list.
func ShortCause(a api.Attribution) string {
	switch c := a.Commit; {
	case c != nil && c.Pull != nil:
		return fmt.Sprintf("#%d by %s", c.Pull.Number, c.Pull.Author)
	case c != nil:
		return "direct push " + forge.Short(c.ID)
	}
	return string(a.Cause)
}

// WriteList prints a line for each denial.
func WriteList(w io.Writer, denials api.DenialList, now time.Time) error {
	if len(denials.Denials) == 0 {
		_, err := fmt.Fprintln(w, "No denial matches.")
		return err
	}
	t := report.NewTable(w, "ID", "STATE", "TEAM", "CLUSTER", "OBJECT", "RULE", "CAUSE", "OPENED")
	for _, d := range denials.Denials {
		t.Row(d.ID, Standing(d), list(d.Teams), Clusters(d), d.Object.String(), list(d.Rules()), ShortCause(d.Attribution), report.Age(now.Sub(d.Opened)))
	}
	if len(denials.Denials) < denials.Total {
		fmt.Fprintf(t, "\nThese are %d of %d. Narrow the filters, or raise --limit.\n", len(denials.Denials), denials.Total)
	}
	return t.Flush()
}

// Write prints one denial with its timeline.
func Write(w io.Writer, d api.Denial) error {
	fmt.Fprintf(w, "%s: %s\n%s\n\n", report.OneLine(d.Object.String()), Standing(d), Text(d))
	for _, l := range Site("").links(d) {
		fmt.Fprintf(w, "%s: %s\n", l.label, report.OneLine(l.url))
	}
	for _, waiting := range d.Undelivered {
		fmt.Fprintln(w, report.OneLine(Undelivered(waiting)))
	}
	fmt.Fprintln(w)
	t := report.NewTable(w, "TIME (UTC)", "CLUSTER", "EVENT")
	for _, e := range d.Timeline {
		t.Row(e.Time.UTC().Format(time.DateTime), e.Cluster, e.Text)
	}
	return t.Flush()
}

// Undelivered says what still waits in the outbox, and why.
func Undelivered(d api.Delivery) string {
	if !d.SetAside.IsZero() {
		return fmt.Sprintf("Not delivered, and set aside: %s: %s. To send it again, run remit dead-letters retry %s", d.Target, d.Error, d.ID)
	}
	if d.Error == "" {
		return fmt.Sprintf("Not delivered yet: %s, due at %s UTC.", d.Target, d.Next.UTC().Format(time.TimeOnly))
	}
	return fmt.Sprintf("Not delivered yet: %s, after %s: %s", d.Target, report.Count(d.Attempts, "attempt"), d.Error)
}

// DeadLetter says in a few words what was set aside.
func DeadLetter(l api.DeadLetter) string {
	if strings.HasPrefix(l.Subject, "channel ") {
		return "a message to " + l.Subject
	}
	return l.Subject
}

// WriteDeadLetters prints a line for each dead letter.
func WriteDeadLetters(w io.Writer, letters api.DeadLetterList, now time.Time) error {
	if letters.Total == 0 {
		_, err := fmt.Fprintln(w, "Nothing is set aside.")
		return err
	}
	t := report.NewTable(w, "ID", "WHAT", "SET ASIDE", "ATTEMPTS", "LAST ERROR")
	for _, l := range letters.Letters {
		t.Row(l.ID, DeadLetter(l), report.Age(now.Sub(l.SetAside)), fmt.Sprint(l.Attempts), l.Error)
	}
	if len(letters.Letters) < letters.Total {
		fmt.Fprintf(t, "\nThese are %d of %d. Raise --limit to see more.\n", len(letters.Letters), letters.Total)
	}
	return t.Flush()
}
