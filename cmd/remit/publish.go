package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/signedpair"
)

func init() { register(newPublishCommand) }

func newPublishCommand() *cobra.Command {
	var srv serverFlags
	cmd := &cobra.Command{
		Use:   "publish DIR --server URL",
		Short: "Upload a release that remit build signed",
		Long: `Sends the two bundles in DIR to a server, with a publisher's token. The server
verifies them, lints them again, and serves them on the channel that they were
signed for. Running it twice is harmless. Exits 1 if the server refuses them.`,
		Example: `  remit build policy --key signing.key --out out
  remit publish out --server https://remit.example.com --token-file publisher.token`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := srv.apiClient()
			if err != nil {
				return err
			}
			archives, err := signedpair.ReadDir(args[0])
			if err != nil {
				return err
			}
			release, err := client.Publish(cmd.Context(), api.Upload{Archives: archives})
			if err != nil {
				return explainRefusal(cmd, err)
			}
			printRelease(cmd.OutOrStdout(), "published", release)
			return nil
		},
	}
	srv.add(cmd)
	return cmd
}

func (f *serverFlags) apiClient() (*api.Client, error) {
	conn, err := f.connect()
	if err != nil {
		return nil, err
	}
	return api.NewClient(conn.URL, conn.Token, conn.HTTP), nil
}

// explainRefusal prints the server's lint problems, and tells its verdict on a release from a failure to get one.
func explainRefusal(cmd *cobra.Command, err error) error {
	answer, ok := errors.AsType[*api.Error](err)
	if !ok || answer.Status != http.StatusUnprocessableEntity && answer.Status != http.StatusConflict {
		return err
	}
	for _, p := range answer.Problems {
		cmd.PrintErrln(printable(fmt.Sprintf("%s: %s: %s", p.Position, p.Check, p.Message)))
	}
	return refused(err)
}

func printRelease(w io.Writer, verb string, r api.Release) {
	text := fmt.Sprintf("%s %s\ncluster  %s\nforge    %s\nkey      %s", verb, r.ReleaseID, r.Revisions.Cluster, r.Revisions.Forge, r.KeyID)
	if r.Commit != "" {
		text += "\ncommit   " + r.Commit
	}
	if r.From.Sequence != 0 {
		text += "\nfrom     " + r.From.String()
	}
	fmt.Fprintln(w, printable(text))
}
