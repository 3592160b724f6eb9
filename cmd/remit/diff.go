package main

import (
	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/pr"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/report"
)

func init() { register(newDiffCommand) }

type diffFlags struct {
	src                   sourceFlags
	render                render.Options
	root, cluster, format string
	strict, noise         bool
}

func newDiffCommand() *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:   "diff [BASE]",
		Short: "Show what your changes do to each cluster",
		Long: `Show what your changes do to each cluster.

It renders the work tree, committed or not, and the commit at which your branch
left BASE, which is the default branch unless you name one. Deletions and image
changes come first. A Secret's values are left out.

A policy is optional. With one, the charts and bases that it lists are fetched,
and an object that would be deleted and then refused is pointed out.

Exits 0 with or without a difference, and 2 if the change leaves something
that does not build.`,
		Example: `  remit diff
  remit diff HEAD
  remit diff v1.4.0 --policy ../policy --cluster production --noise`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, append(args, "")[0]) },
	}
	f.src.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.root, "root", ".", "a `folder` of the git work tree")
	flags.StringVar(&f.cluster, "cluster", "", "only for the cluster with this `name`")
	flags.StringVar(&f.render.Branch, "branch", "", "the `branch` that the changes are for (default: main or master)")
	flags.BoolVar(&f.noise, "noise", false, "list the changed version labels and checksums, instead of counting them")
	addFetchFlags(cmd, &f.strict, &f.render.CacheDir)
	choiceFlag(cmd, &f.format, "format", "output format", report.Text, report.JSON)
	return cmd
}

func (f *diffFlags) run(cmd *cobra.Command, base string) (err error) {
	var bundle *bundles.Bundle
	if f.src.given() {
		if bundle, err = f.src.load(cmd, bundles.GateCluster); err != nil {
			return err
		}
		f.render.Settings = bundle.Settings()
	}
	f.render.Progress = progressBar(cmd, renderingLabel)
	draft, err := pr.CompareWorkTree(cmd.Context(), gitrepo.Open(f.root), base, bundle, f.render)
	if err != nil {
		return err
	}
	if err := draft.Keep(f.cluster); err != nil {
		return err
	}
	report.WriteFaults(cmd.ErrOrStderr(), draft.Faults)
	if f.format == report.Text {
		draft.WriteText(cmd.OutOrStdout(), f.noise)
	} else if err := report.WriteJSON(cmd.OutOrStdout(), draft); err != nil {
		return err
	}
	if len(draft.Faults) > 0 || f.strict && draft.Unknown(f.render.Settings) {
		return errUndecided
	}
	return nil
}
