package main

import (
	"cmp"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/server"
)

func init() { register(newTokenCommand) }

func newTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Create, list and revoke the server's tokens",
		Long: `Works on the server's database, whether or not the server is running.

Every role may pull bundles. A reader also reads the API, pages and metrics. A
publisher also changes channels. An agent reports for its one cluster.`,
		Example: `  remit token create ci --role reader --data /var/lib/remit
  remit token list --data /var/lib/remit`,
	}
	cmd.AddCommand(newTokenCreateCommand(), newTokenListCommand(), newTokenRevokeCommand())
	return cmd
}

// withAdmin gives a command the storage flags, and runs it on that database.
func withAdmin(cmd *cobra.Command, run func(admin *server.Admin, args []string) error) *cobra.Command {
	var flags storageFlags
	flags.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		storage, err := flags.read(cmd)
		if err != nil {
			return err
		}
		if err := checkDataDir(cmd, storage, cmd.Name() == "create"); err != nil {
			return err
		}
		admin, err := server.OpenAdmin(cmd.Context(), storage)
		if err != nil {
			return err
		}
		defer admin.Close()
		return run(admin, args)
	}
	return cmd
}

func newTokenCreateCommand() *cobra.Command {
	var role, cluster string
	cmd := &cobra.Command{
		Use:   "create NAME --role ROLE",
		Short: "Create a token and print it, this once",
		Example: `  remit token create pipeline --role publisher --data data > publisher.token
  remit token create prod-eu-2026 --role agent --cluster prod-eu --data data`,
		Args: cobra.ExactArgs(1),
	}
	choiceFlag(cmd, &role, "role", "what the token may do", string(api.RoleReader), string(api.RoleAgent), string(api.RolePublisher))
	cmd.Flags().StringVar(&cluster, "cluster", "", "the only cluster that an agent token may report for (default: NAME)")
	return withAdmin(cmd, func(admin *server.Admin, args []string) error {
		secret, err := admin.CreateToken(cmd.Context(), api.Token{Name: args[0], Role: api.Role(role), Cluster: cluster})
		if err != nil {
			return err
		}
		if api.Role(role) == api.RoleAgent {
			role += " for cluster " + cmp.Or(cluster, args[0])
		}
		cmd.PrintErrf("created token %s (%s); it will not be shown again\n", args[0], role)
		_, err = fmt.Fprintln(cmd.OutOrStdout(), secret)
		return err
	})
}

func newTokenListCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{Use: "list", Short: "List the tokens, without their secrets", Example: "  remit token list --data data", Args: cobra.NoArgs}
	choiceFlag(cmd, &format, "format", "output format", "text", "json")
	return withAdmin(cmd, func(admin *server.Admin, _ []string) error {
		tokens, err := admin.Tokens(cmd.Context())
		if err != nil {
			return err
		}
		if format == "json" {
			return report.WriteJSON(cmd.OutOrStdout(), map[string][]api.Token{"tokens": tokens})
		}
		table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAME\tROLE\tCLUSTER\tCREATED")
		for _, t := range tokens {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", t.Name, t.Role, cmp.Or(t.Cluster, "-"), t.Created.Format(time.RFC3339))
		}
		return table.Flush()
	})
}

func newTokenRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke NAME", Short: "Revoke a token at once", Example: "  remit token revoke pipeline --data data", Args: cobra.ExactArgs(1)}
	return withAdmin(cmd, func(admin *server.Admin, args []string) error {
		if err := admin.RevokeToken(cmd.Context(), args[0]); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "revoked token %s\n", args[0])
		return nil
	})
}
