package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/rollout"
	"github.com/remit/remit/internal/signedpair"
	"github.com/remit/remit/internal/source"
)

func init() { register(newPublishCommand) }

func newPublishCommand() *cobra.Command {
	var srv serverFlags
	var trustFiles []string
	cmd := &cobra.Command{
		Use:   "publish DIR --server URL",
		Short: "Upload a release that remit build signed",
		Long: `Sends the two bundles in DIR to a server, with a publisher's token. The server
verifies them, lints them again, and serves them on the channel that they were
signed for. Running it twice is harmless. Exits 1 if the server refuses them.

With --server oci://HOST/NAME it makes the same checks itself, against --trust,
and pushes the bundles to that registry.`,
		Example: `  remit build policy --key signing.key --out out
  remit publish out --server https://remit.example.com --token-file publisher.token
  remit publish out --server oci://registry.example.com/acme/policy --trust signing.pub`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if source.IsRegistry(srv.address) {
				return publishToRegistry(cmd, &srv, trustFiles, args[0])
			}
			client, err := srv.apiClient()
			if err != nil {
				return err
			}
			if onCommandLine(cmd, "trust") {
				return usageErrorf(cmd, "--trust is for a registry; a server verifies a release with its own keys")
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
	cmd.Flags().StringArrayVar(&trustFiles, "trust", nil, "for a registry, public key `file` that may sign releases (repeatable)")
	return cmd
}

func publishToRegistry(cmd *cobra.Command, srv *serverFlags, trustFiles []string, dir string) error {
	trust, err := bundles.LoadTrust(trustFiles...)
	if err != nil {
		return err
	}
	registry, err := srv.registry(srv.address)
	if err != nil {
		return err
	}
	archives, err := signedpair.ReadDir(dir)
	if err != nil {
		return err
	}
	release, err := rollout.Publish(cmd.Context(), archives, trust, registry, time.Now())
	if refusal, ok := errors.AsType[*rollout.Refusal](err); ok {
		printProblems(cmd, refusal.Problems)
		return refused(err)
	}
	if err == nil {
		printRelease(cmd.OutOrStdout(), "published", release)
	}
	return err
}

func printProblems(cmd *cobra.Command, problems []bundles.Problem) {
	for _, p := range problems {
		cmd.PrintErrln(printable(fmt.Sprintf("%s: %s: %s", p.Position, p.Check, p.Message)))
	}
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
	printProblems(cmd, answer.Problems)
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
