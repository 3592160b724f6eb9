package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/check"
	"github.com/remit/remit/internal/report"
)

func init() { register(newCheckCommand) }

func newCheckCommand() *cobra.Command {
	var (
		src       sourceFlags
		opts      check.Options
		fixes     fixFlags
		debug     debugFlags
		format    string
		ungrouped bool
	)
	cmd := &cobra.Command{
		Use:   "check PATH...",
		Short: "Check manifests against the cluster rules",
		Long: `Check manifests against the cluster rules.

A PATH is a file, a folder, or - for standard input. A folder is rendered as
Flux or Argo CD would apply it. The objects of each cluster are judged as one
set, so a rule that looks for another object finds it in any of their files.

--fix first writes the patches that rules offer, at the place that set each value.
An edit is kept only if the finding is then gone, none is new, and nothing else
in the repository renders differently.

Exits 0 if the cluster would take them, 1 if a rule refuses one, and 2 if
something could not be checked.`,
		Example: `  remit check apps/ --policy ../policy
  remit check . --server https://remit.example.com --trust signing.pub --cluster production
  helm template api ./chart | remit check - --bundles dist --trust signing.pub --namespace shop
  remit check apps/ --policy ../policy --fix
  remit check apps/ --policy ../policy --format sarif > remit.sarif`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return usageErrorf(cmd, "name the files or folders to check, or - for standard input")
			}
			if fixes.dryRun && format != report.Text {
				return usageErrorf(cmd, "--dry-run prints a diff, so it takes no --format")
			}
			bundle, err := src.load(cmd, bundles.GateCluster)
			if err != nil {
				return err
			}
			opts.Stdin, opts.Now = cmd.InOrStdin(), time.Now()
			opts.Progress = progressBar(cmd, renderingLabel)
			if err := fixes.run(cmd, bundle, paths, opts); err != nil {
				return err
			}
			if err := debug.attach(&bundle); err != nil {
				return err
			}
			result, err := check.Files(cmd.Context(), bundle, paths, opts)
			if err != nil {
				return err
			}
			debug.show(cmd)
			result.Ungrouped = ungrouped
			return fixes.finish(cmd, result, format)
		},
	}
	src.add(cmd)
	fixes.add(cmd)
	debug.add(cmd)
	addRenderFlags(cmd, &opts)
	cmd.Flags().BoolVar(&ungrouped, "ungrouped", false, "print each finding in full, also when there are more than ten")
	choiceFlag(cmd, &format, "format", "output format", report.Text, report.JSON, report.SARIF, report.JUnit, report.GitHub, report.GitLab)
	return cmd
}

// printResult prints the result, and returns the error that stands for its exit code.
func printResult(cmd *cobra.Command, result *report.Result, format string) error {
	report.WriteFaults(cmd.ErrOrStderr(), result.Faults)
	if format != report.Text && format != report.JSON { // The other formats have no place for a note.
		for _, note := range result.Notes {
			cmd.PrintErrln("note:", report.OneLine(note))
		}
	}
	if format != report.Text || result.Checked > 0 || len(result.Unchecked)+len(result.Trusted) > 0 {
		if err := result.Write(cmd.OutOrStdout(), format); err != nil {
			return err
		}
	}
	return verdictOf(result)
}

func verdictOf(result *report.Result) error {
	switch {
	case result.Undecided():
		return errUndecided
	case result.Refused():
		return errRefused
	}
	return nil
}
