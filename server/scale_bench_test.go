//go:build e2e

package server

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/store"
	"github.com/remit/remit/test/harness"
)

var (
	benchClusters = flag.Int("clusters", 1000, "how many clusters share the findings in BenchmarkScale")
	benchDenials  = flag.Int("denials", 50_000, "how many denials BenchmarkScale lists; one audit ends four fifths of them")
	everyAudit    = flag.Bool("every-audit", false, "have each cluster of BenchmarkScale send its first audit, rather than copy most clusters' sightings")
)

// BenchmarkScale prints what audits, refusals and pages cost in a small fleet and in a large one, and fails where a target is missed.
func BenchmarkScale(b *testing.B) {
	for _, database := range []string{"SQLite", "PostgreSQL"} {
		for _, part := range []struct {
			name    string
			measure func(*estate, *tabwriter.Writer)
		}{{"audits", measureAudits}, {"denials", measureDenials}} {
			b.Run(database+"/"+part.name, func(b *testing.B) {
				storage := Storage{DataDir: b.TempDir()}
				if database == "PostgreSQL" {
					storage.Database, storage.DatabasePassword = harness.StartPostgres(b).NewDatabase(b), harness.PostgresPassword
				}
				table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
				fmt.Fprintf(table, "\n%s\t", database)
				defer table.Flush()
				part.measure(newEstate(b, storage), table)
			})
		}
	}
}

// cost is the time on the clock, and the processor time of this process, which leaves out PostgreSQL's own.
type cost struct{ wall, cpu time.Duration }

func (c cost) String() string {
	return fmt.Sprintf("%.1f ms (%.1f CPU)", c.wall.Seconds()*1000, c.cpu.Seconds()*1000)
}

func costOfEach(count int, work func()) cost {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a wrong argument.
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	start, before := time.Now(), cpu()
	work()
	return cost{time.Since(start) / time.Duration(count), (cpu() - before) / time.Duration(count)}
}

func (e *estate) compare(table *tabwriter.Writer, name string, small, large cost, withinTwice bool) {
	ratio := float64(large.wall) / float64(small.wall)
	fmt.Fprintf(table, "%s\t%v\t%v\t%.1f×\n", name, small, large, ratio)
	if withinTwice && ratio > 2 {
		e.t.Errorf("%s costs %.1f times as much at the large size", name, ratio)
	}
}

func clusterName(i int) string { return fmt.Sprintf("cluster-%04d", i) }

// audits gives the cost of each audit in some rounds of a range of clusters, from the report until the server is idle.
func (e *estate) audits(from, to, rounds int, results []api.AuditResult) cost {
	for i := from; i < to; i++ {
		e.as(clusterName(i))
	}
	return costOfEach((to-from)*rounds, func() {
		for range rounds {
			for i := from; i < to; i++ {
				e.audit(clusterName(i), results...)
			}
		}
		e.settle()
	})
}

func measureAudits(e *estate, table *tabwriter.Writer) {
	const few = 10
	shared, many := findings(50), max(*benchClusters, 2*few)
	e.audits(0, 1, 1, shared)
	small := []cost{e.audits(1, few, 1, shared), e.audits(0, few, 10, shared), e.audits(1, few, 1, nil)}
	e.audits(1, few, 1, shared)
	if *everyAudit {
		e.audits(few, many-few, 1, shared)
	} else {
		e.copySightings(few, many-few)
	}
	large := []cost{e.audits(many-few, many, 1, shared), e.audits(0, many, 1, shared)}
	if list := e.list(api.DenialFilter{}); list.Total != len(shared) || len(list.Denials[0].Clusters()) != many {
		e.t.Fatalf("want %d denials in %d clusters each, got %d, and one in %d", len(shared), many, list.Total, len(list.Denials[0].Clusters()))
	}
	list := costOfEach(10, func() {
		for range 10 {
			e.get("/denials")
		}
	})
	large = append(large, e.audits(1, few, 1, nil))
	fmt.Fprintf(table, "%d clusters\t%d clusters\tratio\n", few, many)
	for i, name := range []string{"a cluster's first audit", "an unchanged audit", "an audit that ends all 50"} {
		e.compare(table, name, small[i], large[i], true)
	}
	fmt.Fprintf(table, "the list of the 50\t\t%v\t\n", list)
}

