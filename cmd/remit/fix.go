package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/check"
	"github.com/remit/remit/internal/fix"
	"github.com/remit/remit/internal/report"
)

// fixFlags are the part of remit check that edits files.
type fixFlags struct{ fix, dryRun bool }

func (f *fixFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.fix, "fix", false, "write the patches that rules offer into the files, then check")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "print what --fix would write as a diff, and change nothing")
}

// run fixes the files or prints the diff, if a flag asks for it. Its account goes to standard error.
func (f *fixFlags) run(cmd *cobra.Command, bundle *bundles.Bundle, paths []string, opts check.Options) error {
	if !f.fix && !f.dryRun {
		return nil
	}
	plan, err := check.PlanFixes(cmd.Context(), bundle, paths, opts)
	if err != nil {
		return err
	}
	done, summary := "fixed", "Fixed"
	if f.dryRun {
		done, summary = "would fix", "Would fix"
		_, err = fmt.Fprint(cmd.OutOrStdout(), plan.Diff())
	} else {
		err = check.WriteFixes(plan)
	}
	if err != nil {
		return err
	}
	printFixItems(cmd, done, plan.Fixed)
	printFixItems(cmd, "not fixed", plan.Declined)
	if len(plan.Fixed)+len(plan.Declined) == 0 {
		cmd.PrintErrln("No finding has a patch, so there is nothing to fix.")
	} else {
		cmd.PrintErrf("%s %s in %s.\n", summary, report.Count(len(plan.Fixed), "finding"), report.Count(len(plan.Files), "file"))
	}
	return nil
}

func printFixItems(cmd *cobra.Command, outcome string, items []fix.Item) {
	for _, item := range items {
		line := fmt.Sprintf("%s: %s: %s in %s", item.Position, outcome, item.Rule, item.Object)
		if item.Cluster != "" {
			line += ", cluster " + item.Cluster
		}
		if cmd.PrintErrln(report.OneLine(line)); item.Reason != "" {
			cmd.PrintErrln("  because:", report.OneLine(item.Reason))
		}
	}
}

// finish prints the check's result. After a dry run standard output holds the diff, so only the summary is added, on standard error.
func (f *fixFlags) finish(cmd *cobra.Command, result *report.Result, format string) error {
	if f.dryRun {
		report.WriteFaults(cmd.ErrOrStderr(), result.Faults)
		cmd.PrintErrln(result.Summary())
		return verdictOf(result)
	}
	err := printResult(cmd, result, format)
	hasPatch := slices.ContainsFunc(result.Findings, func(f report.Finding) bool { return len(f.Patch) > 0 })
	if hasPatch && !f.fix && format == report.Text && isTerminal(cmd.ErrOrStderr()) {
		cmd.PrintErrln("hint: some findings come with a patch; add --fix to write it, or --dry-run to see it")
	}
	return err
}
