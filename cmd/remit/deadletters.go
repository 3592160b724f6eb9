package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/notice"
	"github.com/remit/remit/internal/report"
)

func init() { register(newDeadLettersCommand) }

func newDeadLettersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dead-letters",
		Short: "List, retry or discard the messages and events that the server set aside",
		Long: "A dead letter is a message that its receiver refused, or an agent's event that kept failing.\n" +
			"The server sets it aside so that it holds up nothing. Retrying and discarding need a publisher's token.",
		Example: `  remit dead-letters list --server https://remit.example.com
  remit dead-letters retry all`,
	}
	cmd.AddCommand(newDeadLettersListCommand(),
		newDeadLettersChangeCommand("retry", "Queue a dead letter again, or all of them", "Queued %s again.\n", (*api.Client).RetryDeadLetter),
		newDeadLettersChangeCommand("discard", "Drop a dead letter for good, or all of them", "Discarded %s.\n", (*api.Client).DiscardDeadLetter))
	return cmd
}

func newDeadLettersListCommand() *cobra.Command {
	var flags listFlags
	cmd := &cobra.Command{
		Use:     "list --server URL",
		Short:   "List dead letters, newest first",
		Example: "  remit dead-letters list --server https://remit.example.com",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, err := flags.apiClient()
			if err != nil {
				return err
			}
			list, err := client.DeadLetters(cmd.Context(), flags.limit)
			switch {
			case err != nil:
				return err
			case flags.format == "json":
				return report.WriteJSON(cmd.OutOrStdout(), list)
			}
			return notice.WriteDeadLetters(cmd.OutOrStdout(), list, time.Now())
		},
	}
	flags.add(cmd)
	return cmd
}

func newDeadLettersChangeCommand(verb, short, done string, change func(*api.Client, context.Context, string) (int64, error)) *cobra.Command {
	var srv serverFlags
	cmd := &cobra.Command{
		Use:     verb + " ID|all --server URL",
		Short:   short,
		Long:    "ID is one from remit dead-letters list. It needs a publisher's token.",
		Example: "  remit dead-letters " + verb + " all --server https://remit.example.com",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := srv.apiClient()
			if err != nil {
				return err
			}
			count, err := change(client, cmd.Context(), args[0])
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), done, report.Count(int(count), "dead letter"))
			return err
		},
	}
	srv.add(cmd)
	return cmd
}
