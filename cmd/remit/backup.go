package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func init() { register(newBackupCommand) }

func newBackupCommand() *cobra.Command {
	var flags storageFlags
	cmd := &cobra.Command{
		Use:   "backup FILE --data DIR",
		Short: "Copy the server's SQLite database while it runs",
		Long: `Writes a consistent copy to a new file. To restore it, stop the server, put the
file in an empty folder as remit.db, and serve with that folder as --data.
For PostgreSQL, use pg_dump.`,
		Example: "  remit backup /backups/remit-$(date +%F).db --data /var/lib/remit",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			storage, err := flags.read(cmd)
			if err != nil {
				return err
			}
			if err := storage.BackUp(cmd.Context(), args[0]); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "wrote %s\n", printable(args[0]))
			return nil
		},
	}
	flags.add(cmd)
	return cmd
}
