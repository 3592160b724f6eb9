package web

import (
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/server/internal/store"
)

// chart draws opened denials upwards from a line, and resolved ones downwards, to one scale.
// Its units are steps across, and denials up and down.
type chart struct {
	Bars []bar
	// Opened and Resolved are the totals, and Most is the longest bar.
	Opened, Resolved, Most int
	// Step names a bar's length of time: an hour or a day.
	Step string
}

type bar struct {
	When             string
	Opened, Resolved int
}

func newChart(activity store.Activity, period store.Period) chart {
	if activity.Opened == nil {
		activity = period.NoActivity()
	}
	c, layout := chart{Most: max(1, slices.Max(activity.Opened), slices.Max(activity.Resolved)), Step: "day"}, "2 Jan"
	if period.Step == time.Hour {
		c.Step, layout = "hour", "2 Jan 15:04"
	}
	for i := range period.Steps {
		when := period.Start.Add(time.Duration(i) * period.Step).UTC().Format(layout)
		c.Bars = append(c.Bars, bar{When: when, Opened: activity.Opened[i], Resolved: activity.Resolved[i]})
		c.Opened, c.Resolved = c.Opened+activity.Opened[i], c.Resolved+activity.Resolved[i]
	}
	return c
}

// ViewBox puts the line at height 0.
func (c chart) ViewBox() string { return fmt.Sprintf("0 %d %d %d", -c.Most, len(c.Bars), 2*c.Most) }

// Dates labels the axis at its start, its middle and its end.
func (c chart) Dates() []string {
	return []string{c.Bars[0].When, c.Bars[len(c.Bars)/2].When, c.Bars[len(c.Bars)-1].When}
}
