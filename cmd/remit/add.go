package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/packs"
)

func init() { register(newAddCommand) }

type addFlags struct {
	dir          string
	update, diff bool
}

func newAddCommand() *cobra.Command {
	var f addFlags
	cmd := &cobra.Command{
		Use:   "add [PACK...]",
		Short: "Copy packs of rules into a policy, or list them",
		Long: `Copy packs of rules, with their tests and the helpers that they need, into a policy
or an empty folder. With no name, list the packs.

Run it again to see which files have a newer version. A file that you edited or
deleted stays as you left it.`,
		Example: `  remit add
  remit add pod-security-baseline rbac --to policy
  remit add rbac --to policy --diff      # how the copy differs from this Remit's
  remit add rbac --to policy --update    # take what is newer`,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: completePacks,
		RunE:              f.run,
	}
	cmd.Flags().StringVar(&f.dir, "to", "", "the policy `folder` (default: the current one, if it has a remit.yaml)")
	cmd.Flags().BoolVar(&f.update, "update", false, "replace the files that have a newer version and that you have not edited")
	cmd.Flags().BoolVar(&f.diff, "diff", false, "print how the policy's files differ from the packs'")
	_ = cmd.MarkFlagDirname("to") // This fails only for a flag that does not exist.
	return cmd
}

func (f *addFlags) run(cmd *cobra.Command, names []string) error {
	if len(names) == 0 {
		if onCommandLine(cmd, "update") || onCommandLine(cmd, "diff") {
			return usageErrorf(cmd, "--update and --diff need the name of a pack")
		}
		all, err := packs.All()
		if err == nil {
			fmt.Fprint(cmd.OutOrStdout(), packs.List(all))
		}
		return err
	}
	chosen, err := packs.Named(names...)
	if err != nil {
		return err
	}
	if f.dir == "" {
		if !inPolicyFolder() {
			return diag.WithHint(errors.New("the current folder has no remit.yaml"), "name the policy, or a folder for a new one, with --to")
		}
		f.dir = "."
	}
	plan, err := packs.NewPlan(f.dir, chosen, f.update)
	if err != nil {
		return err
	}
	if err := plan.Apply(); err != nil {
		return err
	}
	if f.diff {
		fmt.Fprint(cmd.OutOrStdout(), plan.Diff())
	}
	fmt.Fprint(cmd.OutOrStdout(), plan.Text())
	return nil
}

func inPolicyFolder() bool {
	return slices.ContainsFunc([]string{"remit.yaml", packs.RecordFile}, func(name string) bool {
		_, err := os.Stat(name)
		return err == nil
	})
}

func completePacks(*cobra.Command, []string, string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	all, _ := packs.All() // Completion has no way to report an error.
	for _, pack := range all {
		names = append(names, cobra.CompletionWithDesc(pack.Name, pack.Summary))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
