package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/check"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/report"
)

func init() { register(newRenderCommand) }

const renderingLabel = "Fetching and rendering"

// addRenderFlags adds the flags of every command that renders folders.
func addRenderFlags(cmd *cobra.Command, opts *check.Options) {
	flags := cmd.Flags()
	flags.StringVar(&opts.Cluster, "cluster", "", "only for the cluster with this `name`")
	flags.StringVarP(&opts.Namespace, "namespace", "n", "", "`name` of the namespace for objects that have none")
	flags.StringArrayVar(&opts.Exclude, "exclude", nil, "leave out of folders what matches this `glob` (repeats)")
	flags.StringVar(&opts.Root, "root", "", "top `folder` of the repository (default: the git work tree, else the working directory)")
	flags.StringVar(&opts.Branch, "branch", "", "the `branch` that these files stand for (default: main or master)")
	flags.BoolVar(&opts.Plain, "plain", false, "read folders as plain files, without kustomize, Helm, Flux or Argo CD")
	addFetchFlags(cmd, &opts.Strict, &opts.CacheDir)
}

func addFetchFlags(cmd *cobra.Command, strict *bool, cache *string) {
	cmd.Flags().BoolVar(strict, "strict", false, "exit 2 if a remote chart, base or repository is left out")
	cmd.Flags().StringVar(cache, "cache", render.DefaultCacheDir(), "`folder` that keeps charts, renders and compiled policy between runs, or off")
}

func newRenderCommand() *cobra.Command {
	var (
		src    sourceFlags
		opts   check.Options
		format string
	)
	cmd := &cobra.Command{
		Use:   "render [DIR]",
		Short: "Print the objects that Flux or Argo CD would apply",
		Long: `Print the objects that Flux or Argo CD would apply, each with its cluster and
origin. These are the objects that check and pr judge. A Secret's values are left out.

A policy is optional. Without one, no remote chart or base is fetched.`,
		Example: `  remit render .
  remit render . --cluster production --policy ../policy
  remit render apps/shop --format json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeFolders,
		RunE: func(cmd *cobra.Command, args []string) error {
			var settings bundles.Settings
			if src.given() {
				bundle, err := src.load(cmd, bundles.GateCluster)
				if err != nil {
					return err
				}
				settings = bundle.Settings()
			}
			opts.Stdin, opts.Progress = cmd.InOrStdin(), progressBar(cmd, renderingLabel)
			in, err := check.Load(cmd.Context(), settings, []string{folderArgument(args)}, opts)
			if err != nil {
				return err
			}
			if err := in.Write(cmd.OutOrStdout(), format); err != nil {
				return err
			}
			left := &report.Result{Unchecked: in.Unchecked, Trusted: in.Trusted, Faults: in.Faults, Notes: in.Notes}
			left.WriteOmissions(cmd.ErrOrStderr())
			report.WriteFaults(cmd.ErrOrStderr(), in.Faults)
			if left.Undecided() {
				return errUndecided
			}
			fmt.Fprintln(cmd.ErrOrStderr(), in.Summary())
			return nil
		},
	}
	src.add(cmd)
	addRenderFlags(cmd, &opts)
	choiceFlag(cmd, &format, "format", "output format", "yaml", report.JSON)
	return cmd
}
