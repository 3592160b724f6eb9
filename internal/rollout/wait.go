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
	Release api.ReleaseID
	// Commit is a commit of the policy that the channel must serve first.
	Commit     string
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

// ErrBuildFailed says that the commit waited for did not build.
var ErrBuildFailed = errors.New("the commit did not build")

// Look asks the server once.
func (s Scope) Look(ctx context.Context, client *api.Client) (Progress, error) {
	seen, err := s.fetch(ctx, client)
	if err != nil {
		return Progress{}, err
	}
	return s.judge(seen)
}

// answers are what the server said at one look.
type answers struct {
	fleet  api.Fleet
	commit api.CommitStatus
}

func (s Scope) fetch(ctx context.Context, client *api.Client) (seen answers, err error) {
	if s.Commit != "" {
		if seen.commit, err = client.CommitStatus(ctx, s.Release.Channel, s.Commit); err != nil {
			return seen, err
		}
	}
	seen.fleet, err = client.Fleet(ctx, s.StaleAfter)
	return seen, err
}

func (s Scope) judge(seen answers) (Progress, error) {
	p, err := s.narrow(seen.fleet)
	if s.Commit == "" {
		return p, err
	}
	// With a commit, the only error is that the channel has no release yet, and that is waited out.
	if err != nil {
		p.Channels = []api.Release{}
	}
	sameRelease := err == nil && p.Channels[0].Sequence == seen.commit.Sequence
	switch state := seen.commit.State; {
	case state == api.CommitFailed:
		return p, fmt.Errorf("%w: %s", ErrBuildFailed, seen.commit.Error)
	case state == api.CommitSuperseded:
		return p, fmt.Errorf("%w: channel %s serves sequence %d, which is not known to include commit %s", ErrSuperseded, s.Release.Channel, seen.commit.Sequence, s.Commit)
	case state != api.CommitServed || !sameRelease:
		p.Pending = slices.Insert(p.Pending, 0, fmt.Sprintf("commit %s to reach channel %s", s.Commit, s.Release.Channel))
	}
	return p, nil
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
		seen, err := s.fetch(ctx, client)
		var progress Progress
		if err == nil {
			if progress, err = s.judge(seen); err != nil || len(progress.Pending) == 0 {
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
