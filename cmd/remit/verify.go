package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/signedpair"
)

func init() { register(newVerifyCommand) }

func newVerifyCommand() *cobra.Command {
	var trustFiles []string
	var expect bundles.Expect
	var format string
	cmd := &cobra.Command{
		Use:   "verify BUNDLE --trust FILE",
		Short: "Check a bundle's signature and say what it is",
		Long: `Checks that a trusted key signed exactly the files in a bundle, and that they
compile. Exits 1 if not, and 2 if the bundle or a key cannot be read.`,
		Example: `  remit verify out/cluster.tar.gz --trust keys/signing.pub
  remit verify forge.tar.gz --trust old.pub --trust new.pub --channel stable --format json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if expect.Trust, err = bundles.LoadTrust(trustFiles...); err != nil {
				return err
			}
			if info, err := os.Stat(args[0]); err == nil && info.IsDir() {
				return usageErrorf(cmd, "%s is a folder; name the cluster.tar.gz or forge.tar.gz in it", args[0])
			}
			signed, err := signedpair.ReadArchive(args[0])
			if err != nil {
				return err
			}
			bundle, err := bundles.Open(signed, expect)
			if err != nil {
				return refused(fmt.Errorf("%s: %w", args[0], err))
			}
			if format == "json" {
				return report.WriteJSON(cmd.OutOrStdout(), bundle.Info())
			}
			printBundle(cmd.OutOrStdout(), args[0], bundle)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&trustFiles, "trust", nil, "public key `file` that may have signed it (repeatable)")
	flags.StringVar(&expect.Channel, "channel", "", "refuse a bundle signed for another channel than `name`")
	flags.Uint64Var(&expect.MinSequence, "min-sequence", 0, "refuse a bundle whose sequence is below this `number`")
	choiceFlag(cmd, &format, "format", "output format", "text", "json")
	return cmd
}

func printBundle(w io.Writer, name string, bundle *bundles.Bundle) {
	info := bundle.Info()
	fmt.Fprintf(w, "%s: verified\n", printable(name))
	for _, row := range [][2]string{
		{"scope", string(info.Gate)},
		{"rules", fmt.Sprint(len(bundle.Rules()))},
		{"revision", info.Revision},
		{"commit", info.Commit},
		{"channel", info.Channel},
		{"sequence", fmt.Sprintf("%d (%s)", info.Sequence, time.UnixMilli(int64(info.Sequence)).UTC().Format(time.RFC3339))},
		{"key", info.KeyID},
		{"format", fmt.Sprint(info.Format)},
	} {
		if row[1] != "" {
			fmt.Fprintf(w, "  %-9s %s\n", row[0], printable(row[1]))
		}
	}
}
