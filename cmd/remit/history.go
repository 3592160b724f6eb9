package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/rollout"
)

func init() {
	register(newReleasesCommand)
	register(newHistoryCommand)
}

// listFlags are those of a command that prints the newest part of a server's list.
type listFlags struct {
	serverFlags
	limit  int
	format string
}

func (f *listFlags) add(cmd *cobra.Command) {
	f.serverFlags.add(cmd)
	cmd.Flags().IntVar(&f.limit, "limit", 20, "the `number` to show, at most 1000")
	choiceFlag(cmd, &f.format, "format", "output format", "text", "json")
}

func newReleasesCommand() *cobra.Command {
	var flags listFlags
	cmd := &cobra.Command{
		Use:     "releases [CHANNEL] --server URL",
		Short:   "List releases, newest first",
		Long:    "Lists the releases of one channel or of all. A * marks those being served.",
		Example: "  remit releases stable --server https://remit.example.com",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := flags.apiClient()
			if err != nil {
				return err
			}
			channel := strings.Join(args, "")
			releases, err := client.Releases(cmd.Context(), channel, flags.limit)
			if err == nil && channel != "" {
				_, err = rollout.Head(releases, channel)
			}
			switch {
			case err != nil:
				return err
			case flags.format == "json":
				return report.WriteJSON(cmd.OutOrStdout(), api.ReleaseList{Releases: releases})
			}
			return rollout.WriteReleases(cmd.OutOrStdout(), releases)
		},
	}
	flags.add(cmd)
	return cmd
}

func newHistoryCommand() *cobra.Command {
	var flags listFlags
	var before int64
	cmd := &cobra.Command{
		Use:   "history --server URL",
		Short: "Show who changed a channel or a token",
		Long: `Prints the audit trail, newest first: every build, publication, promotion,
rollback and token change. It needs a reader's or a publisher's token.`,
		Example: "  remit history --server https://remit.example.com --limit 100",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := flags.apiClient()
			if err != nil {
				return err
			}
			entries, err := client.Audit(cmd.Context(), before, flags.limit)
			switch {
			case err != nil:
				return err
			case flags.format == "json":
				return report.WriteJSON(cmd.OutOrStdout(), api.AuditList{Entries: entries})
			}
			return rollout.WriteAudit(cmd.OutOrStdout(), entries)
		},
	}
	flags.add(cmd)
	cmd.Flags().Int64Var(&before, "before", 0, "show only entries below this `id`")
	return cmd
}
