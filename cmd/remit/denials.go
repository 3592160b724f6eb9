package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/notice"
	"github.com/remit/remit/internal/report"
)

func init() { register(newDenialsCommand) }

func newDenialsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "denials",
		Short: "Show what clusters refused, and who can fix it",
		Example: `  remit denials list --team shop --server https://remit.example.com
  remit denials show k3x9q2m7d4wa`,
	}
	cmd.AddCommand(newDenialsListCommand(), newDenialsShowCommand())
	return cmd
}

func newDenialsListCommand() *cobra.Command {
	var flags listFlags
	var filter api.DenialFilter
	var state string
	var since time.Duration
	cmd := &cobra.Command{
		Use:   "list --server URL",
		Short: "List denials, newest first",
		Long:  "Lists the denials and warnings that meet every filter. Without --state it lists the open ones.",
		Example: `  remit denials list --team shop --severity refused
  remit denials list --state all --since 168h --format json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if state != "all" {
				filter.State = api.DenialState(state)
			}
			if since > 0 {
				filter.Since = time.Now().Add(-since)
			}
			client, err := flags.apiClient()
			if err != nil {
				return err
			}
			list, err := client.Denials(cmd.Context(), filter, flags.limit)
			switch {
			case err != nil:
				return err
			case flags.format == "json":
				return report.WriteJSON(cmd.OutOrStdout(), list)
			}
			return notice.WriteList(cmd.OutOrStdout(), list, time.Now())
		},
	}
	flags.add(cmd)
	choiceFlag(cmd, &state, "state", "which denials", "open", "resolved", "all")
	f := cmd.Flags()
	f.StringVar((*string)(&filter.Severity), "severity", "", "only this `severity`: refused or warning")
	f.StringVar((*string)(&filter.Cause), "cause", "", "only this `cause`: pull-request, direct-push, policy-change, bypassed-git, unknown or pending")
	f.StringVar(&filter.Team, "team", "", "only this `team`'s; - for those that no team owns")
	f.StringVar(&filter.Cluster, "cluster", "", "only those that this `cluster` reported")
	f.StringVar(&filter.Rule, "rule", "", "only those of this `rule`")
	f.StringVar(&filter.Namespace, "namespace", "", "only objects in this `namespace`")
	f.StringVar(&filter.Author, "author", "", "only those whose pull request this `login` opened, or whose commit it pushed")
	f.StringVar(&filter.Search, "search", "", "only those that this `text` finds: an object's name, a rule, a commit, a pull request's number or an id")
	f.DurationVar(&since, "since", 0, "only those opened within this time, such as 24h")
	return cmd
}

func newDenialsShowCommand() *cobra.Command {
	var srv serverFlags
	var format string
	cmd := &cobra.Command{
		Use:     "show ID --server URL",
		Short:   "Show one denial with its cause and timeline",
		Long:    "ID is one from remit denials list, or the one in the text of a refusal.",
		Example: "  remit denials show k3x9q2m7d4wa --server https://remit.example.com",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := srv.apiClient()
			if err != nil {
				return err
			}
			denial, err := client.Denial(cmd.Context(), args[0])
			switch {
			case err != nil:
				return err
			case format == "json":
				return report.WriteJSON(cmd.OutOrStdout(), denial)
			}
			return notice.Write(cmd.OutOrStdout(), denial)
		},
	}
	srv.add(cmd)
	choiceFlag(cmd, &format, "format", "output format", "text", "json")
	return cmd
}
