package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
)

// Table aligns rows. Every cell may have come from a cluster, so each is cleaned and kept to its line.
type Table struct{ *tabwriter.Writer }

// NewTable starts a table. The caller flushes it.
func NewTable(w io.Writer, heads ...string) Table {
	t := Table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	t.Row(heads...)
	return t
}

// Row adds a row, with a dash for an empty cell.
func (t Table) Row(cells ...string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(OneLine(cell), "-")
	}
	fmt.Fprintln(t, strings.Join(cells, "\t"))
}

// Age says how long ago something was, in one unit.
func Age(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds ago", max(d, 0)/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm ago", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh ago", d/time.Hour)
	}
	return fmt.Sprintf("%dd ago", d/(24*time.Hour))
}
