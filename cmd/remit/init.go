package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/check"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/scaffold"
	"github.com/remit/remit/rego"
)

func init() { register(newInitCommand) }

func newInitCommand() *cobra.Command {
	var from string
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write the shipped policy as a starting point",
		Long: `Write the shipped rules, their tests and a commented remit.yaml into DIR, or into
the current folder. No file is overwritten: if one differs, nothing is written.

With --from, remit.yaml is fitted to a GitOps repository: it names the clusters,
lists the charts, bases and repositories to fetch, and only warns of the rules
that are broken already. Nothing is contacted.`,
		Example:           "  remit init policy --from ../fleet\n  remit init policy\n  remit test policy",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeFolders,
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := folderArgument(args)
			if from != "" {
				return initFrom(cmd, dir, from)
			}
			written, err := populate(dir, rego.Policy)
			if err != nil {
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
	cmd.Flags().StringVar(&from, "from", "", "fit the policy to the GitOps repository in this `folder`")
	_ = cmd.MarkFlagDirname("from") // It fails only for a flag that does not exist.
	return cmd
}

func populate(dir string, policy fs.FS) (int, error) {
	written, err := scaffold.Populate(dir, policy)
	if err != nil {
		err = fmt.Errorf("nothing was written: %w", err)
	}
	if errors.Is(err, scaffold.ErrConflict) {
		err = diag.WithHint(err, "run 'remit init' in a new folder, and copy over what you want")
	}
	return written, err
}

func initFrom(cmd *cobra.Command, dir, repository string) error {
	opts := check.Options{Progress: progressBar(cmd, "Rendering")}
	// A policy that lies in the repository holds fixtures which break its rules on purpose.
	exclusion := ""
	if inside, ok := within(repository, dir); ok && inside == "." {
		return diag.WithHint(errors.New("the policy would be mixed with the repository's own files"), "name a folder for it, as in 'remit init policy --from .'")
	} else if ok {
		opts.Exclude, exclusion = []string{inside}, " --exclude "+printable(inside)
	}
	fitting, err := scaffold.Fit(cmd.Context(), rego.Policy, repository, opts)
	if err != nil {
		return err
	}
	if _, err := populate(dir, fitting.Policy); err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	fitting.Describe(out)
	if n := len(fitting.Faults); n > 0 {
		fmt.Fprintf(out, "%s could not be read or built. The check below says why.\n\n", report.Count(n, "input"))
	}
	fmt.Fprintf(out, "Wrote the policy to %s. Read its remit.yaml, since Remit will fetch what that lists. Next:\n", printable(dir))
	fmt.Fprintf(out, "  remit check %s --policy %s%s\n", printable(repository), printable(dir), exclusion)
	return nil
}

// within gives the path of dir inside top, if it lies there.
func within(top, dir string) (string, bool) {
	top, topErr := filepath.Abs(top)
	dir, dirErr := filepath.Abs(dir)
	inside, err := filepath.Rel(top, dir)
	return filepath.ToSlash(inside), errors.Join(topErr, dirErr, err) == nil && filepath.IsLocal(inside)
}
