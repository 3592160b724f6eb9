package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/store"
)

const (
	// handover is how long a rolling update may run the old Pod beside the new.
	handover = 2 * time.Minute
	// scaledDownAfter is when a silent member is taken for gone, if its cluster still reports.
	scaledDownAfter = time.Hour
)

// Survey returns the fleet as it stands. Pass [api.DefaultStaleAfter] unless the reader chose otherwise.
// The clusters that may sign in are expected to report, as are those that have a token.
func Survey(ctx context.Context, db *store.Store, now time.Time, staleAfter time.Duration, maySignIn ...string) (api.Fleet, error) {
	members, err := db.Members(ctx)
	if err != nil {
		return api.Fleet{}, err
	}
	// Read after the members, so that none can seem ahead of its channel.
	heads, err := db.Heads(ctx)
	if err != nil {
		return api.Fleet{}, err
	}
	tokens, err := db.Tokens(ctx)
	if err != nil {
		return api.Fleet{}, err
	}
	for _, cluster := range maySignIn {
		tokens = append(tokens, store.Token{Token: api.Token{Cluster: cluster}})
	}
	return survey{now, staleAfter}.of(members, heads, tokens), nil
}

type survey struct {
	now        time.Time
	staleAfter time.Duration
}

func (s survey) of(members []api.Member, heads []api.Release, tokens []store.Token) api.Fleet {
	fleet := api.Fleet{Time: s.now.UTC(), Channels: heads, Members: []api.FleetMember{}, Unheard: []string{}}
	newest := map[string]api.Release{}
	for _, head := range heads {
		newest[head.Channel] = head
	}
	gone := s.departed(members)
	listed := map[string]bool{"": true} // Only an agent's token has a cluster.
	for i, m := range members {
		if !gone[i] {
			fleet.Members = append(fleet.Members, s.place(m, newest[m.Channel]))
			listed[m.Cluster] = true
		}
	}
	for _, token := range tokens {
		if !listed[token.Cluster] {
			fleet.Unheard, listed[token.Cluster] = append(fleet.Unheard, token.Cluster), true
		}
	}
	slices.Sort(fleet.Unheard)
	return fleet
}

func (s survey) silent(m api.Member) bool { return s.now.Sub(m.LastSeen) > s.staleAfter }

func (s survey) place(m api.Member, head api.Release) api.FleetMember {
	lastPull := m.LastPull
	if lastPull.IsZero() {
		lastPull = m.FirstSeen
	}
	if s.silent(m) || s.now.Sub(lastPull) > s.staleAfter {
		return api.FleetMember{Member: m, Standing: api.StandingStale, LastKnown: compare(m, head)}
	}
	return api.FleetMember{Member: m, Standing: compare(m, head)}
}

func compare(m api.Member, head api.Release) api.Standing {
	switch {
	case m.Sequence > head.Sequence:
		return api.StandingAhead
	case m.Enforces(head):
		return api.StandingCurrent
	}
	return api.StandingBehind
}

// departed returns the indexes of the members that fell silent for a harmless
// reason. Pods come and go under new names, and a dead one cannot say so.
func (s survey) departed(members []api.Member) map[int]bool {
	type deployment struct {
		cluster, bundle string
		kind            api.MemberKind
	}
	deployments := map[deployment][]int{}
	for i, m := range members {
		key := deployment{m.Cluster, m.Bundle, m.Kind}
		deployments[key] = append(deployments[key], i)
	}
	gone := map[int]bool{}
	for _, peers := range deployments {
		slices.SortFunc(peers, func(a, b int) int { return members[a].FirstSeen.Compare(members[b].FirstSeen) })
		alive := slices.ContainsFunc(peers, func(i int) bool { return !s.silent(members[i]) })
		successor := map[int]bool{} // A newcomer takes the place of one member only.
		for at, i := range peers {
			old := members[i]
			if !s.silent(old) {
				continue
			}
			next := slices.IndexFunc(peers[at+1:], func(j int) bool { return !successor[j] && succeeds(members[j], old) })
			if next >= 0 {
				successor[peers[at+1+next]] = true
			}
			gone[i] = next >= 0 || alive && s.now.Sub(old.LastSeen) > max(scaledDownAfter, s.staleAfter)
		}
	}
	return gone
}

func succeeds(newer, old api.Member) bool {
	return newer.LastSeen.After(old.LastSeen) && newer.FirstSeen.After(old.LastSeen.Add(-handover))
}
