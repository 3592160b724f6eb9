package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/scaffold"
	"github.com/remit/remit/rego"
)

func init() { register(newInitCommand) }

func newInitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write the shipped policy as a starting point",
		Long: `Write the shipped rules, their tests and a commented remit.yaml into DIR, or into
the current folder. No file is overwritten: if one differs, nothing is written.`,
		Example:           "  remit init policy\n  remit test policy",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeFolders,
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := folderArgument(args)
			written, err := scaffold.Populate(dir, rego.Policy)
			if err != nil {
				err = fmt.Errorf("nothing was written: %w", err)
				if errors.Is(err, scaffold.ErrConflict) {
					err = diag.WithHint(err, "run 'remit init' in a new folder, and copy over what you want")
				}
				return err
			}
			out, name := cmd.OutOrStdout(), printable(dir)
			if written == 0 {
				fmt.Fprintf(out, "%s already holds the shipped policy.\n", name)
				return nil
			}
			fmt.Fprintf(out, "Wrote the shipped policy to %s. Next:\n", name)
			fmt.Fprintf(out, "  remit rules --policy %[1]s\n  remit test %[1]s\n  remit check MANIFESTS --policy %[1]s\n", name)
			return nil
		},
	}
}
