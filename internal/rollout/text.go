package rollout

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/report"
)

func short(digest string) string { return fmt.Sprintf("%.12s", digest) }

func instanceOf(m api.Member) string {
	if m.Bundle != "" {
		return m.Instance + " [" + m.Bundle + "]"
	}
	return m.Instance
}

// WriteFleet prints each member, and then how far each channel's release has come.
func WriteFleet(w io.Writer, fleet api.Fleet) error {
	if len(fleet.Members) > 0 {
		t := report.NewTable(w, "CLUSTER", "INSTANCE", "KIND", "CHANNEL", "REVISION", "KEY", "STATE", "LAST SEEN", "ERROR")
		for _, m := range fleet.Members {
			t.Row(m.Cluster, instanceOf(m.Member), string(m.Kind), m.Channel, short(m.Revision), m.KeyID, stateOf(m),
				report.Age(fleet.Time.Sub(m.LastSeen)), m.Error)
		}
		fmt.Fprintln(t)
		if err := t.Flush(); err != nil {
			return err
		}
	}
	var lines []string
	for _, head := range fleet.Channels {
		lines = append(lines, head.String()+": "+Tally(fleet.Members, head.Channel))
	}
	if len(fleet.Unheard) > 0 {
		lines = append(lines, "no report yet from "+strings.Join(fleet.Unheard, ", "))
	}
	if len(lines) == 0 {
		lines = []string{"no channel has a release"}
	}
	_, err := fmt.Fprintln(w, report.Clean(strings.Join(lines, "\n")))
	return err
}

func stateOf(m api.FleetMember) string {
	var words []string
	for _, standing := range m.Standings() {
		words = append(words, string(standing))
	}
	return strings.Join(words, " and ")
}

// Tally says how far a channel's release has come. A stale member that is behind counts as both.
func Tally(members []api.FleetMember, channel string) string {
	counts, all := map[api.Standing]int{}, 0
	for _, m := range members {
		if m.Channel == channel {
			for _, standing := range m.Standings() {
				counts[standing]++
			}
			all++
		}
	}
	if all == 0 {
		return "nothing reports on this channel"
	}
	text := fmt.Sprintf("%d of %d current", counts[api.StandingCurrent], all)
	for _, standing := range []api.Standing{api.StandingBehind, api.StandingAhead, api.StandingStale} {
		if counts[standing] > 0 {
			text += fmt.Sprintf(", %d %s", counts[standing], standing)
		}
	}
	return text
}

// Awaited names the first few things that are pending.
func (p Progress) Awaited() string {
	const named = 3
	text := strings.Join(p.Pending[:min(named, len(p.Pending))], ", ")
	if len(p.Pending) > named {
		text += fmt.Sprintf(" and %d more", len(p.Pending)-named)
	}
	return report.OneLine(text)
}

// WriteReleases prints releases that are newest first, and marks the one that each channel serves.
func WriteReleases(w io.Writer, releases []api.Release) error {
	t := report.NewTable(w, "RELEASE", "TIME", "CLUSTER", "FORGE", "COMMIT", "KEY", "BY", "ORIGIN")
	seen := map[string]bool{}
	for _, r := range releases {
		name, origin := r.String(), string(r.Origin)
		if !seen[r.Channel] {
			name, seen[r.Channel] = name+" *", true
		}
		if r.From.Sequence != 0 {
			origin += " from " + r.From.String()
		}
		if r.Reason != "" {
			origin += ": " + r.Reason
		}
		t.Row(name, r.Time.Format(time.RFC3339), short(r.Revisions.Cluster), short(r.Revisions.Forge), short(r.Commit), r.KeyID, r.Actor, origin)
	}
	return t.Flush()
}

// WriteAudit prints entries of the audit trail.
func WriteAudit(w io.Writer, entries []api.AuditEntry) error {
	t := report.NewTable(w, "ID", "TIME", "BY", "ACTION", "SUBJECT", "DETAIL")
	for _, e := range entries {
		t.Row(fmt.Sprint(e.ID), e.Time.Format(time.RFC3339), e.Actor, e.Action, e.Subject, e.Detail)
	}
	return t.Flush()
}
