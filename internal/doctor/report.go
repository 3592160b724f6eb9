package doctor

import (
	"bufio"
	"fmt"
	"io"

	"github.com/remit/remit/internal/report"
)

// Report is the checks of one repository.
type Report struct {
	Repository string  `json:"repository"`
	Checks     []Check `json:"checks"`
}

// Count says how many checks are in a state.
func Count(checks []Check, state State) (count int) {
	for _, check := range checks {
		if check.State == state {
			count++
		}
	}
	return count
}

// Write prints reports as text or as JSON.
func Write(w io.Writer, format string, reports []Report) error {
	if format == report.JSON {
		return report.WriteJSON(w, struct {
			Repositories []Report `json:"repositories"`
		}{reports})
	}
	out := bufio.NewWriter(w)
	var all []Check
	for _, r := range reports {
		fmt.Fprintln(out, r.Repository)
		for _, c := range r.Checks {
			fmt.Fprintf(out, "  %-8s %s\n", c.State, report.OneLine(c.Of+", "+c.Name+": "+c.Found))
			if c.Fix != "" {
				fmt.Fprintf(out, "  %-8s fix: %s\n", "", report.OneLine(c.Fix))
			}
		}
		fmt.Fprintln(out)
		all = append(all, r.Checks...)
	}
	fmt.Fprintf(out, "Made %s: %d in order, %d missing, %d unknown. Nothing was changed.\n", report.Count(len(all), "check"), Count(all, OK), Count(all, Missing), Count(all, Unknown))
	return out.Flush()
}
