package main

import (
	"fmt"
	"io"
	"slices"
	"time"
)

// table prints results as Markdown, a row as soon as it is known.
type table struct {
	out     io.Writer
	started bool
}

// figure is what one side took.
type figure struct {
	time   time.Duration // What the ratio is of.
	detail string
}

func (f figure) String() string { return fmt.Sprintf("%s (%s)", short(f.time), f.detail) }

func (t *table) row(work, peer, remit, ratio, target string) {
	if !t.started {
		t.started = true
		fmt.Fprint(t.out, "| Work | Compared with | Remit | Ratio | Target |\n|---|---|---|---|---|\n")
	}
	fmt.Fprintf(t.out, "| %s | %s | %s | %s | %s |\n", work, peer, remit, ratio, target)
}

// faster adds a row in which Remit should be at least target times faster than a peer.
func (t *table) faster(work, name string, peer, remit figure, target float64) {
	ratio := float64(peer.time) / float64(remit.time)
	t.row(work, name+": "+peer.String(), remit.String(), fmt.Sprintf("%.1f× faster", ratio), outcome(fmt.Sprintf("%g×", target), ratio >= target))
}

// tenfold is the most that counts as about ten times.
const tenfold = 12

// growth adds a row that compares Remit with itself on a tenth of the work.
func (t *table) growth(work string, tenth, all usage) {
	times, memory := float64(all.Wall)/float64(tenth.Wall), float64(all.PeakBytes)/float64(tenth.PeakBytes)
	t.row(work, "a tenth: "+tenth.figure().String(), all.figure().String(),
		fmt.Sprintf("%.1f× the time, %.1f× the memory", times, memory), outcome("about 10× at most", max(times, memory) <= tenfold))
}

func outcome(target string, met bool) string {
	if met {
		return target + ": met"
	}
	return target + ": **missed**"
}

// latency gives the mean of the samples, with their percentiles.
func latency(samples []time.Duration) figure {
	sorted := slices.Sorted(slices.Values(samples))
	var total time.Duration
	for _, d := range sorted {
		total += d
	}
	n := len(sorted)
	return figure{total / time.Duration(n), fmt.Sprintf("p50 %s, p99 %s", short(median(samples)), short(sorted[n*99/100]))}
}

func median(samples []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

func short(d time.Duration) string {
	switch {
	case d >= time.Second:
		return fmt.Sprintf("%.3g s", d.Seconds())
	case d >= time.Millisecond:
		return fmt.Sprintf("%.3g ms", d.Seconds()*1e3)
	}
	return fmt.Sprintf("%d µs", d.Microseconds())
}
