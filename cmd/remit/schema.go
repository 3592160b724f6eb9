package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/schemas"
)

func init() { register(newSchemaCommand) }

func newSchemaCommand() *cobra.Command {
	names := []string{"policy", "routing", "sign-in"}
	return &cobra.Command{
		Use:   "schema policy|routing|sign-in",
		Short: "Print the JSON Schema of remit.yaml, the routing file or the sign-in file",
		Long: `Print the JSON Schema of remit.yaml (policy), the routing file (routing) or the
sign-in file (sign-in).

An editor uses it to complete keys and to mark slips as you type. With the YAML
language server, start the file with:

  # yaml-language-server: $schema=remit.schema.json`,
		Example:   "  remit schema policy > policy/remit.schema.json",
		Args:      cobra.ExactArgs(1),
		ValidArgs: names,
		RunE: func(cmd *cobra.Command, args []string) error {
			schema, known := map[string][]byte{"policy": schemas.Policy, "routing": schemas.Routing, "sign-in": schemas.SignIn}[args[0]]
			if !known {
				return diag.WithHint(fmt.Errorf("there is no schema called %q", args[0]), diag.Choices(args[0], names))
			}
			_, err := cmd.OutOrStdout().Write(schema)
			return err
		},
	}
}