// copySightings gives a range of clusters what the first cluster's audit has left on record.
func (e *estate) copySightings(from, to int) {
	ctx := e.t.Context()
	records, err := e.db.RecordsTagged(ctx, store.TagOpenIn(clusterName(0)))
	check(e.t, err)
	for _, listed := range records {
		check(e.t, e.db.UpdateDenials(ctx, func(tx *store.Tx) error {
			r, err := tx.Record(ctx, listed.ID)
			check(e.t, err)
			for i, seen := from, r.Sightings[0]; i < to; i++ {
				seen.Cluster = clusterName(i)
				r.Sightings = append(r.Sightings, seen)
				r.Note(seen.FirstSeen, api.TimelineSeen, seen.Cluster, "The cluster holds the object, with a finding, by rule r.")
			}
			return tx.PutRecord(ctx, r)
		}))
	}
}

// benchPages are held to the same cost at both sizes, except for those that count or read denials one by one.
var benchPages = []struct {
	path     string
	constant bool
}{
	{"/", true}, {"/denials", true}, {"/denials?state=open&team=team-3", true}, {"/denials?cluster=large&offset=500", true}, {"/rules", true}, {api.DenialsPath, true},
	{"/denials?team=team-3&rule=rule-7", false}, {"/denials?search=app-77", false}, {"/trends", false},
}

// pages gives the median cost of each.
func (e *estate) pages() (medians []cost) {
	for _, page := range benchPages {
		costs := make([]cost, 3)
		if page.constant {
			costs = make([]cost, 21)
		}
		for i := range costs {
			costs[i] = costOfEach(1, func() { e.get(page.path) })
		}
		slices.SortFunc(costs, func(a, b cost) int { return int(a.wall - b.wall) })
		medians = append(medians, costs[len(costs)/2])
	}
	return medians
}

func measureDenials(e *estate, table *tabwriter.Writer) {
	few, ending, many := *benchDenials/10, *benchDenials*4/5, *benchDenials
	e.seed("large", 0, few)
	small := e.pages()
	e.seed("large", few, ending)
	e.seed("other", ending, many)
	large := e.pages()
	fmt.Fprintf(table, "%d denials\t%d denials\tratio\n", few, many)
	for i, page := range benchPages {
		e.compare(table, page.path, small[i], large[i], page.constant)
	}

	var waits []time.Duration
	sent := map[string]time.Time{}
	whole := costOfEach(1, func() {
		e.audit("large")
		for e.list(api.DenialFilter{State: api.DenialResolved}).Total < ending {
			namespace, start := fmt.Sprint("urgent-", len(waits)), time.Now()
			sent[namespace] = start
			e.refuse("small", namespace)
			e.await("a refusal to be recorded", func() bool { return e.list(api.DenialFilter{Namespace: namespace}).Total == 1 })
			waits = append(waits, time.Since(start))
			time.Sleep(250 * time.Millisecond)
		}
		e.settle()
	})
	var slowestNotice time.Duration
	refusals, err := e.db.Denials(e.t.Context(), api.DenialFilter{Cluster: "small"}, len(waits))
	check(e.t, err)
	for _, d := range refusals.Denials {
		slowestNotice = max(slowestNotice, d.Notified.Sub(sent[d.Object.Namespace]))
	}
	slices.Sort(waits)
	slowest := waits[len(waits)-1]
	fmt.Fprintf(table, "One audit ended %d denials, all resolved and told in %.0f s (%.0f CPU). Meanwhile %d refusals of another cluster were recorded in %v (median) and %v (slowest), and told within %v.\n",
		ending, whole.wall.Seconds(), whole.cpu.Seconds(), len(waits), waits[len(waits)/2].Round(time.Millisecond), slowest.Round(time.Millisecond), slowestNotice.Round(time.Millisecond))
	if slowest > 2*time.Second {
		e.t.Errorf("a refusal took %v to be recorded", slowest)
	}
}
