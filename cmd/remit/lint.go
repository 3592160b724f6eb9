package main

import (
	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/headroom"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/source"
)

func init() { register(newLintCommand) }

// compileGarbage is about half of what compiling the shipped policy allocates.
const compileGarbage = 64 << 20

func newLintCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:   "lint [DIR]",
		Short: "Report every problem in a policy",
		Long: `Report every problem in a policy: Rego that does not compile, missing METADATA,
mistakes in remit.yaml, and rules that rest on an identity which their gate
cannot see.

Exits 0 if there is no error, 1 if there is one, and 2 if DIR cannot be read.`,
		Example: `  remit lint policy/
  remit lint . --format github`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeFolders,
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := folderArgument(args)
			fsys, err := source.PolicyFS(dir)
			if err != nil {
				return err
			}
			headroom.Make(compileGarbage)
			_, found := bundles.Compile(fsys)
			if err := (report.Lint{Dir: dir, Rules: found.Rules, Problems: found.Problems}).Write(cmd.OutOrStdout(), format); err != nil {
				return err
			}
			if diag.HasError(found.Problems) {
				return errRefused
			}
			return nil
		},
	}
	choiceFlag(cmd, &format, "format", "output format", report.Text, report.JSON, report.SARIF, report.GitHub)
	return cmd
}
