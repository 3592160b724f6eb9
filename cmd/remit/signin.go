package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/signin"
)

func init() { register(newSignInCommand) }

func newSignInCommand() *cobra.Command {
	var tokenFile string
	test := &cobra.Command{
		Use:   "test FILE",
		Short: "Check a sign-in file, its issuers and a token",
		Long: `Checks the file and fetches each issuer's keys. With --token-file it says instead
which row admits that token, or what each row finds wrong with it. Run it where
the server runs, with the same secrets.

Exits 1 if the file has a fault or the token is refused, and 2 if the file or
an issuer's keys cannot be read.`,
		Example: `  remit sign-in test sign-in.yaml
  kubectl create token remit-agent -n remit-system --audience https://remit.example.com |
      remit sign-in test sign-in.yaml --token-file /dev/stdin`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			table, err := signin.Load(args[0], nil)
			if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
				return err
			} else if err != nil {
				return refused(err)
			}
			if tokenFile != "" {
				return tryToken(cmd, table, tokenFile)
			}
			return writeStandings(cmd.OutOrStdout(), table.Refresh(cmd.Context(), time.Now()))
		},
	}
	test.Flags().StringVar(&tokenFile, "token-file", "", "`file` that holds an OIDC token to try")
	cmd := &cobra.Command{Use: "sign-in", Short: "Try out the file that says who may sign in with OIDC", Example: "  remit sign-in test sign-in.yaml"}
	cmd.AddCommand(test)
	return cmd
}

func writeStandings(w io.Writer, standings []signin.Standing) error {
	table := report.NewTable(w, "NAME", "ROLE", "CLUSTER", "ISSUER", "KEYS")
	for _, s := range standings {
		table.Row(cmp.Or(s.Grant.Name, "(people)"), string(s.Grant.Role), s.Grant.Cluster, s.Issuer, strconv.Itoa(s.Keys))
	}
	outcome := table.Flush()
	for _, s := range standings {
		if s.Failure == nil {
			continue
		}
		outcome = errUndecided
		fmt.Fprintf(w, "\n%s: %s\n", cmp.Or(s.Grant.Name, "people"), report.OneLine(s.Failure.Error()))
		if hint := diag.Hint(s.Failure); hint != "" {
			fmt.Fprintf(w, "  hint: %s\n", hint)
		}
	}
	return outcome
}

func tryToken(cmd *cobra.Command, table *signin.Table, file string) error {
	token, err := readSecret("REMIT_TOKEN", file)
	if err != nil {
		return fmt.Errorf("reading the token: %w", err)
	}
	grant, err := table.Admit(cmd.Context(), token, time.Now())
	if refusal, ok := errors.AsType[*signin.Refusal](err); ok {
		return refused(diag.WithHint(refusal, refusal.Detail))
	}
	if unchecked, ok := errors.AsType[*signin.Unchecked](err); ok {
		return unchecked.Cause
	}
	role := string(grant.Role)
	if grant.Cluster != "" {
		role += " for the cluster " + grant.Cluster
	}
	fmt.Fprintf(cmd.OutOrStdout(), "The row %s admits %s as %s, until %s.\n", grant.Name, report.OneLine(grant.Subject), role, grant.Expires.UTC().Format(time.RFC3339))
	return err
}
