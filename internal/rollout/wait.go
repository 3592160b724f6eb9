package rollout

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
)

const waitPeriod = 500 * time.Millisecond

// Scope is a part of the fleet.
type Scope struct {
	// Release names the channel, or "" for all. A sequence names the release to wait for, in place of the channel's newest.
	Release    api.ReleaseID
	Clusters   []string // Empty means all.
	StaleAfter time.Duration
}

// Progress is a part of the fleet, and what keeps a rollout there from being complete.
type Progress struct {
	api.Fleet
	// Pending names the members that are not current, and whatever should have reported and has not.
	Pending []string `json:"pending"`
}

// ErrSuperseded says that the release waited for can no longer become active everywhere.
var ErrSuperseded = errors.New("the release was superseded")

// Look asks the server once.
func (s Scope) Look(ctx context.Context, client *api.Client) (Progress, error) {
	fleet, err := client.Fleet(ctx, s.StaleAfter)
	if err != nil {
		return Progress{}, err
	}
	return s.narrow(fleet)
}

func (s Scope) narrow(fleet api.Fleet) (Progress, error) {
	outside := func(cluster string) bool { return len(s.Clusters) > 0 && !slices.Contains(s.Clusters, cluster) }
	fleet.Unheard = slices.DeleteFunc(fleet.Unheard, outside)
	fleet.Members = slices.DeleteFunc(fleet.Members, func(m api.FleetMember) bool {
		// An agent with no bundle may not say which channel it wants, and must not be overlooked.
		return outside(m.Cluster) || s.Release.Channel != "" && m.Channel != "" && m.Channel != s.Release.Channel
	})
	p := Progress{Fleet: fleet, Pending: s.pending(fleet.Members)}
	if s.Release.Channel == "" {
		return p, nil
	}
	head, err := Head(fleet.Channels, s.Release.Channel)
	p.Channels = []api.Release{head}
	switch {
	case err != nil, s.Release.Sequence == 0:
	case head.Sequence > s.Release.Sequence:
		err = fmt.Errorf("%w: the channel serves %s, not %s", ErrSuperseded, head.ReleaseID, s.Release)
	case head.Sequence < s.Release.Sequence:
		p.Pending = append(p.Pending, "the publication of "+s.Release.String())
	}
	return p, err
}

// pending never takes silence for success.
func (s Scope) pending(members []api.FleetMember) []string {
	pending := []string{}
	for _, m := range members {
		if m.Standing != api.StandingCurrent {
			pending = append(pending, fmt.Sprintf("%s %s (%s)", m.Cluster, instanceOf(m.Member), m.Standing))
		}
	}
	for _, cluster := range s.Clusters {
		if !slices.ContainsFunc(members, func(m api.FleetMember) bool { return m.Cluster == cluster }) {
			pending = append(pending, "a report from "+cluster)
		}
	}
	if len(members) == 0 && len(pending) == 0 {
		pending = append(pending, "a report from any cluster")
	}
	return pending
}

// Wait looks until nothing is pending or the time is up, and calls changed with
// each new state before then. It outlasts a server that is down for a while.
// When the time is up it returns what is still pending, or the error that kept it from knowing.
func (s Scope) Wait(ctx context.Context, client *api.Client, timeout time.Duration, changed func(Progress, error)) (Progress, error) {
	// The last look may start just before the end, and gets a moment to finish.
	deadline := time.Now().Add(timeout)
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(10*time.Second))
	defer cancel()
	var last string
	for {
		fleet, err := client.Fleet(ctx, s.StaleAfter)
		var progress Progress
		if err == nil {
			if progress, err = s.narrow(fleet); err != nil || len(progress.Pending) == 0 {
				return progress, err
			}
		}
		if status := api.Status(err); status != 0 && status < http.StatusInternalServerError || !time.Now().Before(deadline) {
			return progress, err
		}
		if state := fmt.Sprint(progress.Pending, err); state != last {
			last = state
			changed(progress, err)
		}
		select {
		case <-ctx.Done():
			return progress, diag.WithHint(ctx.Err(), "check that the server is running")
		case <-time.After(min(waitPeriod, time.Until(deadline))):
		}
	}
}
