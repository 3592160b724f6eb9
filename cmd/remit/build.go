package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/policytest"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/source"
)

func init() { register(newBuildCommand) }

func newBuildCommand() *cobra.Command {
	var (
		keyFile, out string
		release      bundles.Release
		opts         policytest.Options
	)
	cmd := &cobra.Command{
		Use:   "build [DIR] --key FILE --out DIR",
		Short: "Lint, test, compile and sign a policy",
		Long: `Lint, test, compile and sign a policy, and write cluster.tar.gz and forge.tar.gz.

On a lint error or a failed test it writes nothing, and exits 1.`,
		Example: `  remit build policy --key keys/signing.key --out dist
  remit build . --key signing.key --out dist --channel canary`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeFolders,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := bundles.CheckChannel(release.Channel); err != nil {
				return err
			}
			key, err := bundles.LoadSigningKey(keyFile)
			if err != nil {
				return err
			}
			dir := folderArgument(args)
			policy, err := testedPolicy(cmd, dir, opts)
			if err != nil {
				return err
			}
			release.Commit, release.Sequence = source.PolicyCommit(cmd.Context(), dir), bundles.NextSequence(time.Now(), 0)
			if err := source.WriteRelease(out, policy, key, release); err != nil {
				return err
			}
			printBuild(cmd.OutOrStdout(), out, policy, key, release)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&keyFile, "key", "", "private key `file` to sign with")
	flags.StringVar(&out, "out", "", "`folder` to write the two bundles to")
	flags.StringVar(&release.Channel, "channel", bundles.DefaultChannel, "release `channel` to sign for")
	addBudgetFlag(cmd, &opts)
	requireFlags(cmd, "key", "out")
	return cmd
}

// testedPolicy prints the outcome of the lint and the tests, and returns the policy only if both passed.
func testedPolicy(cmd *cobra.Command, dir string, opts policytest.Options) (*bundles.Policy, error) {
	fsys, err := source.PolicyFS(dir)
	if err != nil {
		return nil, err
	}
	outcome := policytest.Run(cmd.Context(), fsys, opts)
	if outcome.Passed() {
		return outcome.Policy, outcome.Printable(dir).Write(cmd.OutOrStdout(), report.Text)
	}
	if err := outcome.Printable(dir).Write(cmd.ErrOrStderr(), report.Text); err != nil {
		return nil, err
	}
	return nil, refused(errors.New("nothing was built"))
}

func printBuild(w io.Writer, out string, policy *bundles.Policy, key *bundles.SigningKey, release bundles.Release) {
	for _, gate := range []bundles.Gate{bundles.GateCluster, bundles.GateForge} {
		bundle := policy.Bundle(gate)
		fmt.Fprintf(w, "Wrote %s: %s, revision %s\n",
			printable(filepath.Join(out, source.FileName(gate))), report.Count(len(bundle.Rules()), "rule"), bundle.Info().Revision)
	}
	fmt.Fprintf(w, "  channel:  %s\n  sequence: %d\n  commit:   %s\n  key:      %s\n",
		release.Channel, release.Sequence, cmp.Or(release.Commit, "none"), key.ID())
}
