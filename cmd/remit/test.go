package main

import (
	"path"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/policytest"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/source"
)

func init() { register(newTestCommand) }

func newTestCommand() *cobra.Command {
	var (
		opts    policytest.Options
		debug   debugFlags
		format  string
		verbose bool
	)
	cmd := &cobra.Command{
		Use:   "test [DIR]",
		Short: "Lint a policy and run its tests",
		Long: `Lint a policy and run its tests: the test_ rules of its *_test.rego files; the
fixtures beside each rule, whose lines say # want "regexp" where they expect a
finding; and every Gatekeeper suite, at any depth. A folder that holds suites
need not be a policy directory.

Exits 0 if all pass, 1 on a lint error or a failed test, and 2 if DIR cannot be read.`,
		Example: `  remit test policy/
  remit test . --coverage
  remit test . --print --explain no-host-network
  remit test gatekeeper-library/library
  remit test . --format junit > tests.xml`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeFolders,
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := folderArgument(args)
			if path.Base(dir) == "..." { // As gator spells "at any depth".
				dir = path.Dir(dir)
			}
			if _, err := source.PolicyFS(dir); err != nil {
				return err
			}
			opts.Debug = debug.options()
			outcome := policytest.RunFolder(cmd.Context(), dir, opts)
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			if policy := outcome.Policy; policy != nil {
				if err := debug.checkRule(policy.Bundle(bundles.GateCluster), policy.Bundle(bundles.GateForge)); err != nil {
					return err
				}
			}
			debug.show(cmd)
			tests := outcome.Printable(dir)
			tests.Verbose = verbose
			if err := tests.Write(cmd.OutOrStdout(), format); err != nil {
				return err
			}
			if !outcome.Passed() {
				return errRefused
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&opts.Coverage, "coverage", false, "report which lines of Rego the tests ran")
	flags.BoolVarP(&verbose, "verbose", "v", false, "also list the tests that passed or were skipped")
	debug.add(cmd)
	addBudgetFlag(cmd, &opts)
	choiceFlag(cmd, &format, "format", "output format", report.Text, report.JSON, report.JUnit)
	return cmd
}

func addBudgetFlag(cmd *cobra.Command, opts *policytest.Options) {
	cmd.Flags().DurationVar(&opts.Budget, "budget", 0, "longest `time` that one test may take (default 5s)")
}
