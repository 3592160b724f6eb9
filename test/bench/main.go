// Command bench runs Remit and its peers on the same seeded work, checks that
// their findings are equal, and prints how they compare. Run it with make bench.
//
// To add a row, add a file whose init calls [register], or for work that needs
// servers a Benchmark function in a file with the e2e tag, as agent_test.go has.
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
)

// bench is one run's settings.
type bench struct {
	remit    string // The program.
	baseline string // An earlier build of it, or "".
	dir      string // For what is generated.
	seed     uint64
	shrink   int // Divides the amount of work.
	// library is a checkout of gatekeeper-library, or empty.
	library string
	policy  *policy
	table   table
}

// sections holds the parts of the table that need no servers, by the name that -only matches.
var sections = map[string]func(*bench, context.Context) error{}

// register adds a section. Each file calls it from its init.
func register(name string, run func(*bench, context.Context) error) { sections[name] = run }

func main() {
	if len(os.Args) > 1 && os.Args[1] == measureArgument {
		os.Exit(measureChild(os.Args[2:]))
	}
	var b bench
	flag.StringVar(&b.remit, "remit", "bin/remit", "the `program` to measure")
	flag.StringVar(&b.baseline, "baseline", "", "an earlier build of the `program`, for the rows that compare with one")
	flag.Uint64Var(&b.seed, "seed", 1, "seed of the generated Pods")
	flag.IntVar(&b.shrink, "shrink", 1, "do this many `times` less work, for a quick look")
	library := flag.String("library", "", "take the policies from this `checkout` of gatekeeper-library")
	only := flag.String("only", "", "run the sections whose names match this `regexp`")
	profile := flag.String("cpuprofile", "", "write a CPU profile of this process to a `file`")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := withProfile(*profile, func() error { return b.run(ctx, *library, *only) })
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context, library, only string) (err error) {
	chosen, err := regexp.Compile("(?i)" + only)
	if err != nil {
		return err
	}
	if b.shrink < 1 {
		return fmt.Errorf("-shrink is %d, and must be at least 1", b.shrink)
	}
	if b.dir, err = os.MkdirTemp("", "remit-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	b.library = library
	if b.policy, err = loadPolicy(library); err != nil {
		return err
	}
	fmt.Printf("%d Pod Constraints from %s; seed %d; %d cores; %s %s/%s\n\n",
		len(b.policy.pairs), b.policy.origin, b.seed, runtime.GOMAXPROCS(0), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	b.table.out = os.Stdout
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		if !chosen.MatchString(name) {
			continue
		}
		if err := sections[name](b, ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// amount scales a count of work.
func (b *bench) amount(n int) int { return max(n/b.shrink, 1) }
