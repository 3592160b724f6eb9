package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/rollout"
	"github.com/remit/remit/internal/source"
)

func init() { register(newMirrorCommand) }

func newMirrorCommand() *cobra.Command {
	var srv serverFlags
	var trustFiles []string
	cmd := &cobra.Command{
		Use:   "mirror DIR|oci://HOST/NAME [CHANNEL...] --server URL --trust FILE",
		Short: "Copy the served releases for a static file server, a CDN or a registry",
		Long: `Verifies the release of each channel, or of those named, and writes it to
DIR/bundles/CHANNEL/, or to an OCI registry. Clients can then use whatever serves
DIR, or the registry, as their --server.
It needs a reader's token, and never replaces a release with an older one.`,
		Example: "  remit mirror /srv/www/policy stable --server https://remit.example.com --trust signing.pub",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			trust, err := bundles.LoadTrust(trustFiles...)
			if err != nil {
				return err
			}
			client, err := srv.apiClient()
			if err != nil {
				return err
			}
			to, err := mirrorDestination(&srv, args[0])
			if err != nil {
				return err
			}
			return mirrorChannels(cmd, client, trust, to, args[1:])
		},
	}
	srv.add(cmd)
	cmd.Flags().StringArrayVar(&trustFiles, "trust", nil, "public key `file` that may sign releases (repeatable)")
	return cmd
}

func mirrorDestination(srv *serverFlags, address string) (rollout.Destination, error) {
	switch {
	case source.IsRegistry(address):
		return srv.registry(address)
	case strings.Contains(address, "://"):
		return nil, diag.WithHint(fmt.Errorf("%s is neither a folder nor a registry", address), "write a registry as oci://HOST/NAME")
	}
	return rollout.Folder(address), nil
}

// mirrorChannels goes on past a channel that fails, so that one cannot hold back the others.
func mirrorChannels(cmd *cobra.Command, client *api.Client, trust *bundles.Trust, to rollout.Destination, channels []string) error {
	heads, err := client.Channels(cmd.Context())
	switch {
	case err != nil:
		return err
	case len(heads) == 0:
		return errors.New("the server has no release to copy")
	case len(channels) == 0:
		for _, head := range heads {
			channels = append(channels, head.Channel)
		}
	}
	var outcome error
	for _, channel := range channels {
		copied := false
		head, err := rollout.Head(heads, channel)
		if err == nil {
			copied, err = rollout.Mirror(cmd.Context(), client, trust, head.ReleaseID, to)
		}
		switch {
		case err != nil:
			printError(cmd.ErrOrStderr(), err)
			outcome = errUndecided
		case copied:
			fmt.Fprintln(cmd.OutOrStdout(), "copied", head.ReleaseID)
		default:
			fmt.Fprintln(cmd.OutOrStdout(), "already have", head.ReleaseID)
		}
	}
	return outcome
}
