package check

import (
	"cmp"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/render/allowlist"
	"github.com/remit/remit/internal/report"
)

// addFailures words what could not be read or built. What could not be fetched is no fault of
// the repository's, so it goes with what was not checked, and leaves the result undecided all the same.
func (in *Input) addFailures(paths decide.Paths, failures []render.Failure) {
	for i, fault := range paths.Faults(failures) {
		failure := failures[i]
		if failure.Fetch.Failure == "" {
			in.Faults = append(in.Faults, fault)
			continue
		}
		in.Unchecked = append(in.Unchecked, report.Finding{
			Level: diag.Error, Position: fault.Position, Object: report.Object(failure.Unit),
			Message: failure.Message, Fix: failure.Hint, Cause: report.NotFetched,
		})
	}
}

// explainCoverage gives each source that was not rendered in full its first reason, so that the counts add up.
func (in *Input) explainCoverage(results []*render.Folders, settings bundles.Settings) {
	byReason, counted := map[string]*report.Unrendered{}, map[*render.Root]bool{}
	var wanted []render.Gap
	for _, result := range results {
		for _, u := range result.Unknown {
			_, accepted := settings.Unknown.Accepts(u.Source)
			if !accepted {
				wanted = append(wanted, u.Gap)
			}
			if u.Root != nil && counted[u.Root] {
				continue
			}
			why := reason(u, accepted)
			if counted[u.Root] = true; byReason[why] == nil {
				byReason[why] = &report.Unrendered{Reason: why, Hosts: map[string]int{}}
			}
			if byReason[why].Sources++; u.Fetch.Host != "" {
				byReason[why].Hosts[u.Fetch.Host]++
			}
		}
	}
	for _, unrendered := range byReason {
		in.Unrendered = append(in.Unrendered, *unrendered)
	}
	slices.SortFunc(in.Unrendered, func(a, b report.Unrendered) int { return cmp.Or(b.Sources-a.Sources, cmp.Compare(a.Reason, b.Reason)) })
	if extended, added := allowlist.Extend(settings.Render, wanted); added {
		in.RenderBlock = allowlist.Block(extended)
	}
}

func reason(u *render.Unknown, accepted bool) string {
	switch {
	case accepted && u.Failure == nil:
		return "taken on trust"
	case u.Fetch.Failure != "":
		return report.NotFetched + " (" + u.Fetch.Failure + ")"
	case u.Fetch.URL != "":
		return report.NotListed
	case u.Failure != nil:
		return "could not be read or built"
	case u.StandIn:
		return "rendered from these files, but with something unknown"
	}
	return "made with something that is not in the repository, or that Remit does not follow"
}
