package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/report"
)

func init() { register(newRulesCommand) }

func newRulesCommand() *cobra.Command {
	var (
		src    sourceFlags
		format string
	)
	cmd := &cobra.Command{
		Use:   "rules [DIR]",
		Short: "List each rule with its gate, enforcement and fix",
		Long: `List each rule with its gate, its enforcement and its fix, and all that softens
it: scope, overrides, exemptions and excluded files. This is the statement to
teams of which control answers which question.

DIR is short for --policy DIR.`,
		Example: `  remit rules policy
  remit rules --server https://remit.example.com --trust signing.pub --format json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeFolders,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				if onCommandLine(cmd, "policy") {
					return usageErrorf(cmd, "give DIR or --policy, not both")
				}
				if err := setAsTyped(cmd, "policy", args[0]); err != nil {
					return err
				}
			}
			cluster, forge, err := src.loadBoth(cmd)
			if err != nil {
				return err
			}
			return report.State(time.Now(), cluster, forge).Write(cmd.OutOrStdout(), format)
		},
	}
	src.add(cmd)
	choiceFlag(cmd, &format, "format", "output format", report.Text, report.JSON)
	return cmd
}
