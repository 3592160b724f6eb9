package main

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/server"
)

func init() { register(newServeCommand) }

func newServeCommand() *cobra.Command {
	var config server.Config
	var storage storageFlags
	var gitTokenFile, logFormat string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Build, sign and serve a policy's bundles",
		Long: `Follows a policy directory or git repository. Each change is linted, tested,
signed and published as one release of both bundles. A change that fails leaves
the last good release in service.

Without --policy and --key the server holds no secret, and serves the releases
that "remit publish" sends it, if a --trust key signed them.

With --database, any number of replicas share one PostgreSQL database. Key files
are read again every second, so a new key needs no restart.`,
		Example: `  remit serve --policy ./policy --key keys/signing.key --data data --anonymous-read
  remit serve --policy https://git.example.com/platform.git --ref main --subdir policy \
      --key signing.key --data /var/lib/remit --listen :8443 --tls-cert tls.crt --tls-key tls.key
  remit serve --trust signing.pub --data /var/lib/remit
  remit serve --trust signing.pub --database postgres://remit@db.example.com/remit`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.GitToken, err = readSecret("REMIT_GIT_TOKEN", gitTokenFile); err != nil {
				return fmt.Errorf("reading the git token: %w", err)
			}
			if config.Storage, err = storage.read(cmd); err != nil {
				return err
			}
			config.Log = serviceLog(cmd.ErrOrStderr(), logFormat)
			s, err := server.Open(cmd.Context(), config)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "listening on %s\n", s.URL())
			return s.Run(cmd.Context())
		},
	}
	addServeFlags(cmd, &config)
	storage.add(cmd)
	cmd.Flags().StringVar(&gitTokenFile, "git-token-file", "", "`file` that holds the token for an https --policy (or set REMIT_GIT_TOKEN)")
	choiceFlag(cmd, &logFormat, "log-format", "log format", "text", "json")
	return cmd
}

func addServeFlags(cmd *cobra.Command, config *server.Config) {
	flags := cmd.Flags()
	flags.StringVar(&config.Policy, "policy", "", "policy `directory or git URL` to follow")
	flags.StringVar(&config.Ref, "ref", "", "branch, tag or commit of a git policy (default: its default branch)")
	flags.StringVar(&config.Subdir, "subdir", "", "`folder` of the repository that holds the policy")
	flags.StringVar(&config.Channel, "channel", bundles.DefaultChannel, "channel that new builds go to")
	flags.DurationVar(&config.Poll, "poll", 0, "how often to look for changes (default: 500ms for a directory, 5s for a remote repository)")
	flags.DurationVar(&config.TestBudget, "test-budget", 0, "time allowed for the policy's tests (default: as remit test)")
	flags.IntVar(&config.BuildMemoryMiB, "build-memory-mib", 0, "memory for building the policy, in `MiB` (default: 1024, or half of a smaller container)")
	flags.StringVar(&config.KeyFile, "key", "", "private key `file` to sign with")
	flags.StringArrayVar(&config.TrustFiles, "trust", nil, "public key `file` whose releases may be uploaded (repeatable)")
	flags.StringVar(&config.Routing, "routing", "", "`file` that names the GitOps repositories, teams and channels for denials")
	flags.StringVar(&config.SignIn, "sign-in", "", "`file` that says which agents, CI jobs and people may sign in with OIDC")
	flags.StringVar(&config.Listen, "listen", "127.0.0.1:8080", "`address` to listen on; port 0 picks a free one")
	flags.StringVar(&config.TLSCert, "tls-cert", "", "PEM certificate `file`, to serve https")
	flags.StringVar(&config.TLSKey, "tls-key", "", "PEM key `file` of that certificate")
	flags.BoolVar(&config.AnonymousRead, "anonymous-read", false, "let anybody read bundles, pages and metrics without a token")
}

// serviceLog returns the logger of a long-running command.
func serviceLog(w io.Writer, format string) *slog.Logger {
	if format == "json" {
		return slog.New(slog.NewJSONHandler(w, nil))
	}
	return slog.New(slog.NewTextHandler(w, nil))
}
