package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/rollout"
)

func init() {
	register(newPromoteCommand)
	register(newRollbackCommand)
}

const reissueHelp = `

It needs a publisher's token. The server signs, unless --key is given: then the
content is fetched, verified and signed here. Exits 1 if the server refuses.`

func newPromoteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "promote FROM TO --server URL",
		Short: "Publish one channel's content on another",
		Long: `FROM is a channel, or one of its releases as CHANNEL/SEQUENCE. Its content becomes
the next release of the channel TO, without being built again. Running it twice
is harmless. With the same channel twice, it moves that channel to a new key.` + reissueHelp,
		Example: `  remit promote canary stable --server https://remit.example.com
  remit promote canary/1767225600000 stable --key signing.key --reason "a day without denials"
  remit promote stable stable --key new/signing.key --trust old/signing.pub`,
		Args: cobra.ExactArgs(2),
	}
	return withReissue(cmd, func(ctx context.Context, client *api.Client, from api.ReleaseID, rest []string) (api.Reissue, error) {
		return rollout.Promotion(ctx, client, from, rest[0])
	})
}

func newRollbackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback CHANNEL[/SEQUENCE] --server URL",
		Short: "Publish a channel's earlier content again",
		Long: `Clients refuse an older release, so this publishes earlier content under a higher
sequence: that of the release named, or else what the channel had before. Each
run without a sequence goes one step further back. A server that follows a
policy leaves the rollback in place until the policy next changes.` + reissueHelp,
		Example: `  remit rollback stable --server https://remit.example.com --reason "blocks the ingress chart"
  remit rollback stable/1767225600000 --key signing.key`,
		Args: cobra.ExactArgs(1),
	}
	return withReissue(cmd, func(ctx context.Context, client *api.Client, to api.ReleaseID, _ []string) (api.Reissue, error) {
		return rollout.Rollback(ctx, client, to)
	})
}

// reissuePlan is given the release that the first argument names, and the other arguments.
type reissuePlan func(ctx context.Context, client *api.Client, named api.ReleaseID, rest []string) (api.Reissue, error)

type reissueFlags struct {
	server                  serverFlags
	keyFile, reason, format string
	trustFiles              []string
}

// withReissue makes a command sign and send what plan decides.
func withReissue(cmd *cobra.Command, plan reissuePlan) *cobra.Command {
	var f reissueFlags
	f.server.add(cmd)
	cmd.Flags().StringVar(&f.keyFile, "key", "", "private key `file` to sign with here (default: the server signs)")
	cmd.Flags().StringArrayVar(&f.trustFiles, "trust", nil, "public key `file`, beside --key, that may have signed the earlier release (repeatable)")
	cmd.Flags().StringVar(&f.reason, "reason", "", "`text` for the audit trail")
	choiceFlag(cmd, &f.format, "format", "output format", "text", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		named, err := rollout.ParseRelease(args[0])
		if err != nil {
			return err
		}
		client, err := f.server.apiClient()
		if err != nil {
			return err
		}
		ask, err := plan(cmd.Context(), client, named, args[1:])
		if err != nil {
			return err
		}
		return f.send(cmd, client, ask)
	}
	return cmd
}

func (f *reissueFlags) send(cmd *cobra.Command, client *api.Client, ask api.Reissue) (err error) {
	if ask.Reason = f.reason; f.keyFile != "" {
		if ask.Signed, err = f.sign(cmd.Context(), client, ask); err != nil {
			return err
		}
	}
	release, err := client.Reissue(cmd.Context(), ask)
	switch {
	case err != nil:
		return explainRefusal(cmd, err)
	case f.format == "json":
		return report.WriteJSON(cmd.OutOrStdout(), release)
	case release.Sequence == ask.Replaces:
		printRelease(cmd.OutOrStdout(), "nothing to do: that content is served as", release)
	default:
		printRelease(cmd.OutOrStdout(), "published", release)
	}
	return nil
}

func (f *reissueFlags) sign(ctx context.Context, client *api.Client, ask api.Reissue) (_ *api.Archives, err error) {
	var signer rollout.Signer
	if signer.Key, err = bundles.LoadSigningKey(f.keyFile); err != nil {
		return nil, err
	}
	if len(f.trustFiles) > 0 {
		if signer.Trust, err = bundles.LoadTrust(f.trustFiles...); err != nil {
			return nil, err
		}
	}
	return signer.Sign(ctx, client, ask, time.Now())
}
