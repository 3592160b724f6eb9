package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
)

func init() { register("gitops", (*bench).realRepository) }

// realRepository checks a checkout of a GitOps repository, beside an earlier build and with that build's starting policy.
func (b *bench) realRepository(ctx context.Context) error {
	checkout := os.Getenv("GITOPS")
	if checkout == "" || b.baseline == "" {
		b.table.row("`remit check` of a real GitOps repository", "", "not measured: it needs `GITOPS` and `BASELINE`", "", "")
		return nil
	}
	policy := b.path("starting-policy")
	if out, err := exec.CommandContext(ctx, b.baseline, "init", policy).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	// A later build may leave undecided what an earlier one refused, so any exit code will do if the same objects are reported.
	check := func(program string) []string {
		return []string{program, "check", checkout, "--policy", policy, "--format", "json"}
	}
	earlier, err := b.measure(ctx, anyExit, check(b.baseline)...)
	if err != nil {
		return err
	}
	cold, err := b.measure(ctx, anyExit, check(b.remit)...)
	if err != nil {
		return err
	}
	warm, err := b.measureWarm(ctx, anyExit, check(b.remit)...)
	if err != nil {
		return err
	}
	if string(cold.stdout) != string(warm.stdout) {
		return fmt.Errorf("the output for %s differs with a warm cache", checkout)
	}
	objects, err := sameReports(earlier.stdout, cold.stdout)
	if err != nil {
		return err
	}
	work := fmt.Sprintf("`remit check` of a real GitOps repository, %d objects", objects)
	b.table.faster(work+", cold", "the baseline", earlier.figure(), cold.figure(), 3)
	b.table.faster("The same, with a warm cache", "the baseline", earlier.figure(), warm.figure(), 3)
	return nil
}

// sameReports requires two outputs of remit check to count the same objects, and to report the
// same ones under the same rules, as findings or as not checked. It returns the count.
func sameReports(earlier, now []byte) (objects int, err error) {
	type reported struct {
		Rule, File string
		Object     struct{ Kind, Namespace, Name string }
	}
	var lines [2][]string
	for i, output := range [][]byte{earlier, now} {
		var result struct {
			Checked             int
			Findings, Unchecked []reported
		}
		if err := json.Unmarshal(output, &result); err != nil {
			return 0, fmt.Errorf("remit's output: %w", err)
		}
		objects, lines[i] = result.Checked, []string{fmt.Sprint(result.Checked, " objects")}
		for _, r := range append(result.Findings, result.Unchecked...) {
			lines[i] = append(lines[i], fmt.Sprint(r))
		}
	}
	return objects, sameFindings("the baseline", lines[0], lines[1])
}
